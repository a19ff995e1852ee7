import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import {
  connect as connectTls,
  createSecureContext,
  rootCertificates,
  type SecureContext,
  type TLSSocket,
} from "node:tls";
import { LRUCache } from "lru-cache";
import type { ConnectTo } from "../../lib/destination/connect-to.ts";
import type { Route } from "../../lib/destination/guard.ts";
import type { Parent, ParentProxy, Via } from "../../lib/destination/parent.ts";
import { systemResolver } from "../../lib/destination/resolver.ts";
import { memoize } from "../../lib/memoize.ts";
import type { Outbound } from "../../lib/oauth/provider-fetch.ts";
import { DialError, ParentError } from "../exchange/failure.ts";
import { tunnelThrough } from "./parent.ts";

/** @limit connections :: Connecting to an origin, and its TLS handshake :: {STAGE_TIMEOUT_MS} each :: 504 */
const STAGE_TIMEOUT_MS = 10_000;
const SESSION_BYTES = 16 * 1024 * 1024;
/**
 * A resumed session shows no certificate, so this is how long one that has expired can still count.
 * @limit connections :: The age of a TLS session that is resumed :: {SESSION_MS} :: A full handshake
 */
const SESSION_MS = 3 * 60_000;
const ABOUT_THE_ORIGIN = ["parent_denied", "parent_failed"];

export interface Dialer {
  /**
   * Connects to a checked address, and looks no origin up. With `forwarded`, it ends at the route's parent, which is to
   * get the requests themselves.
   */
  tcp(route: Route, options?: { allowHalfOpen?: boolean; forwarded?: boolean }): Promise<Socket>;
  /**
   * The certificate is verified for `host`, whichever address the route has. Connections with the same `sessionKey`
   * resume each other's TLS sessions, so the key must name the host, and the sandbox, which an origin could track by it.
   */
  tls(route: Route, host: string, protocols: string[], sessionKey?: string): Promise<TLSSocket>;
}

function established<T extends Socket>(socket: T, stage: DialError["stage"]): Promise<T> {
  return new Promise((resolve, reject) => {
    const timeout = Object.assign(new Error("timed out"), { code: "ETIMEDOUT" });
    const timer = setTimeout(() => socket.destroy(timeout), STAGE_TIMEOUT_MS);
    // The listener stays, so that the socket is never without one.
    socket.on("error", (error) => {
      clearTimeout(timer);
      reject(new DialError(stage, error));
    });
    socket.once(stage === "tls" ? "secureConnect" : "connect", () => {
      clearTimeout(timer);
      resolve(socket);
    });
  });
}

/** Made at the first use, since reading the roots would hold up the start of `run`. */
const trusting = memoize(
  (roots: string[]): SecureContext =>
    createSecureContext(roots.length > 0 ? { ca: [...rootCertificates, ...roots] } : {}),
);

const serverName = (host: string): string | undefined => (isIP(host) ? undefined : host);

function connectTo(addresses: string[], port: number, allowHalfOpen = false): Promise<Socket> {
  // Node tries several addresses in turn only if they come from a lookup, so this one gives the checked list.
  const lookup: LookupFunction = (_name, _options, found) =>
    process.nextTick(
      found,
      null,
      addresses.map((address) => ({ address, family: isIP(address) })),
    );
  const host = addresses.length === 1 ? addresses[0] : "pinned.invalid";
  const tuning = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };
  const attempts = { autoSelectFamily: true, autoSelectFamilyAttemptTimeout: 2000 };
  return established(connect({ host, port, lookup, ...attempts, ...tuning, allowHalfOpen }), "connect");
}

/** `extraRoots` are trusted beside Node's own. */
export function createDialer(extraRoots: string[], parent?: Parent): Dialer {
  const resolve = systemResolver();
  async function reach({ host, port, tls }: ParentProxy, allowHalfOpen?: boolean): Promise<Socket> {
    try {
      const socket = await connectTo(isIP(host) ? [host] : await resolve(host), port, allowHalfOpen);
      if (!tls) return socket;
      const secureContext = trusting(parent?.ca ?? extraRoots);
      const verifying = { host, servername: serverName(host), secureContext, rejectUnauthorized: true };
      return await established(connectTls({ socket, ...verifying }), "tls");
    } catch (error) {
      const { stage, code = "failed" } = error as Partial<DialError>;
      throw new ParentError(stage === "tls" ? "parent_untrusted" : "parent_unreachable", code);
    }
  }

  async function through(via: Via, host: string, port: number, allowHalfOpen?: boolean): Promise<Socket> {
    let trouble: string | undefined;
    try {
      return await tunnelThrough(await reach(via.proxy, allowHalfOpen), via, { host, port });
    } catch (error) {
      if (error instanceof ParentError && !ABOUT_THE_ORIGIN.includes(error.code)) trouble = error.message;
      throw error;
    } finally {
      if (parent) parent.trouble = trouble;
    }
  }

  const tcp: Dialer["tcp"] = ({ addresses, port, via }, options) => {
    if (!via) return connectTo(addresses, port, options?.allowHalfOpen);
    // No certificate will show who has answered, so the parent gets the checked address of a name that could lead anywhere.
    const host = via.trusted ? via.host : addresses[0];
    if (host === undefined) return Promise.reject(new Error("a name that was not checked was about to be dialled"));
    return options?.forwarded ? reach(via.proxy) : through(via, host, port, options?.allowHalfOpen);
  };

  const sessions = new LRUCache<string, Buffer>({
    maxSize: SESSION_BYTES,
    sizeCalculation: (session, key) => session.length + key.length,
    ttl: SESSION_MS,
    ttlAutopurge: true,
  });

  const tls: Dialer["tls"] = async (route, host, ALPNProtocols, sessionKey) => {
    const { via } = route;
    const socket = await (via ? through(via, via.host, route.port) : tcp(route));
    const servername = serverName(host);
    const session = sessionKey === undefined ? undefined : sessions.get(sessionKey);
    const secured = connectTls({
      socket,
      host,
      servername,
      secureContext: trusting(extraRoots),
      ALPNProtocols,
      session,
      rejectUnauthorized: true,
    });
    if (sessionKey !== undefined) {
      // Node gives a session only once the certificate has been verified. That of a resumed one would renew its time.
      if (!session) secured.on("session", (next) => sessions.set(sessionKey, next));
      secured.once("secureConnect", () => session && !secured.isSessionReused() && sessions.delete(sessionKey));
      secured.once("error", () => sessions.delete(sessionKey));
    }
    return established(secured, "tls");
  };

  return { tcp, tls };
}

/** For the calls that Tidegate makes itself. */
export function createOutbound(extraRoots: string[], parent?: Parent, connectTo: ConnectTo[] = []): Outbound {
  return { dialer: createDialer(extraRoots, parent), resolve: systemResolver(parent), connectTo, parent };
}

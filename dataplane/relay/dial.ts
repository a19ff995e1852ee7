import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls, createSecureContext, rootCertificates, type TLSSocket } from "node:tls";
import { LRUCache } from "lru-cache";
import type { Route } from "../../lib/destination/guard.ts";
import { DialError } from "../exchange/failure.ts";

const STAGE_TIMEOUT_MS = 10_000;
const SESSION_BYTES = 16 * 1024 * 1024;
/** A resumed session shows no certificate, so this is how long one that has expired can still count. */
const SESSION_MS = 3 * 60_000;

export interface Dialer {
  /** Connects to a checked address, and looks nothing up. */
  tcp(route: Route, options?: { allowHalfOpen: boolean }): Promise<Socket>;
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

/** `extraRoots` are trusted beside Node's own. */
export function createDialer(extraRoots: string[]): Dialer {
  const secureContext = createSecureContext(extraRoots.length > 0 ? { ca: [...rootCertificates, ...extraRoots] } : {});

  const tcp: Dialer["tcp"] = ({ addresses, port }, options) => {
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
    return established(connect({ host, port, lookup, ...attempts, ...tuning, ...options }), "connect");
  };

  const sessions = new LRUCache<string, Buffer>({
    maxSize: SESSION_BYTES,
    sizeCalculation: (session, key) => session.length + key.length,
    ttl: SESSION_MS,
    ttlAutopurge: true,
  });

  const tls: Dialer["tls"] = async (route, host, ALPNProtocols, sessionKey) => {
    const socket = await tcp(route);
    const servername = isIP(host) ? undefined : host;
    const session = sessionKey === undefined ? undefined : sessions.get(sessionKey);
    const secured = connectTls({
      socket,
      host,
      servername,
      secureContext,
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

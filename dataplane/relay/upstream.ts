import type { Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { LRUCache } from "lru-cache";
import { connectionReset, DialError, Unprocessed } from "../exchange/failure.ts";
import type { Response } from "../exchange/message.ts";
import type { Limits } from "../limits/limits.ts";
import type { Dialer } from "./dial.ts";
import { sendHttp2 } from "./origin-http2.ts";
import { OriginSession } from "./origin-session.ts";
import { isForwarded, type Outbound, poolKey } from "./outbound.ts";
import { Pool } from "./pool.ts";
import { withResends } from "./resend.ts";

/**
 * Sends allowed requests to origins. An origin is offered the client's own version of HTTP, so that header case and
 * framing survive, and gets the other only if it cannot speak that one.
 */
export class Upstream {
  readonly dialer: Dialer;
  readonly #pool: Pool;
  /** A promise gives undefined if the origin chose HTTP/1.1. */
  readonly #sessions = new Map<string, Promise<OriginSession | undefined>>();
  /** Origins that have turned one version down, with the one that they speak. */
  readonly #speaksOnly = new LRUCache<string, "http/1.1" | "h2">({ max: 10_000, ttl: 10 * 60_000 });

  readonly #limits: Limits;

  constructor(dialer: Dialer, limits: Limits) {
    this.#limits = limits;
    this.#pool = new Pool(limits.held.descriptors);
    this.dialer = dialer;
  }

  /** Resolves with the response's head. */
  send(outbound: Outbound): Promise<Response> {
    return withResends(outbound, this.#attempt);
  }

  close(): void {
    this.#pool.close();
    for (const opening of this.#sessions.values())
      opening.then(
        (session) => session?.destroy(),
        () => {},
      );
  }

  readonly #attempt = (outbound: Outbound, fresh: boolean): Promise<Response> => {
    const key = poolKey(outbound);
    const idle = fresh || outbound.multiplexed ? undefined : this.#pool.take(key, outbound);
    if (idle) return idle.send(outbound, fresh);
    return this.#inItsVersion(key, outbound, fresh).catch((error: unknown) => {
      if (!(error instanceof DialError) || error.code !== "ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL") throw error;
      this.#speaksOnly.set(key, "h2");
      return this.#inItsVersion(key, outbound, fresh);
    });
  };

  async #inItsVersion(key: string, outbound: Outbound, fresh: boolean): Promise<Response> {
    const wanted = this.#speaksOnly.get(key) ?? (outbound.multiplexed ? "h2" : "http/1.1");
    for (let full = 0; wanted === "h2" && !outbound.request.upgrade; ) {
      const lane = full === 0 ? key : `${key} ${full}`;
      const known = this.#sessions.get(lane);
      const session = await (known ?? this.#negotiate(lane, key, outbound));
      if (outbound.cancellation.happened) throw connectionReset();
      if (!session) break;
      const { open } = session;
      if (open && !(known && session.full)) return sendHttp2(session, outbound, known !== undefined);
      if (!known) throw new Unprocessed(outbound.body);
      if (open) full++;
      else if (this.#sessions.get(lane) === known) this.#sessions.delete(lane);
    }
    const connection =
      (!fresh && this.#pool.take(key, outbound)) ||
      this.#pool.adopt(key, outbound.sandboxUid, await this.#dial(key, outbound, ["http/1.1"]));
    return await connection.send(outbound, fresh);
  }

  #dial(key: string, outbound: Outbound, protocols: string[]): Promise<Socket> {
    const {
      sandboxUid,
      request: { origin },
      route,
    } = outbound;
    return this.#limits.dial(sandboxUid, () =>
      origin.scheme === "https"
        ? this.dialer.tls(route, origin.host, protocols, key)
        : this.dialer.tcp(route, { forwarded: isForwarded(outbound) }),
    );
  }

  #negotiate(lane: string, key: string, outbound: Outbound): Promise<OriginSession | undefined> {
    const forget = (): boolean => this.#sessions.get(lane) === opening && this.#sessions.delete(lane);
    const opening = this.#openHttp2(key, outbound, forget);
    this.#sessions.set(lane, opening);
    opening.then((session) => session ?? forget(), forget);
    return opening;
  }

  async #openHttp2(key: string, outbound: Outbound, onClose: () => void): Promise<OriginSession | undefined> {
    const socket = await this.#dial(key, outbound, ["h2", "http/1.1"]);
    // Without TLS there is nothing to negotiate with, so the origin gets what the client knew it to speak.
    if (outbound.request.origin.scheme === "http" || (socket as TLSSocket).alpnProtocol === "h2")
      return new OriginSession(outbound.request.origin, socket, onClose);
    this.#speaksOnly.set(key, "http/1.1");
    this.#pool.adopt(key, outbound.sandboxUid, socket).rest();
    return undefined;
  }
}

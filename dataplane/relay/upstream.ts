import type { ClientHttp2Session } from "node:http2";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { LRUCache } from "lru-cache";
import type { Response } from "../exchange.ts";
import type { Dialer } from "./dial.ts";
import { DialError, StaleConnection } from "./failure.ts";
import { IDLE_MS, Pool, sendHttp1 } from "./origin-http1.ts";
import { openSession, sendHttp2 } from "./origin-http2.ts";
import { type Outbound, poolKey } from "./outbound.ts";

const IDEMPOTENT = ["GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"];

/**
 * Sends allowed requests to origins. An origin is offered the client's own version of HTTP, so that header case and
 * framing survive, and gets the other only if it cannot speak that one.
 */
export class Upstream {
  readonly dialer: Dialer;
  readonly #pool = new Pool();
  /** A promise gives undefined if the origin chose HTTP/1.1. */
  readonly #sessions = new Map<string, Promise<ClientHttp2Session | undefined>>();
  /** Origins that have turned one version down, with the one that they speak. */
  readonly #speaksOnly = new LRUCache<string, "http/1.1" | "h2">({ max: 10_000, ttl: 10 * 60_000 });
  /** Connections that were opened for HTTP/2 and became HTTP/1.1, until a request takes them. */
  readonly #spares = new Map<string, Socket>();

  constructor(dialer: Dialer) {
    this.dialer = dialer;
  }

  /** Resolves with the response's head. A reset on a reused connection does not prove that a POST was not carried out. */
  async send(outbound: Outbound): Promise<Response<Readable>> {
    try {
      return await this.#attempt(outbound, outbound.once);
    } catch (error) {
      if (error instanceof DialError && error.code === "ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL") {
        this.#speaksOnly.set(poolKey(outbound), "h2");
        return this.#attempt(outbound, outbound.once);
      }
      const { request, body, once } = outbound;
      const replayable = !once && IDEMPOTENT.includes(request.method) && (!body || Buffer.isBuffer(body.content));
      if (error instanceof StaleConnection && replayable) return this.#attempt(outbound, true);
      throw error;
    }
  }

  close(): void {
    this.#pool.destroy();
    for (const spare of this.#spares.values()) spare.destroy();
    for (const opening of this.#sessions.values())
      opening.then(
        (session) => session?.destroy(),
        () => {},
      );
  }

  async #attempt(outbound: Outbound, fresh: boolean): Promise<Response<Readable>> {
    const key = poolKey(outbound);
    const wanted = this.#speaksOnly.get(key) ?? (outbound.multiplexed ? "h2" : "http/1.1");
    while (wanted === "h2" && !outbound.request.upgrade) {
      const known = this.#sessions.get(key);
      const session = await (known ?? this.#negotiate(key, outbound));
      outbound.signal.throwIfAborted();
      if (!session) break;
      if (!session.closed && !session.destroyed) return sendHttp2(session, outbound, known !== undefined);
      if (!known) throw new StaleConnection();
      if (this.#sessions.get(key) === known) this.#sessions.delete(key);
    }
    outbound.signal.throwIfAborted();
    return sendHttp1(this.#pool, outbound, () => this.#openHttp1(key, outbound), fresh);
  }

  async #openHttp1(key: string, { request: { origin }, route }: Outbound): Promise<Socket> {
    const spare = this.#spares.get(key);
    this.#spares.delete(key);
    if (spare && !spare.destroyed) return spare;
    return origin.scheme === "https" ? this.dialer.tls(route, origin.host, ["http/1.1"]) : this.dialer.tcp(route);
  }

  #negotiate(key: string, outbound: Outbound): Promise<ClientHttp2Session | undefined> {
    const forget = (): boolean => this.#sessions.get(key) === opening && this.#sessions.delete(key);
    const opening = this.#openHttp2(key, outbound);
    this.#sessions.set(key, opening);
    opening.then((session) => (session ? session.once("close", forget) : forget()), forget);
    return opening;
  }

  async #openHttp2(key: string, { request: { origin }, route }: Outbound): Promise<ClientHttp2Session | undefined> {
    // Without TLS there is nothing to negotiate with, so the origin gets what the client knew it to speak.
    if (origin.scheme === "http") return openSession(origin, await this.dialer.tcp(route));
    const socket = await this.dialer.tls(route, origin.host, ["h2", "http/1.1"]);
    if (socket.alpnProtocol === "h2") return openSession(origin, socket);
    this.#speaksOnly.set(key, "http/1.1");
    this.#spares.get(key)?.destroy();
    this.#spares.set(key, socket);
    setTimeout(() => this.#spares.get(key) === socket && this.#spares.delete(key) && socket.destroy(), IDLE_MS).unref();
    return undefined;
  }
}

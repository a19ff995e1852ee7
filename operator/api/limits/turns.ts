// Whose request is served when. Each party has lanes of its own, so a flood delays only those who share the flooder's.
import { once } from "node:events";
import type { Socket } from "node:net";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { LRUCache } from "lru-cache";
import { sha256 } from "../../../lib/digest.ts";
import { type Caller, partyOf } from "../caller.ts";
import { ApiError } from "../errors.ts";
import { boundConnections } from "./connections.ts";
import { type LaneSize, Lanes } from "./lanes.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** What the route costs, if more than usual. Lists and large bodies are heavy without it. */
    load?: "heavy" | "outbound" | "stream";
  }
}

/** @limit api :: A body :: {USUAL_BODY_BYTES} :: 413 `body_too_large` */
export const USUAL_BODY_BYTES = 64 * 1024;

const BUSY = "Too many of your requests are waiting. Retry when they have been answered.";
/** @limit api :: Event streams :: {STREAMS.caller} for a caller, {STREAMS.party} for a party :: 429 */
const STREAMS = { caller: 64, party: 512 };
const streams = (atOnce: number, whose: string): LaneSize => ({
  atOnce,
  waiting: 0,
  full: `${whose} may have ${atOnce} event streams open. Close one, or filter one stream instead of opening many.`,
});

/**
 * A party has fewer heavy requests, and strangers fewer of any, than the database's pool has connections.
 * @limit api :: Requests of one party at once :: {LANES.usual.atOnce}; besides, {LANES.heavy.atOnce} lists, whole
 * bodies or large writes, and {LANES.outbound.atOnce} that wait for a provider :: Later ones wait. Past
 * {LANES.usual.waiting} waiting for one caller, 429
 * @limit api :: Sign-in calls at once, and likewise checks of tokens that are new to the replica ::
 * {LANES.stranger.atOnce}. A sign-in or a refused token keeps its place for {PENALTY_MS} more :: Addresses take turns.
 * Past {LANES.stranger.waiting} waiting from one, 429
 * @limit api :: A party is all service accounts of one namespace, all link sign-ins of one namespace, or one other
 * caller. Behind an ingress all strangers share one address, so a flood of bad tokens delays sign-ins and new tokens.
 * Limit that at the ingress.
 */
export const LANES = {
  usual: { atOnce: 32, waiting: 1024, full: BUSY },
  heavy: { atOnce: 4, waiting: 1024, full: BUSY },
  // A platform calls for all its tenants, and one tenant's provider may hang.
  outbound: { atOnce: 32, waiting: 1024, full: BUSY },
  stranger: { atOnce: 8, waiting: 1024, full: "Too many unknown callers from your address are waiting. Retry soon." },
  callerStreams: streams(STREAMS.caller, "One caller"),
  partyStreams: streams(STREAMS.party, "The callers of one namespace"),
};

/** A sign-in or a refused token keeps its place this much longer, which bounds the rate of strangers' work. */
const PENALTY_MS = 100;
const LEFT = new ApiError("bad_request", "The client has left.");

interface Turn {
  /** Aborts once the answer has been sent, or the client has left. */
  over: AbortSignal;
  /** A client that leaves does not stop its query, so the turn lasts until this has settled too. */
  work?: Promise<unknown>;
}

function loadOf({
  routeOptions: { config, bodyLimit },
  headers,
}: FastifyRequest): "usual" | "heavy" | "outbound" | "stream" {
  const large = bodyLimit > USUAL_BODY_BYTES && Number(headers["content-length"] ?? Infinity) > USUAL_BODY_BYTES;
  return config.load ?? (large || config.permission?.verb === "list" ? "heavy" : "usual");
}

export class RequestTurns {
  readonly #lanes = new Map(Object.values(LANES).map((size) => [size, new Lanes(size)]));
  /** Who a token or session was, the last time. It decides only where they wait. */
  readonly #known = new LRUCache<string, Pick<Caller, "name" | "person">>({ max: 10_000 });
  readonly #turns = new WeakMap<FastifyRequest, Turn>();
  readonly #pipelining = new WeakSet<Socket>();
  readonly #useConnection: ReturnType<typeof boundConnections>;

  constructor(app: FastifyInstance) {
    this.#useConnection = boundConnections(app.server);
    app.addHook("onRequest", (request, reply) => this.#open(request, reply));
    app.addHook("onRoute", (route) => {
      const { handler } = route;
      const handle = (request: FastifyRequest, reply: FastifyReply): Promise<unknown> =>
        this.during(request, async () => handler.call(app, request, reply));
      if (route.url.startsWith("/v1/")) route.handler = handle;
      // Only around the handler, so that a stranger who sends or reads slowly holds no place.
      if (route.url.startsWith("/auth/"))
        route.handler = async (request, reply) => {
          const leave = await this.#enter(request, LANES.stranger, "sign-ins", request.ip);
          return handle(request, reply).finally(() => setTimeout(leave, PENALTY_MS).unref());
        };
    });
  }

  /** Waits for the caller's turn, which lasts to the end of the answer. `secret` is their token or session. */
  async admit(request: FastifyRequest, secret: string, identify: () => Promise<Caller>): Promise<Caller> {
    const key = sha256(secret);
    let known = this.#known.get(key);
    let caller: Caller | undefined;
    if (!known) {
      // Only a session that was once real gets this far, so it need not queue behind its ingress's address.
      const member = request.headers.authorization ? request.ip : key;
      const leave = await this.#enter(request, LANES.stranger, "callers", member);
      caller = await identify().catch((error: unknown) => {
        setTimeout(leave, PENALTY_MS).unref();
        throw error;
      });
      leave();
      known = { name: caller.name, person: caller.person };
      this.#known.set(key, known);
    }

    const [party, load] = [partyOf(known), loadOf(request)];
    if (load === "stream") await this.#hold(request, LANES.callerStreams, `${party} ${known.name}`);
    await this.#hold(request, load === "stream" ? LANES.partyStreams : LANES[load], party, known.name);
    this.#atEnd(request, this.#useConnection(request.socket));
    caller ??= await this.during(request, identify).catch((error: unknown) => {
      if (error instanceof ApiError && error.code === "unauthenticated") this.#known.delete(key);
      throw error;
    });
    return caller;
  }

  /** Does work as part of a request's turn, unless its client has left. */
  async during<T>(request: FastifyRequest, work: () => Promise<T>): Promise<T> {
    const turn = this.#turnOf(request);
    turn.over.throwIfAborted();
    const started = work();
    turn.work = started;
    return started;
  }

  async #open(request: FastifyRequest, { raw }: FastifyReply): Promise<void> {
    // A pipelined request has no socket yet, and would never hear that its client has left. One may wait for it.
    if (!raw.socket) {
      if (this.#pipelining.has(request.socket)) request.socket.destroy();
      this.#pipelining.add(request.socket);
      await once(raw, "socket");
      this.#pipelining.delete(request.socket);
    }
    const over = new AbortController();
    if (request.socket.destroyed) over.abort(LEFT);
    raw.once("close", () => over.abort(LEFT));
    this.#turns.set(request, { over: over.signal });
  }

  #turnOf(request: FastifyRequest): Turn {
    return this.#turns.get(request) as Turn;
  }

  #enter(request: FastifyRequest, size: LaneSize, lane: string, member?: string): Promise<() => void> {
    return (this.#lanes.get(size) as Lanes).enter(lane, member, this.#turnOf(request).over);
  }

  async #hold(request: FastifyRequest, size: LaneSize, lane: string, member?: string): Promise<void> {
    this.#atEnd(request, await this.#enter(request, size, lane, member));
  }

  #atEnd(request: FastifyRequest, release: () => void): void {
    const turn = this.#turnOf(request);
    const end = (): void => void Promise.allSettled([turn.work]).then(release);
    if (turn.over.aborted) end();
    else turn.over.addEventListener("abort", end);
  }
}

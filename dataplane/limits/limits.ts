import type { Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { Counter } from "prom-client";
import { FairQueue } from "../../lib/async/fair-queue.ts";
import { added, totalOf } from "../../lib/leases/buckets.ts";
import type { Bucket } from "../../lib/leases/count.ts";
import type { Metrics, Samples } from "../../lib/metrics/metrics.ts";
import type { Minter } from "../../lib/pki/leaves.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { enforce, type Refusal, refuse } from "../exchange/refusal.ts";
import { Backlogs } from "./backlogs.ts";
import { overheadOf, unpaidIn } from "./pieces.ts";
import { Quota, SCOPES, type Scope } from "./quota.ts";
import { HELD, type Held, type Sizes } from "./sizes.ts";

const WHO = {
  sandbox: "This sandbox has",
  namespace: "The sandboxes of this namespace together have",
  process: "The sandboxes behind this Tidegate together have",
};

/** The limits that are no quota. */
const OTHERS = ["leaves", "body_time", "decompressed_size", "worker_failed", "rule"] as const;

/** A socket's buffers, beyond which it is waiting to write a body that is charged already. */
const SOCKET_BYTES = 384 * 1024;
const MINUTE_MS = 60_000;

/** What keeps one sandbox or tenant from taking the whole of a replica. */
export class Limits {
  readonly sizes: Sizes;
  readonly held: Record<Held, Quota>;
  readonly backlogs: Backlogs;
  readonly namespaceOf: (sandboxUid: string) => string;
  readonly #refusals: Counter;
  readonly #minted = new LRUCache<string, Bucket[]>({ ttl: MINUTE_MS, ttlAutopurge: true });
  // Signing runs in libuv's four threads, and must leave some to zlib.
  readonly #minting = new FairQueue(2, 1);
  readonly #slow = new FairQueue(1, 1);

  constructor(sizes: Sizes, sandboxes: Pick<SandboxIndex, "get">, metrics: Metrics) {
    this.sizes = sizes;
    this.namespaceOf = (uid) => sandboxes.get(uid)?.namespace ?? "";
    this.#refusals = new Counter({
      name: "tidegate_limit_refusals_total",
      help: "What a limit has refused or cut, by the limit and by whose share of it was used up.",
      labelNames: ["limit", "scope"],
      registers: [metrics.registry],
    });
    const names = Object.keys(HELD) as Held[];
    for (const limit of names) for (const scope of SCOPES) this.#refusals.inc({ limit, scope }, 0);
    for (const limit of OTHERS) this.#refusals.inc({ limit, scope: "sandbox" }, 0);
    const quotas = names.map((name) => {
      const quota = new Quota(sizes[name], this.namespaceOf, (scope) => this.#tooMany(name, scope));
      return [name, quota] as const;
    });
    this.held = Object.fromEntries(quotas) as Limits["held"];
    this.backlogs = new Backlogs(this.held.buffered_bytes);
    const usage = (): Samples => quotas.map(([limit, { total, size }]) => [{ limit }, total / size.process]);
    metrics.gauge("limit_usage_ratio", "How much of each of the replica's limits is in use.", usage, ["limit"]);
  }

  note(limit: Held | (typeof OTHERS)[number], scope: Scope = "sandbox"): void {
    this.#refusals.inc({ limit, scope });
  }

  /** Opens a connection to an origin on a sandbox's account. It rejects with RefusalError if there is no room. */
  async dial<T extends Socket>(sandboxUid: string, connect: () => Promise<T>): Promise<T> {
    const { descriptors } = this.held;
    enforce(descriptors.charge(sandboxUid, 1));
    const socket = await connect().catch((error: unknown) => {
      descriptors.refund(sandboxUid, 1);
      throw error;
    });
    this.carry(sandboxUid, socket);
    return socket;
  }

  /** For a socket whose descriptor is charged: watches it, and refunds that when it closes. */
  carry(sandboxUid: string, socket: Socket): void {
    this.watch(sandboxUid, socket);
    whenClosed(socket, () => this.held.descriptors.refund(sandboxUid, 1));
  }

  /** Charges what waits in a socket until it closes. `waiting` counts it, if it is not in the socket's own buffers. */
  watch(sandboxUid: string, socket: Socket, waiting?: () => number): void {
    const inBuffers = (): number =>
      Math.min(socket.readableLength + unpaidIn(socket), SOCKET_BYTES) + overheadOf(socket);
    const bytes = waiting ?? inBuffers;
    whenClosed(socket, this.backlogs.watch({ sandboxUid, bytes, cut: (error) => socket.destroy(error) }));
  }

  /** Lets a sandbox have leaves minted at its rate, in turn with the others. */
  minter(sandboxUid: string): Minter {
    const namespace = this.namespaceOf(sandboxUid);
    const mint: Minter["mint"] = (work) => {
      const now = performance.now();
      const minted = this.#minted.get(sandboxUid)?.filter(([until]) => until > now) ?? [];
      if (totalOf(minted) >= this.sizes.leavesPerMinute) {
        this.note("leaves");
        enforce(refuse("rate_limited", "leaves", "This sandbox has opened TLS to too many new hosts within a minute."));
      }
      this.#minted.set(sandboxUid, added([...minted, [now + MINUTE_MS, 1]], MINUTE_MS));
      return this.#minting.take(namespace, undefined, work, sandboxUid);
    };
    return { sandboxUid, namespace, mint };
  }

  /** Resolves just before slow work that must stay on the event loop. Such work runs one piece a turn, sandboxes in turn. */
  turnFor(sandboxUid: string): Promise<void> {
    return this.#slow.take(this.namespaceOf(sandboxUid), undefined, () => nextTurn(), sandboxUid);
  }

  #tooMany(limit: Held, scope: Scope): Refusal {
    this.note(limit, scope);
    const message = `${WHO[scope]} too many ${HELD[limit]}, so nothing was sent. Retry when some have finished, and do less at a time.`;
    return { ...refuse("rate_limited", limit, message), retryAfter: 1 };
  }
}

export function whenClosed(socket: Socket, then: () => void): void {
  if (socket.closed) then();
  else socket.once("close", then);
}

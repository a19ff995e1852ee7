// A replica acts on a count from memory only while it holds a lease on it. One loop renews all its leases, reports what
// was spent and finds recalls, with one statement to read and one to write.
import { type Loop, startLoop } from "../async/loop.ts";
import type { Log } from "../log.ts";
import { logDatabaseError } from "../store/database.ts";
import { steadyNow } from "./clock.ts";
import type { Change, Count, CountId, CountStore } from "./count.ts";

const TICK_MS = 200;
const POLL_MS = 800;
const BATCH = 500;
const FAIR = 16;
/** For how long a count that is no longer used is remembered, to be put back if the database loses it. */
const REMEMBER_MS = 10 * 60_000;
/** A holder stops this much short of a lease's term, since two clocks never run quite alike. */
export const TRUSTED = 0.9;
/**
 * @limit requests :: Counts of rate limits that a namespace has in use :: {MAX_COUNTS_PER_NAMESPACE} :: 429 `counts`
 * for a request that needs a new one
 */
export const MAX_COUNTS_PER_NAMESPACE = 20_000;

export class TooManyCounts extends Error {}

export interface Round {
  /** By the database's clock. */
  now: number;
  rewoundAt: number;
  /** By the replica's clock, and earlier than `now`. */
  began: number;
  /** The replica is stopping. */
  closing: boolean;
}

export interface Revision {
  /** Absent if the count stays as it is. */
  change?: Pick<Change, "count" | "expires">;
  /** Whether other replicas should read the change at once. */
  announce?: boolean;
  /** Called if the change has surely been made. */
  done(): void;
}

/** What one replica has to do with one count. */
export interface Lease {
  readonly id: CountId;
  readonly usedAt: number;
  /** Whether the database may have a record of it, or has yet to hear something. */
  readonly active: boolean;
  /** Whether a request waits for it. */
  readonly awaited: boolean;
  /** Whatever it gives up, it gives up at once. What it gains, it gains in `done`. It leaves `count` as it is. */
  revise(count: Count, round: Round): Revision;
  fail(error: Error): void;
}

export class Leases {
  readonly now: () => number;
  readonly #store: CountStore;
  readonly #log: Log;
  readonly #tenants = new Map<string, Map<string, Lease>>();
  readonly #urgent = new Set<Lease>();
  readonly #polled = new Set<Lease>();
  readonly #awaited = new Set<Lease>();
  readonly #unsubscribe: () => void;
  #loop?: Loop;
  #pollAt = 0;
  #rewoundAt?: number;
  #failing = false;
  #closing = false;

  constructor(store: CountStore, log: Log, now: () => number = steadyNow) {
    this.now = now;
    this.#store = store;
    this.#log = log;
    this.#unsubscribe = store.onWake((id) => {
      const lease = this.get(id);
      if (lease?.active) this.hurry(lease);
    });
  }

  get({ tenant, key }: CountId): Lease | undefined {
    return this.#tenants.get(tenant)?.get(key);
  }

  /** Throws if the namespace has too many in use. */
  add<T extends Lease>(lease: T): T {
    const { tenant, key } = lease.id;
    const leases = this.#tenants.get(tenant) ?? new Map<string, Lease>();
    if (leases.size >= MAX_COUNTS_PER_NAMESPACE) this.#forget(leases, Number.POSITIVE_INFINITY);
    if (leases.size >= MAX_COUNTS_PER_NAMESPACE) throw new TooManyCounts("The namespace has too many counts in use.");
    this.#tenants.set(tenant, leases.set(key, lease));
    return lease;
  }

  /** Asks for a round with this lease that begins after the call. */
  hurry(lease: Lease): void {
    if (this.#closing) {
      lease.fail(new Error("This replica is stopping."));
      return;
    }
    this.#urgent.add(lease);
    this.#loop ??= startLoop(() => this.#run(), { everyMs: TICK_MS });
    this.#loop.wake();
  }

  /** Gives back all that it holds. What the database does not hear of stays counted. */
  async close(): Promise<void> {
    this.#closing = true;
    await this.#loop?.stop();
    this.#unsubscribe();
    try {
      for (let left = this.#all().filter(({ active }) => active); left.length > 0; )
        left = [...left.slice(BATCH), ...(await this.#round(left.slice(0, BATCH)))];
    } catch (error) {
      logDatabaseError(this.#log, "leases", error as Error);
    }
    for (const lease of this.#all()) this.hurry(lease);
  }

  #all(): Lease[] {
    return [...this.#tenants.values()].flatMap((leases) => [...leases.values()]);
  }

  #forget(leases: Map<string, Lease>, unusedSince: number): void {
    for (const [key, { active, usedAt }] of leases) if (!active && usedAt < unusedSince) leases.delete(key);
  }

  #poll(): void {
    this.#pollAt = this.now() + POLL_MS;
    for (const [tenant, leases] of this.#tenants) {
      this.#forget(leases, this.now() - REMEMBER_MS);
      if (leases.size === 0) this.#tenants.delete(tenant);
      for (const lease of leases.values()) if (lease.active) this.#polled.add(lease);
    }
  }

  async #run(): Promise<void> {
    const polls = this.now() >= this.#pollAt;
    if (polls) this.#poll();
    // Half of a batch at most, so that requests which wait cannot keep the others' leases from being renewed.
    const batch = new Set([...take(this.#urgent, BATCH / 2), ...take(this.#polled, BATCH / 2)]);
    for (const lease of take(this.#awaited, BATCH - batch.size)) batch.add(lease);
    // With counts that it only remembers, it still looks for a rewind.
    if (batch.size === 0 && !(polls && this.#tenants.size > 0)) return;
    try {
      for (const lease of await this.#round([...batch])) this.#urgent.add(lease);
      for (const lease of batch) if (lease.awaited) this.#awaited.add(lease);
      this.#failing = false;
    } catch (error) {
      for (const lease of batch) lease.fail(error as Error);
      if (!this.#failing) logDatabaseError(this.#log, "leases", error as Error);
      this.#failing = true;
    }
    if (this.#urgent.size + this.#polled.size > 0) this.#loop?.wake();
  }

  /** Returns those whose count another replica changed first. */
  async #round(leases: Lease[]): Promise<Lease[]> {
    const began = this.now();
    const { now, rewoundAt, counts } = await this.#store.read(leases.map(({ id }) => id));
    if (rewoundAt !== (this.#rewoundAt ?? rewoundAt)) for (const lease of this.#all()) this.#polled.add(lease);
    this.#rewoundAt = rewoundAt;
    const round = { now, rewoundAt, began, closing: this.#closing };
    const changes = counts.flatMap(({ count, version }, at) => {
      const lease = leases[at] as Lease;
      const { change, announce, done } = lease.revise(count, round);
      if (!change) done();
      return change ? { ...change, id: lease.id, version, lease, announce, done } : [];
    });
    if (changes.length === 0) return [];
    const written = await this.#store.write(
      changes.map(({ id, version, count, expires }) => ({ id, version, count, expires })),
    );
    return changes.flatMap(({ lease, announce, done }, at) => {
      if (!written[at]) return lease;
      done();
      if (announce) this.#store.wake(lease.id);
      return [];
    });
  }
}

/** A few of each namespace first, so that one with thousands of counts keeps no other waiting. */
function take(queue: Set<Lease>, most: number): Lease[] {
  const counts = new Map<string, number>();
  const isFair = ({ id: { tenant } }: Lease): boolean => {
    const count = (counts.get(tenant) ?? 0) + 1;
    counts.set(tenant, count);
    return count <= FAIR;
  };
  const taken: Lease[] = [];
  for (const wanted of [isFair, () => true])
    for (const lease of queue) if (taken.length < most && wanted(lease) && queue.delete(lease)) taken.push(lease);
  return taken;
}

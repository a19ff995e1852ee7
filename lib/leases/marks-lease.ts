// One replica's knowledge of the marks under one key. Its lease carries only the fact that there are no others.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { storable } from "../store/database.ts";
import type { Count, CountId, Mark } from "./count.ts";
import { type Lease, type Leases, type Revision, type Round, TRUSTED } from "./leases.ts";

/** Whoever sets a mark waits this long at most for a replica that has died. */
const TERM_MS = 10_000;
const IDLE_MS = 30_000;
const KEPT_MS = 30 * 24 * 60 * 60_000;

export type NewMark = Omit<Mark, "at">;

interface Waiter {
  marks: NewMark[];
  /** The names that it was the first to set. */
  first: string[];
  resolve(first: string[]): void;
  reject(error: Error): void;
}

const lacking = <T extends NewMark>(marks: readonly NewMark[], others: readonly T[]): T[] =>
  others.filter((other) => !marks.some(({ name }) => name === other.name));

export class MarksLease implements Lease {
  readonly id: CountId;
  usedAt: number;
  /** Keeps the lease although nothing reads it. */
  inUse?: () => boolean;
  /** A new list for each change. */
  known: readonly Mark[] = [];
  /** The names of those that every replica with a lease has acted on. */
  readonly inForce: Set<string> = new Set();
  /** When the database last went back in time, or 0. What no replica remembered is lost. */
  rewoundAt = 0;
  /** Set if the last round failed. */
  failure?: Error;
  readonly #leases: Leases;
  readonly #changed: () => void;
  readonly #holder = randomUUID();
  readonly #waiters = new Set<Waiter>();
  #validUntil = 0;
  #recorded = false;
  #lapse?: NodeJS.Timeout;

  constructor(leases: Leases, { tenant, key, sandbox }: CountId, changed: () => void) {
    this.id = { tenant, key, sandbox };
    this.usedAt = leases.now();
    this.#leases = leases;
    this.#changed = changed;
  }

  get active(): boolean {
    return this.#recorded || this.awaited || (this.failure !== undefined && this.#leases.now() - this.usedAt < IDLE_MS);
  }

  get awaited(): boolean {
    return this.#waiters.size > 0;
  }

  /** All of them, oldest first. Undefined without a lease. */
  read(): readonly Mark[] | undefined {
    this.usedAt = this.#leases.now();
    return this.usedAt < this.#validUntil ? this.known : undefined;
  }

  /** A process that was paused reads its sockets before its timers fire. */
  noticeLapse(): void {
    if (!this.read()) this.#drop();
  }

  /** With no marks, it only waits for the lease. */
  set(given: NewMark[]): Promise<string[]> {
    const marks = given.map(({ name, note }) => ({ name: storable(name), note: storable(note) }));
    if (this.#has(marks)) return Promise.resolve([]);
    return new Promise((resolve, reject) => {
      this.#waiters.add({ marks, first: [], resolve, reject });
      this.#leases.hurry(this);
    });
  }

  revise(count: Count, { now, began, rewoundAt, closing }: Round): Revision {
    // What it knows and the database does not was lost with a rewind.
    const before = [...count.marks, ...lacking(count.marks, this.known)];
    const marks = [...before];
    const adding = [...this.#waiters].map((waiter) => {
      const from = marks.length;
      for (const mark of waiter.marks) marks.push(...lacking(marks, [{ ...mark, at: Math.floor(now) }]));
      return { waiter, names: marks.slice(from).map(({ name }) => name) };
    });
    const { [this.#holder]: own, ...rest } = count.leases;
    const leases = Object.fromEntries(Object.entries(rest).filter(([, { expires }]) => expires > now));
    // A rewind may also have lost a lease, whose holder does not know that.
    const seen = Math.min(
      now < rewoundAt + TERM_MS ? 0 : marks.length,
      ...Object.values(leases).map((any) => any.spent),
    );
    const keeps = !closing && (this.awaited || began - this.usedAt < IDLE_MS || this.inUse?.() === true);
    const expires = own && own.expires - now > TERM_MS * 0.7 ? own.expires : now + TERM_MS;
    if (keeps) leases[this.#holder] = { expires, piece: 0, reserved: 0, spent: before.length };
    // Before the write, which tells the others that this replica has acted on them. Its own may yet lose to another's.
    this.#learn(before, rewoundAt);
    if (!keeps) this.#drop();
    this.#recorded ||= keeps;
    const done = (): void => {
      this.#recorded = keeps;
      this.failure = undefined;
      this.#learn(marks, rewoundAt);
      if (marks.length > before.length) this.#leases.hurry(this);
      for (const { waiter, names } of adding) waiter.first.push(...names);
      for (const { name } of marks.slice(0, seen)) this.inForce.add(name);
      if (keeps) this.#holdUntil(began + (expires - now) * TRUSTED);
      for (const waiter of this.#waiters)
        if (this.#has(waiter.marks) && this.#waiters.delete(waiter)) waiter.resolve(waiter.first);
    };
    const same = marks.length === count.marks.length && isDeepStrictEqual(leases, count.leases);
    const change = { count: { buckets: [], leases, marks }, expires: now + (marks.length > 0 ? KEPT_MS : TERM_MS) };
    return { change: same ? undefined : change, announce: marks.length > (own?.spent ?? count.marks.length), done };
  }

  fail(error: Error): void {
    this.failure = error;
    for (const { reject } of this.#waiters) reject(error);
    this.#waiters.clear();
  }

  #has(marks: NewMark[]): boolean {
    return this.read() !== undefined && marks.every(({ name }) => this.inForce.has(name));
  }

  #holdUntil(time: number): void {
    this.#validUntil = time;
    clearTimeout(this.#lapse);
    this.#lapse = setTimeout(() => this.#drop(), time - this.#leases.now()).unref();
  }

  #learn(marks: Mark[], rewoundAt: number): void {
    if (lacking(this.known, marks).length === 0 && rewoundAt === this.rewoundAt) return;
    this.known = marks;
    this.rewoundAt = rewoundAt;
    if (this.#validUntil > 0) this.#changed();
  }

  #drop(): void {
    const held = this.#validUntil > 0;
    this.#validUntil = 0;
    clearTimeout(this.#lapse);
    if (held) this.#changed();
  }
}

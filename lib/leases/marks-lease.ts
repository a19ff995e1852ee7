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
  met(): boolean;
  resolve(): void;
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
  readonly #leases: Leases;
  readonly #changed: () => void;
  readonly #holder = randomUUID();
  readonly #waiters = new Set<Waiter>();
  #unwritten: NewMark[] = [];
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
    return this.#recorded || this.awaited;
  }

  get awaited(): boolean {
    return this.#waiters.size > 0;
  }

  read(): readonly Mark[] | undefined {
    this.usedAt = this.#leases.now();
    return this.usedAt < this.#validUntil ? this.known : undefined;
  }

  load(): Promise<void> {
    return this.#until(() => this.read() !== undefined);
  }

  set(marks: NewMark[]): Promise<void> {
    this.usedAt = this.#leases.now();
    for (const { name, note } of marks)
      this.#unwritten.push(...lacking(this.#unwritten, [{ name: storable(name), note: storable(note) }]));
    return this.#until(() => marks.every(({ name }) => this.inForce.has(storable(name))));
  }

  revise(count: Count, { now, began, rewoundAt, closing }: Round): Revision {
    // What it knows and the database does not was lost with a rewind.
    const before = [...count.marks, ...lacking(count.marks, this.known)];
    const marks = [...before, ...lacking(before, this.#unwritten).map((mark) => ({ ...mark, at: now }))];
    const { [this.#holder]: own, ...rest } = count.leases;
    const leases = Object.fromEntries(Object.entries(rest).filter(([, { expires }]) => expires > now));
    // A rewind may also have lost a lease, whose holder does not know that.
    const seen = Math.min(
      now < rewoundAt + TERM_MS ? 0 : marks.length,
      ...Object.values(leases).map((any) => any.spent),
    );
    const keeps = !closing && (this.awaited || began - this.usedAt < IDLE_MS || this.inUse?.() === true);
    const expires = own && own.expires - now > TERM_MS * 0.7 ? own.expires : now + TERM_MS;
    if (keeps) leases[this.#holder] = { expires, piece: 0, reserved: 0, spent: marks.length };
    // Before the write, which tells the others that this replica has acted on them.
    this.#learn(marks);
    if (!keeps) this.#drop();
    this.#recorded ||= keeps;
    const done = (): void => {
      this.#recorded = keeps;
      this.#unwritten = lacking(marks, this.#unwritten);
      for (const { name } of marks.slice(0, seen)) this.inForce.add(name);
      if (keeps) this.#holdUntil(began + (expires - now) * TRUSTED);
      for (const waiter of this.#waiters) if (waiter.met() && this.#waiters.delete(waiter)) waiter.resolve();
    };
    const same = marks.length === count.marks.length && isDeepStrictEqual(leases, count.leases);
    const change = { count: { buckets: [], leases, marks }, expires: now + (marks.length > 0 ? KEPT_MS : TERM_MS) };
    return { change: same ? undefined : change, announce: marks.length > (own?.spent ?? count.marks.length), done };
  }

  fail(error: Error): void {
    for (const { reject } of this.#waiters) reject(error);
    this.#waiters.clear();
  }

  #until(met: () => boolean): Promise<void> {
    if (met()) return Promise.resolve();
    return new Promise((resolve, reject) => {
      this.#waiters.add({ met, resolve, reject });
      this.#leases.hurry(this);
    });
  }

  #holdUntil(time: number): void {
    this.#validUntil = time;
    clearTimeout(this.#lapse);
    this.#lapse = setTimeout(() => this.#drop(), time - this.#leases.now()).unref();
  }

  #learn(marks: Mark[]): void {
    if (lacking(this.known, marks).length === 0) return;
    this.known = marks;
    if (this.#validUntil > 0) this.#changed();
  }

  #drop(): void {
    const held = this.#validUntil > 0;
    this.#validUntil = 0;
    clearTimeout(this.#lapse);
    if (held) this.#changed();
  }
}

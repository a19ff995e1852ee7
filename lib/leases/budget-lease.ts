// One replica's piece of one budget.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Count, CountId } from "./count.ts";
import { type Lease, type Leases, type Revision, type Round, TRUSTED } from "./leases.ts";
import { type Share, share } from "./share.ts";

const TERM_MS = { least: 10_000, most: 60_000 };
const IDLE_MS = 30_000;
/** A piece lasts about this long at the recent rate. */
const RATE_MS = 10_000;
/** A request that needs several pieces, or has a card to write, gets this long before a recall takes one away. */
const PROMISE_MS = 500;
/** For so long an answer of the database is given again, so that a client in a loop does not reach it. */
const ANSWER_MS = 250;

export interface Budget extends CountId {
  /** The most that may be spent in any span. It may change, and the count goes on. */
  limit: number;
  spanMs: number;
}

export interface Shortage {
  left: number;
  /** Until there is room, if nothing else is spent. */
  waitMs: number;
  /** Whether only reservations are in the way. */
  settling: boolean;
}

interface Waiter {
  amount: number;
  resolve(shortage?: Shortage): void;
  reject(error: Error): void;
}

export class BudgetLease implements Lease {
  readonly id: CountId;
  usedAt: number;
  readonly #leases: Leases;
  readonly #holder = randomUUID();
  readonly #spanMs: number;
  readonly #waiters = new Set<Waiter>();
  #limit: number;
  /** The limit under which the piece was given. */
  #givenUnder = 0;
  #validUntil = 0;
  /** These three only grow, but for a ceiling that is given back. */
  #ceiling = 0;
  #spent = 0;
  #reported = 0;
  #reserved = 0;
  #spentAt = 0;
  #topUpBelow = 0;
  #recorded = false;
  #recent = { amount: 0, at: 0 };
  #promised = { upTo: 0, until: 0 };
  #last?: { share: Share; round: Round; at: number; spent: number };

  constructor(leases: Leases, { tenant, key, sandbox, limit, spanMs }: Budget) {
    this.id = { tenant, key, sandbox };
    this.usedAt = leases.now();
    this.#leases = leases;
    this.#limit = limit;
    this.#spanMs = spanMs;
  }

  get active(): boolean {
    return this.#recorded || this.awaited || this.#reserved > 0 || this.#spent > this.#reported;
  }

  get awaited(): boolean {
    return this.#waiters.size > 0;
  }

  /** As of the last round, less what has been spent here since. */
  get left(): number {
    return this.#last ? Math.max(this.#last.share.left - (this.#used - this.#last.spent), 0) : 0;
  }

  get #used(): number {
    return this.#spent + this.#reserved;
  }

  holds(limit: number, amount: number): boolean {
    return limit === this.#givenUnder && this.#used + amount <= this.#ceiling && this.#leases.now() < this.#validUntil;
  }

  /** `reserved` is negative where a reservation ends. */
  use(spent: number, reserved: number): void {
    this.usedAt = this.#leases.now();
    if (spent > 0) this.#spentAt = this.usedAt;
    this.#spent += spent;
    this.#reserved += reserved;
    this.#recent.amount += Math.max(spent + reserved, 0);
    if (this.#ceiling - this.#used > this.#topUpBelow && reserved >= 0) return;
    // Once for each piece, so that a database which is down is not asked on every request.
    this.#topUpBelow = Number.NEGATIVE_INFINITY;
    this.#leases.hurry(this);
  }

  /** With an amount of 0, it only brings `left` up to date. */
  obtain(limit: number, amount: number): Promise<Shortage | undefined> {
    const now = this.#leases.now();
    this.usedAt = now;
    this.#limit = limit;
    const last = this.#last;
    if (last && now - last.at < ANSWER_MS && limit === this.#givenUnder && this.#used >= last.spent) {
      const shortage = this.#shortage(amount);
      if (amount === 0 || (shortage && shortage.waitMs > 0)) return Promise.resolve(shortage);
    }
    return new Promise((resolve, reject) => {
      this.#waiters.add({ amount, resolve, reject });
      this.#leases.hurry(this);
    });
  }

  revise(count: Count, round: Round): Revision {
    const { now, began, closing } = round;
    const [limit, spent, used, waiters] = [this.#limit, this.#spent, this.#used, [...this.#waiters]];
    const wanted = closing ? [] : waiters.map(({ amount }) => amount);
    this.#recent = { amount: this.#recent.amount * Math.exp((this.#recent.at - began) / RATE_MS), at: began };
    const ahead = this.#recent.amount + 4 * wanted.reduce((most, any) => Math.max(most, any), 0);
    const idle = closing || began - this.usedAt > IDLE_MS;
    const claim = {
      holder: this.#holder,
      limit,
      spanMs: this.#spanMs,
      termMs: Math.min(Math.max(this.#spanMs, TERM_MS.least), TERM_MS.most),
      spent,
      reported: this.#reported,
      spentAt: now + this.#spentAt - began,
      reserved: this.#reserved,
      remembered: this.#last?.share.count.buckets ?? [],
      wanted,
      promised: closing || began > this.#promised.until ? 0 : Math.max(this.#promised.upTo - used, 0),
      // No less than it has, or a piece would be written anew in every round.
      ahead: idle ? 0 : Math.max(Math.ceil(ahead), wanted.length > 0 ? 0 : this.#ceiling - used),
    };
    const next = share(count, claim, round);
    const own = next.count.leases[this.#holder];
    this.#ceiling = Math.min(this.#ceiling, used + next.free);
    this.#recorded ||= own !== undefined;
    const same = isDeepStrictEqual([count.buckets, count.leases], [next.count.buckets, next.count.leases]);
    const done = (): void => {
      this.#ceiling = used + next.free;
      this.#validUntil = began + ((own?.expires ?? now) - now) * TRUSTED;
      this.#givenUnder = limit;
      this.#reported = spent;
      this.#recorded = own !== undefined;
      this.#topUpBelow = next.free / 2;
      this.#last = { share: next, round, at: this.#leases.now(), spent: used };
      if (limit === this.#limit) this.#answer(waiters);
    };
    return { change: same ? undefined : { count: next.count, expires: next.expires }, announce: next.announce, done };
  }

  fail(error: Error): void {
    for (const { reject } of this.#waiters) reject(error);
    this.#waiters.clear();
  }

  /** Those whose amount the piece holds may still lose it to each other, and then ask again. */
  #answer(waiters: Waiter[]): void {
    let largest = 0;
    for (const waiter of waiters) {
      const { amount } = waiter;
      const held = amount === 0 || this.holds(this.#limit, amount);
      const shortage = held ? undefined : this.#shortage(amount);
      if (!held && !shortage) continue;
      if (held) largest = Math.max(largest, amount);
      this.#waiters.delete(waiter);
      waiter.resolve(shortage);
    }
    if (largest > 0) this.#promised = { upTo: this.#used + largest, until: this.#leases.now() + PROMISE_MS };
  }

  #shortage(amount: number): Shortage | undefined {
    if (!this.#last || amount <= this.#last.share.hoped) return undefined;
    const { share, round } = this.#last;
    const waitMs = share.roomAt(amount) - round.now - (this.#leases.now() - this.#last.at);
    return { left: this.left, waitMs, settling: amount <= share.settled };
  }
}

import { LRUCache } from "lru-cache";
import type { Row } from "../store/database.ts";

/**
 * @limit approvals :: Audit rows that wait for the database :: {CAPACITY}. Past half, only sandboxes with fewer than
 * {SHARE} may add more :: Dropped and counted
 */
const CAPACITY = 20_000;
/** Once the queue is half full, it takes only the rows of a sandbox with fewer than this many waiting. */
const SHARE = 100;
/**
 * One sandbox's refusals: so many at once, and then so many a second. This also bounds what they add to the table.
 * @limit approvals :: A sandbox's refusals in the audit table :: {REFUSAL_BURST} at once, then {REFUSALS_PER_SECOND} a
 * second :: Dropped and counted
 */
const REFUSAL_BURST = 1000;
const REFUSALS_PER_SECOND = 1;

export type Overflow = "queue_full" | "too_many_refusals";

/** A sandbox's refusals and its plain visits count apart from its other requests, so that it cannot hide those behind a flood. */
interface Lane {
  key: string;
  waiting: number;
}

const keyOf = ({ namespace_uid, record }: Row<"audit">): string =>
  `${namespace_uid} ${record.count ? "visit" : record.event} ${record.sandbox}`;

/** The rows that wait for the database, oldest first. No sandbox can take the room of the others. */
export class AuditQueue {
  readonly #rows: Row<"audit">[] = [];
  /** Each row's lane, and the lanes that have rows. */
  readonly #laneOfRow: Lane[] = [];
  readonly #lanes = new Map<string, Lane>();
  readonly #allowances = new LRUCache<string, { left: number; at: number }>({ max: CAPACITY });

  get length(): number {
    return this.#rows.length;
  }

  /** Says why, if the row was not taken. */
  add(row: Row<"audit">): Overflow | undefined {
    const key = keyOf(row);
    const lane = this.#lanes.get(key) ?? { key, waiting: 0 };
    if (this.length >= (lane.waiting < SHARE ? CAPACITY : CAPACITY / 2)) return "queue_full";
    if (row.record.event === "egress_block" && !this.#spend(key, row.time.getTime())) return "too_many_refusals";
    this.#rows.push(row);
    this.#laneOfRow.push(lane);
    if (lane.waiting++ === 0) this.#lanes.set(key, lane);
    return undefined;
  }

  peek(count: number): Row<"audit">[] {
    return this.#rows.slice(0, count);
  }

  remove(count: number): void {
    this.#rows.splice(0, count);
    for (const lane of this.#laneOfRow.splice(0, count)) if (--lane.waiting === 0) this.#lanes.delete(lane.key);
  }

  #spend(lane: string, now: number): boolean {
    const { left, at } = this.#allowances.get(lane) ?? { left: REFUSAL_BURST, at: now };
    const available = Math.min(left + (Math.max(now - at, 0) / 1000) * REFUSALS_PER_SECOND, REFUSAL_BURST);
    if (available >= 1) this.#allowances.set(lane, { left: available - 1, at: now });
    return available >= 1;
  }
}

import { LRUCache } from "lru-cache";
import type { EgressRecord } from "../store/tables/audit.ts";
import { TextBuffer } from "../text-buffer.ts";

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
interface Lane extends Pick<EgressRecord, "namespace" | "sandbox"> {
  key: string;
  namespaceUid: string;
  kind: string;
  waiting: number;
}

const sum = (sizes: number[]): number => sizes.reduce((total, size) => total + size, 0);

/** The rows that wait for the database, as text, oldest first. No sandbox can take the room of the others. */
export class AuditQueue {
  /** Each has a comma in front. */
  readonly #rows = new TextBuffer();
  /** Each row's size and lane, and the lanes that have rows. */
  readonly #sizeOfRow: number[] = [];
  readonly #laneOfRow: Lane[] = [];
  readonly #lanes = new Map<string, Lane>();
  readonly #allowances = new LRUCache<string, { left: number; at: number }>({ max: CAPACITY });
  /** Requests come in bursts. */
  #lastLane?: Lane;

  get length(): number {
    return this.#sizeOfRow.length;
  }

  /** Says why, if the row was not taken. */
  add(namespaceUid: string, record: EgressRecord, time: number, row: string): Overflow | undefined {
    const lane = this.#laneFor(namespaceUid, record);
    if (this.length >= (lane.waiting < SHARE ? CAPACITY : CAPACITY / 2)) return "queue_full";
    if (record.event === "egress_block" && !this.#spend(lane.key, time)) return "too_many_refusals";
    this.#sizeOfRow.push(this.#rows.append(`,${row}`));
    this.#laneOfRow.push(lane);
    if (lane.waiting++ === 0) this.#lanes.set(lane.key, lane);
    this.#lastLane = lane;
    return undefined;
  }

  /** The first rows, with commas between them. */
  peek(count: number): string {
    return this.#rows.peek(sum(this.#sizeOfRow.slice(0, count))).toString("utf8", 1);
  }

  /** Whose each row is. */
  owners(): Pick<EgressRecord, "namespace" | "sandbox">[] {
    return this.#laneOfRow;
  }

  remove(count: number): void {
    this.#rows.remove(sum(this.#sizeOfRow.splice(0, count)));
    for (const lane of this.#laneOfRow.splice(0, count)) if (--lane.waiting === 0) this.#lanes.delete(lane.key);
  }

  #laneFor(namespaceUid: string, { namespace, sandbox, event, count }: EgressRecord): Lane {
    const kind = count ? "visit" : event;
    const last = this.#lastLane;
    if (last?.waiting && last.sandbox === sandbox && last.kind === kind && last.namespaceUid === namespaceUid)
      return last;
    const key = `${namespaceUid} ${kind} ${sandbox}`;
    return this.#lanes.get(key) ?? { key, namespaceUid, kind, namespace, sandbox, waiting: 0 };
  }

  #spend(lane: string, now: number): boolean {
    const { left, at } = this.#allowances.get(lane) ?? { left: REFUSAL_BURST, at: now };
    const available = Math.min(left + (Math.max(now - at, 0) / 1000) * REFUSALS_PER_SECOND, REFUSAL_BURST);
    if (available >= 1) this.#allowances.set(lane, { left: available - 1, at: now });
    return available >= 1;
  }
}

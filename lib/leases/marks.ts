import { EventEmitter } from "node:events";
import { storable } from "../store/database.ts";
import type { CountId } from "./count.ts";
import type { Leases } from "./leases.ts";
import { MarksLease, type NewMark } from "./marks-lease.ts";

/**
 * Things that have happened at least once. "change" is emitted when `read` has given a list that is no longer sure to be
 * whole. Whoever sets a mark goes on only after the listeners of every replica have returned.
 */
export class Marks extends EventEmitter<{ change: [id: CountId] }> {
  readonly #leases: Leases;

  constructor(leases: Leases) {
    super();
    this.#leases = leases;
  }

  /** What is known with or without a lease, if the key has been used. */
  peek(id: CountId): MarksLease | undefined {
    return this.#leases.get(id) as MarksLease | undefined;
  }

  /** Whether `set` has nothing left to wait for. */
  inForce(id: CountId, name: string): boolean {
    return this.peek(id)?.inForce.has(storable(name)) === true;
  }

  /**
   * Resolves when `read` knows. The lease is renewed for as long as `read` is called or `inUse` says so. It rejects if
   * the database does not answer, and with TooManyCounts.
   */
  async load(id: CountId, inUse?: () => boolean): Promise<void> {
    const lease = this.#leaseOf(id);
    lease.inUse = inUse ?? lease.inUse;
    await lease.set([]);
  }

  /**
   * Resolves when they are stored, and no replica can overlook them. The first note of a name stays. The caller bounds
   * the number of names. It gives those that nobody had set before, and rejects as `load` does.
   */
  async set(id: CountId, marks: NewMark[]): Promise<string[]> {
    return this.#leaseOf(id).set(marks);
  }

  #leaseOf(id: CountId): MarksLease {
    return this.peek(id) ?? this.#leases.add(new MarksLease(this.#leases, id, () => this.emit("change", id)));
  }
}

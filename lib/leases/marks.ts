import { EventEmitter } from "node:events";
import { storable } from "../store/database.ts";
import type { CountId, Mark } from "./count.ts";
import type { Leases } from "./leases.ts";
import { MarksLease, type NewMark } from "./marks-lease.ts";

/**
 * Things that have happened at least once. "change" is emitted when `get` has given a list that is no longer sure to be
 * whole. Whoever sets a mark goes on only after the listeners of every replica have returned.
 */
export class Marks extends EventEmitter<{ change: [id: CountId] }> {
  readonly #leases: Leases;

  constructor(leases: Leases) {
    super();
    this.#leases = leases;
  }

  /** All of them, oldest first, as the same list until one is added. Undefined if that takes `load` to know. */
  get(id: CountId): readonly Mark[] | undefined {
    return this.#known(id)?.read();
  }

  /** What is known with or without a lease, if the key has been used. */
  peek(id: CountId): Pick<MarksLease, "known" | "read" | "rewoundAt" | "failure" | "noticeLapse"> | undefined {
    return this.#known(id);
  }

  /** Whether `set` has nothing left to wait for. */
  inForce(id: CountId, name: string): boolean {
    return this.#known(id)?.inForce.has(storable(name)) === true;
  }

  /**
   * Resolves when `get` knows. The lease is renewed for as long as `get` is called or `inUse` says so. It rejects if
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

  #known(id: CountId): MarksLease | undefined {
    return this.#leases.get(id) as MarksLease | undefined;
  }

  #leaseOf(id: CountId): MarksLease {
    return this.#known(id) ?? this.#leases.add(new MarksLease(this.#leases, id, () => this.emit("change", id)));
  }
}

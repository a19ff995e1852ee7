import { deserialize } from "node:v8";
import { WorkerFailed, WorkerPool } from "../../lib/async/worker-pool.ts";
import { enforce, RefusalError, refuse } from "../exchange/refusal.ts";
import type { Limits } from "../limits/limits.ts";
import type { Reservation } from "../limits/reservation.ts";
import type { Jobs } from "./jobs.ts";

/**
 * @limit workers :: A replica has {WORKERS} worker processes, which end after {IDLE_MS} without work. Namespaces take
 * turns, and use one worker at a time. Smaller work is not shared out, so a sandbox that sends many small requests at
 * once delays the others by their sum.
 */
const WORKERS = 2;
const IDLE_MS = 30_000;

const TOO_MUCH = refuse(
  "body_too_large",
  "worker_failed",
  "Tidegate must read this request to judge or show it, and that took too much time or memory, so nothing was sent. Send less at a time.",
);

/** Does large jobs away from the event loop. */
export class Workers {
  readonly #limits: Limits;
  readonly #pool: WorkerPool;

  constructor(limits: Limits) {
    const heapMib = limits.sizes.workerHeapMib;
    this.#limits = limits;
    this.#pool = new WorkerPool({ module: "#worker", size: WORKERS, heapMib, idleMs: IDLE_MS });
  }

  get pids(): number[] {
    return this.#pool.pids;
  }

  /** Rejects with RefusalError if too many jobs wait, or this one is too much. */
  async run<Name extends keyof Jobs>(
    reservation: Reservation,
    name: Name,
    ...args: Parameters<Jobs[Name]>
  ): Promise<Awaited<ReturnType<Jobs[Name]>>> {
    const { sandboxUid } = reservation;
    const namespace = this.#limits.namespaceOf(sandboxUid);
    const result = this.#limits.held.worker_jobs.during(sandboxUid, () =>
      this.#pool
        .run({ name, args }, this.#limits.sizes.jobMs, namespace, sandboxUid)
        .catch((error) => this.#fail(error)),
    );
    const packed = await reservation.keepDuring(result);
    // A verdict is kept while its request waits. A card goes to the database, and a list is no longer than it came.
    if (name === "judge") enforce(reservation.charge(packed.length));
    return deserialize(packed);
  }

  close(): void {
    this.#pool.close();
  }

  #fail(error: unknown): never {
    if (!(error instanceof WorkerFailed)) throw error;
    // Without its message, which could quote the request.
    if (error.reason === "exception") throw Object.assign(new Error(), { code: "WORKER_EXCEPTION" });
    this.#limits.note("worker_failed");
    throw new RefusalError(TOO_MUCH);
  }
}

import { type ChildProcess, fork } from "node:child_process";
import { createRequire } from "node:module";
import { deserialize } from "node:v8";
import { FairQueue } from "../../lib/async/fair-queue.ts";
import { enforce, RefusalError, refuse } from "../exchange/refusal.ts";
import type { Limits } from "../limits/limits.ts";
import type { Reservation } from "../limits/reservation.ts";
import type { Jobs } from "./jobs.ts";

const WORKERS = 2;
const IDLE_MS = 30_000;

const TOO_MUCH = refuse(
  "body_too_large",
  "worker_failed",
  "Tidegate must read this request to judge or show it, and that took too much time or memory, so nothing was sent. Send less at a time.",
);

/**
 * Does large jobs away from the event loop. Workers are processes that start on demand: a thread that runs out of heap
 * in one large allocation aborts the whole process, and what a thread has freed stays resident.
 */
export class Workers {
  readonly #limits: Limits;
  /** One job for each namespace, so that its slowest leaves the other worker to other tenants. */
  readonly #turns = new FairQueue(WORKERS, 1);
  readonly #all = new Set<ChildProcess>();
  readonly #idle = new Map<ChildProcess, NodeJS.Timeout>();

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  get pids(): number[] {
    return [...this.#all].flatMap(({ pid }) => pid ?? []);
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
      this.#turns.take(namespace, undefined, () => this.#ask({ name, args }), sandboxUid),
    );
    const packed = await reservation.keepDuring(result);
    // A verdict is kept while its request waits. A card goes to the database, and a list is no longer than it came.
    if (name === "judge") enforce(reservation.charge(packed.length));
    return deserialize(packed);
  }

  close(): void {
    for (const worker of this.#all) worker.kill("SIGKILL");
  }

  #take(): ChildProcess {
    const [idle] = this.#idle.keys();
    if (idle) {
      this.#unlist(idle);
      return idle;
    }
    const worker = fork(createRequire(import.meta.url).resolve("#worker"), {
      execArgv: [`--max-old-space-size=${this.#limits.sizes.workerHeapMib}`, "--max-semi-space-size=4"],
      // It needs no secret, and what it would print on a crash could quote a request.
      env: {},
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      serialization: "advanced",
    });
    const gone = (): void => {
      this.#all.delete(worker);
      this.#unlist(worker);
    };
    this.#all.add(worker.on("error", gone).once("exit", gone));
    worker.unref();
    worker.channel?.unref();
    return worker;
  }

  #unlist(worker: ChildProcess): void {
    clearTimeout(this.#idle.get(worker));
    this.#idle.delete(worker);
  }

  #retire(worker: ChildProcess): void {
    this.#unlist(worker);
    worker.kill("SIGKILL");
  }

  #ask(job: { name: keyof Jobs; args: unknown[] }): Promise<Buffer> {
    const worker = this.#take();
    return new Promise((resolve, reject) => {
      const settle = (): void => {
        clearTimeout(deadline);
        worker.off("message", answered).off("exit", ended).off("error", failed);
      };
      const answered = (packed: Buffer): void => {
        settle();
        this.#idle.set(worker, setTimeout(() => this.#retire(worker), IDLE_MS).unref());
        resolve(packed);
      };
      const failed = (error: Error): void => {
        settle();
        this.#retire(worker);
        reject(error);
      };
      // An exception gives a status. The end of the heap and the deadline give a signal.
      const ended = (status: number | null): void => {
        if (status === null) this.#limits.note("worker_failed");
        failed(status === null ? new RefusalError(TOO_MUCH) : Object.assign(new Error(), { code: `WORKER_${status}` }));
      };
      const deadline = setTimeout(ended, this.#limits.sizes.jobMs, null);
      worker.once("message", answered).once("exit", ended).once("error", failed);
      // If the write fails, the worker has ended, and how it ended says more.
      worker.send(job, () => {});
    });
  }
}

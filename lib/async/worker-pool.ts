// Workers are processes: a thread that runs out of heap in one large allocation aborts its parent, and what a thread
// has freed stays resident.

import { type ChildProcess, fork } from "node:child_process";
import { namedFile } from "../package.ts";
import { FairQueue } from "./fair-queue.ts";
import type { Job } from "./serve-jobs.ts";
import { stopwatch } from "./stopwatch.ts";

const START_MS = 30_000;
/** However little of a core a worker gets, its job ends after this many times the deadline. */
const MAX_STRETCH = 10;

export interface PoolOptions {
  /** A path, or a name under `imports` in package.json. The module calls `serveJobs`. */
  module: string;
  size: number;
  heapMib: number;
  /** For how long a worker without work is kept. For good, if absent. */
  idleMs?: number;
  /** Whether a deadline overlooks the time in which a worker waits for a core. */
  cpuTime?: boolean;
}

export class WorkerFailed extends Error {
  readonly reason: "deadline" | "heap" | "killed" | "exception";

  /** The message of an exception may quote the job. */
  constructor(reason: WorkerFailed["reason"], message: string) {
    super(message);
    this.reason = reason;
  }
}

/** Runs jobs away from the event loop, in workers that start on demand. */
export class WorkerPool {
  readonly #options: PoolOptions;
  readonly #queue: FairQueue;
  readonly #all = new Set<ChildProcess>();
  readonly #idle = new Map<ChildProcess, NodeJS.Timeout | undefined>();

  constructor(options: PoolOptions) {
    this.#options = options;
    // One job for each namespace, so that its slowest leaves the other workers to other tenants.
    this.#queue = new FairQueue(options.size, 1);
  }

  get pids(): number[] {
    return [...this.#all].flatMap(({ pid }) => pid ?? []);
  }

  /** Resolves to the result as `v8.serialize` wrote it, so that the caller can weigh it before unpacking it. */
  run(job: Job, deadlineMs: number, namespace: string, member?: string): Promise<Buffer> {
    const { idleMs, cpuTime } = this.#options;
    const work = async (): Promise<Buffer> => {
      const [idle] = this.#idle.keys();
      const worker = idle ?? (await this.#start());
      this.#unlist(worker);
      // If the write fails, the worker has ended, and how it ended says more.
      worker.send(job, () => {});
      const reply = await this.#reply(worker, deadlineMs, cpuTime);
      this.#idle.set(worker, idleMs ? setTimeout(() => this.#retire(worker), idleMs).unref() : undefined);
      if (typeof reply === "string") throw new WorkerFailed("exception", reply);
      return reply;
    };
    return this.#queue.take(namespace, undefined, work, member);
  }

  close(): void {
    for (const worker of this.#all) this.#retire(worker);
  }

  async #start(): Promise<ChildProcess> {
    const worker = fork(namedFile(this.#options.module), {
      execArgv: [`--max-old-space-size=${this.#options.heapMib}`, "--max-semi-space-size=4"],
      // It needs no secret from there, and what it would print on a crash could quote a job.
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
    await this.#reply(worker, START_MS);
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

  #reply(worker: ChildProcess, deadlineMs: number, cpuTime = false): Promise<Buffer | string> {
    return new Promise((resolve, reject) => {
      const settle = (): void => {
        clearTimeout(timer);
        worker.off("message", answered).off("exit", ended).off("error", failed);
      };
      const answered = (reply: Buffer | string): void => {
        settle();
        resolve(reply);
      };
      const failed = (error: Error): void => {
        settle();
        this.#retire(worker);
        reject(error);
      };
      const ended = (status: number | null, signal: string | null): void => {
        // V8 aborts at the end of its heap.
        const reason = signal === "SIGABRT" ? "heap" : signal ? "killed" : "exception";
        failed(new WorkerFailed(reason, `The worker ended with ${signal ?? `status ${status}`}.`));
      };
      const spentMs = cpuTime ? stopwatch(worker.pid) : () => deadlineMs;
      // Counted in waits, so that the time in which this process is frozen does not use it up.
      let patienceMs = deadlineMs * (MAX_STRETCH - 1);
      const check = (): void => {
        const leftMs = Math.ceil(Math.min(deadlineMs - spentMs(), patienceMs));
        patienceMs -= leftMs;
        if (leftMs > 0) timer = setTimeout(check, leftMs);
        else failed(new WorkerFailed("deadline", `The worker did not answer within ${deadlineMs} ms.`));
      };
      let timer = setTimeout(check, deadlineMs);
      worker.once("message", answered).once("exit", ended).once("error", failed);
    });
  }
}

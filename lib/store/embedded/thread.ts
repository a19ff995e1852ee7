// A thread and not a process, since the lock on the state folder ends with this process, and so must every write to it.

import { Worker } from "node:worker_threads";
import { namedFile } from "../../package.ts";
import { DatabaseDown, DiskFull } from "../database-down.ts";
import type { Reply, Request } from "./worker.ts";

const DISK_FULL = "53100";
const NO_SPACE = /no space left on device|quota exceeded/i;

function errorOf({ error, code, fatal }: Extract<Reply, { error: string }>): Error {
  if (code === DISK_FULL || (fatal && NO_SPACE.test(error))) return new DiskFull();
  return fatal ? new DatabaseDown(error) : Object.assign(new Error(error), { code });
}

/** One run of PGlite. It takes one request at a time, and keeps the process alive only while it has one. */
export class DatabaseThread {
  readonly started: Promise<unknown>;
  /** Why it has ended, or is about to. */
  failure?: Error;
  readonly #worker: Worker;
  #waiting?: { resolve(result: unknown): void; reject(error: Error): void };

  constructor(folder?: string) {
    const module = namedFile("#database");
    this.#worker = new Worker(module, { workerData: folder, execArgv: [], env: {} })
      .on("message", (reply: Reply) => this.#settle(reply))
      .on("error", ({ message }) => this.#settle({ error: message, fatal: true }))
      .on("exit", () => this.#settle({ error: "The database has stopped.", fatal: true }));
    this.started = this.#reply();
  }

  async send(request: Request): Promise<unknown> {
    if (this.failure) throw this.failure;
    this.#worker.postMessage(request);
    return this.#reply();
  }

  /** Resolves once nothing more can be written. What was committed is in the log, however the thread ends. */
  async stop(): Promise<void> {
    await this.send("close").catch(() => {});
    this.#worker.ref();
    await this.#worker.terminate();
  }

  #reply(): Promise<unknown> {
    this.#worker.ref();
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
    });
  }

  #settle(reply: Reply): void {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    if (waiting) this.#worker.unref();
    if (!("error" in reply)) return void waiting?.resolve(reply.result);
    const error = errorOf(reply);
    if (reply.fatal) this.failure ??= error;
    waiting?.reject(error);
  }
}

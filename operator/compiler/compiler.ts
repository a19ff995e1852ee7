// A few kilobytes of patterns can take a second to compile, so tenants' resources are compiled away from the event loop.
// A namespace that proves slow moves to a second thread, where it waits only with its like.
import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { LRUCache } from "lru-cache";
import { FairQueue } from "../../lib/async/fair-queue.ts";
import { stopwatch } from "../../lib/async/stopwatch.ts";
import { TooLarge } from "../../lib/kube/client.ts";
import type { NamespaceInput } from "../../lib/policy/compile/namespace.ts";
import type { NamespaceConfig } from "../../lib/policy/model/config.ts";
import type { Problem } from "../../lib/policy/model/problem.ts";
import type { Jobs } from "./worker.ts";

const HEAP_MIB = 160;
const SLOW_FOR_MS = 10 * 60_000;

/** One thread, which starts on demand. */
class Lane {
  readonly #deadlineMs: number;
  readonly #idleMs: number | undefined;
  readonly #turns = new FairQueue(1, 1);
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(deadlineMs: number, idleMs?: number) {
    this.#deadlineMs = deadlineMs;
    this.#idleMs = idleMs;
  }

  /** Rejects with TooLarge if the job runs out of time or memory. */
  run(job: { name: keyof Jobs; args: unknown[] }): Promise<unknown> {
    return this.#turns.take("", undefined, async () => {
      clearTimeout(this.#idle);
      const worker = this.#worker ?? (await this.#start());
      const [overdue, spentMs] = [new AbortController(), stopwatch()];
      const check = setInterval(() => spentMs() > this.#deadlineMs && overdue.abort(), 50);
      try {
        worker.postMessage(job);
        return (await once(worker, "message", { signal: overdue.signal }))[0];
      } catch (error) {
        this.close();
        if (!["ABORT_ERR", "ERR_WORKER_OUT_OF_MEMORY"].includes((error as NodeJS.ErrnoException).code ?? ""))
          throw error;
        throw new TooLarge(`it takes more than ${this.#deadlineMs / 1000} s or ${HEAP_MIB} MiB to compile`);
      } finally {
        clearInterval(check);
        if (this.#idleMs) this.#idle = setTimeout(() => this.close(), this.#idleMs).unref();
      }
    });
  }

  close(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
  }

  async #start(): Promise<Worker> {
    const resourceLimits = { maxOldGenerationSizeMb: HEAP_MIB, maxYoungGenerationSizeMb: 16 };
    const worker = new Worker(createRequire(import.meta.url).resolve("#compiler"), { resourceLimits, execArgv: [] });
    await once(
      worker.on("error", () => {}),
      "message",
    );
    worker.unref();
    this.#worker = worker;
    return worker;
  }
}

export class Compiler {
  readonly #quick: Lane;
  readonly #slow: Lane;
  readonly #slowNamespaces = new LRUCache<string, true>({ max: 1000, ttl: SLOW_FOR_MS });
  /** With one job of each namespace in a lane's line, namespaces take turns. */
  readonly #turns = new FairQueue(Infinity, 1);

  constructor({ quickMs = 250, slowMs = 30_000 } = {}) {
    this.#quick = new Lane(quickMs);
    this.#slow = new Lane(slowMs, 60_000);
  }

  /** As `compileNamespace`. `onSlow` is called before a wait for the slow lane, and throws to give up instead. */
  async compile(input: NamespaceInput, onSlow?: () => void): Promise<{ config: NamespaceConfig; problems: Problem[] }> {
    const { serviceAddresses: lookUp, ...portable } = input;
    const run = (addresses?: Map<string, string[]>): Promise<ReturnType<Jobs["compile"]>> =>
      this.#run(input.tenant.name, "compile", [portable, addresses], onSlow);
    const first = await run(lookUp && new Map());
    if (!lookUp || first.services.length === 0) return first;
    return run(new Map(first.services.map((one) => [`${one.namespace}/${one.name}`, lookUp(one)])));
  }

  /** Why each condition does not parse, if it does not. */
  conditionFaults(namespace: string, conditions: (string | undefined)[]): Promise<(string | undefined)[]> {
    return this.#run(namespace, "conditionFaults", [conditions]);
  }

  /** Rejects with TooLarge if the job is too much even for the slow lane. */
  async #run<Name extends keyof Jobs>(
    namespace: string,
    name: Name,
    args: Parameters<Jobs[Name]>,
    onSlow?: () => void,
  ): Promise<ReturnType<Jobs[Name]>> {
    // Its own earlier jobs may be waiting there.
    if (this.#slowNamespaces.has(namespace)) onSlow?.();
    return this.#turns.take(namespace, undefined, async () => {
      try {
        if (!this.#slowNamespaces.has(namespace)) return await this.#quick.run({ name, args });
      } catch (error) {
        if (!(error instanceof TooLarge)) throw error;
        this.#slowNamespaces.set(namespace, true);
      }
      onSlow?.();
      return this.#slow.run({ name, args });
    }) as Promise<ReturnType<Jobs[Name]>>;
  }

  close(): void {
    this.#quick.close();
    this.#slow.close();
  }
}

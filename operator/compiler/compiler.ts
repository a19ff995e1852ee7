// A few kilobytes of patterns can take a second to compile, so tenants' resources are compiled away from the event loop.
// A namespace that proves slow moves to a second process, where it waits only with its like.
import { deserialize } from "node:v8";
import { LRUCache } from "lru-cache";
import { FairQueue } from "../../lib/async/fair-queue.ts";
import { WorkerFailed, WorkerPool } from "../../lib/async/worker-pool.ts";
import { TooLarge } from "../../lib/kube/client.ts";
import { auditTooLarge, isAudit, withoutAudit } from "../../lib/policy/compile/audit-only.ts";
import type { NamespaceInput } from "../../lib/policy/compile/namespace.ts";
import type { NamespaceConfig } from "../../lib/policy/model/config.ts";
import type { Problem } from "../../lib/policy/model/problem.ts";
import type { Jobs } from "./worker.ts";

/**
 * @limit operator :: Compiling a namespace in the usual process :: {QUICK_MS} :: For {SLOW_FOR_MS} it is compiled in a
 * second process, with the other slow ones
 */
const QUICK_MS = 250;
/** @limit operator :: Compiling a namespace :: {SLOW_MS}, {HEAP_MIB} MiB :: It is closed, and tried again later */
const SLOW_MS = 30_000;
const HEAP_MIB = 160;
const SLOW_FOR_MS = 10 * 60_000;
const LANE = { module: "#compiler", size: 1, heapMib: HEAP_MIB, cpuTime: true };

interface Compiled {
  config: NamespaceConfig;
  problems: Problem[];
  cpuMs: number;
}

export class Compiler {
  readonly #quick = new WorkerPool(LANE);
  readonly #slow = new WorkerPool({ ...LANE, idleMs: 60_000 });
  readonly #deadlines: { quickMs: number; slowMs: number };
  readonly #slowNamespaces = new LRUCache<string, true>({ max: 1000, ttl: SLOW_FOR_MS });
  /** A namespace's next job waits to learn which lane is its own. */
  readonly #turns = new FairQueue(Infinity, 1);

  constructor({ quickMs = QUICK_MS, slowMs = SLOW_MS } = {}) {
    this.#deadlines = { quickMs, slowMs };
  }

  get pids(): number[] {
    return [...this.#quick.pids, ...this.#slow.pids];
  }

  /** As `compileNamespace`. `onSlow` is called before a wait for the slow lane, and throws to give up instead. */
  async compile(input: NamespaceInput, onSlow?: () => void): Promise<Compiled> {
    try {
      return await this.#compile(input, onSlow);
    } catch (error) {
      if (!(error instanceof TooLarge && input.policies.some(isAudit))) throw error;
      const compiled = await this.#compile(withoutAudit(input), onSlow);
      return { ...compiled, problems: [...compiled.problems, ...auditTooLarge(input)] };
    }
  }

  async #compile(input: NamespaceInput, onSlow?: () => void): Promise<Compiled> {
    const { serviceAddresses: lookUp, ...portable } = input;
    const run = (addresses?: Map<string, string[]>): Promise<ReturnType<Jobs["compile"]>> =>
      this.#run(input.tenant.name, "compile", [portable, addresses], onSlow);
    const first = await run(lookUp && new Map());
    if (!lookUp || first.services.length === 0) return first;
    return run(new Map(first.services.map((one) => [`${one.namespace}/${one.name}`, lookUp(one)])));
  }

  /** Why each condition does not parse, if it does not. */
  conditionFaults(
    namespace: string,
    conditions: (string | undefined)[],
    gives?: "amount",
  ): Promise<(string | undefined)[]> {
    return this.#run(namespace, "conditionFaults", [conditions, gives]);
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
    const { quickMs, slowMs } = this.#deadlines;
    const packed = await this.#turns.take(namespace, undefined, async () => {
      try {
        if (!this.#slowNamespaces.has(namespace)) return await this.#quick.run({ name, args }, quickMs, namespace);
      } catch (error) {
        // A worker that was killed may have died of this job, and the others should not wait for the next to start.
        if (!(error instanceof WorkerFailed) || error.reason === "exception") throw error;
        this.#slowNamespaces.set(namespace, true);
      }
      onSlow?.();
      return this.#slow.run({ name, args }, slowMs, namespace).catch((error) => {
        if (!(error instanceof WorkerFailed && ["deadline", "heap"].includes(error.reason))) throw error;
        throw new TooLarge(`it takes more than ${slowMs / 1000} s or ${HEAP_MIB} MiB to compile`);
      });
    });
    return deserialize(packed);
  }

  close(): void {
    this.#quick.close();
    this.#slow.close();
  }
}

// A tenant's patterns and conditions can take seconds, and an operator's event loop admits every tenant's pods.
import { deserialize } from "node:v8";
import { WorkerFailed, WorkerPool } from "../../lib/async/worker-pool.ts";
import type { Explain } from "../../operator/api/routes/explanations.ts";

const HEAP_MIB = 160;

export function explainInWorker(deadlineMs = 10_000): { explain: Explain; close(): void } {
  const pool = new WorkerPool({ module: "#explainer", size: 1, heapMib: HEAP_MIB, idleMs: 60_000, cpuTime: true });
  const explain: Explain = async (configs, ...asked) => {
    const parent = configs.parent && { ...configs.parent, mayResolve: undefined, proxyFor: undefined };
    const job = { name: "explain", args: [{ ...configs, parent }, ...asked] };
    try {
      return deserialize(await pool.run(job, deadlineMs, configs.namespace.name));
    } catch (error) {
      if (!(error instanceof WorkerFailed && ["deadline", "heap"].includes(error.reason))) throw error;
      return `it takes more than ${deadlineMs / 1000} s or ${HEAP_MIB} MiB to explain; give the manifests with -f`;
    }
  };
  return { explain, close: () => pool.close() };
}

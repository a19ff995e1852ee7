import { readFileSync } from "node:fs";
import { startLoop } from "../../lib/async/loop.ts";
import type { Log } from "../../lib/log.ts";
import { logFailure } from "../exchange/failure.ts";
import type { Limits } from "./limits.ts";

const CHECK_MS = 250;
/**
 * @limit memory :: Connections and requests take memory besides. Near its memory limit a replica logs `memory_short`,
 * and lowers its limits on connections, requests and streams to about what is in use, until memory is back at {RELIEF
 * percent} of that mark. The kernel's socket buffers are not counted, so this is no guarantee.
 */
const RELIEF = 0.9;

/** Zero once the process has ended. A memory limit is known only on Linux, so no other system needs this. */
function residentBytesOf(pid: number): number {
  try {
    return 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}

/**
 * What a connection or a request costs in TLS and HTTP/2 depends on its client, and cannot be measured one by one. So
 * their numbers stop growing once memory is short, whatever their limits say. Returns the function that ends the watch.
 */
export function watchPressure({ sizes, held }: Limits, workers: { pids: number[] }, log: Log): () => void {
  const quotas = [held.connections, held.requests, held.streams];
  let short = false;
  function check(): void {
    const residentBytes = workers.pids.reduce((sum, pid) => sum + residentBytesOf(pid), process.memoryUsage.rss());
    if (short === residentBytes > sizes.pressureBytes * (short ? RELIEF : 1)) return;
    short = !short;
    for (const quota of quotas) short ? quota.freeze() : quota.thaw();
    log[short ? "warn" : "info"]({ event: short ? "memory_short" : "memory_recovered", residentBytes });
  }
  return startLoop(check, { everyMs: CHECK_MS, failed: (error, previous) => previous || logFailure(log, error) }).stop;
}

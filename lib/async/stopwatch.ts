import { readFileSync } from "node:fs";

/** Linux counts in hundredths of a second. Where there is no /proc, all time counts. */
function userMsOf(pid: number): number {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    // The 14th field. The second is the command, which may hold spaces.
    return Number(stat.replace(/^.*\) /s, "").split(" ")[11]) * 10;
  } catch {
    return performance.now();
  }
}

/**
 * Returns what reads the milliseconds since, in this process or another. Time in which the process is frozen, or waits
 * for a core, does not count.
 */
export function stopwatch(pid?: number): () => number {
  const userMs = (): number => (pid ? userMsOf(pid) : process.cpuUsage().user / 1000);
  const [started, used] = [performance.now(), userMs()];
  return () => Math.min(performance.now() - started, userMs() - used);
}

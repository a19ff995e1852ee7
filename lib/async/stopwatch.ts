/** Returns what reads the milliseconds since. Time in which the process is frozen, or waits for a core, does not count. */
export function stopwatch(): () => number {
  const [started, usage] = [performance.now(), process.cpuUsage()];
  return () => Math.min(performance.now() - started, process.cpuUsage(usage).user / 1000);
}

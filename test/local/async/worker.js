import { serveJobs } from "../../../lib/async/serve-jobs.ts";

serveJobs({
  echo: async (value) => ({ value, pid: process.pid, variables: Object.keys(process.env) }),
  raise() {
    throw new RangeError("out of range");
  },
  exit: () => process.exit(3),
  kill: () => process.kill(process.pid, "SIGKILL"),
  stop: () => process.kill(process.pid, "SIGSTOP"),
  spin() {
    for (;;);
  },
  /** One allocation that is larger than the heap, which in a thread aborts the whole process. */
  allocate: () => Array(30_000_000).fill(0.5).length,
});

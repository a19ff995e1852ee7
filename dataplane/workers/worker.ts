// A worker's process. It does one job at a time, and ends with the data plane, whose channel is all that keeps it.
import { serialize } from "node:v8";
import { JOBS, type Jobs } from "./jobs.ts";

process.on("message", async ({ name, args }: { name: keyof Jobs; args: unknown[] }) => {
  const job = JOBS[name] as (...args: unknown[]) => unknown;
  // As bytes, so that the data plane can charge the result before it unpacks it.
  process.send?.(serialize(await job(...args)));
});

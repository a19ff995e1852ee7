import { serialize } from "node:v8";

/** Its arguments and its result can be cloned. */
export interface Job {
  name: string;
  args: unknown[];
}

/** The worker's side of a WorkerPool. It ends with its parent, whose channel is all that keeps it. */
export function serveJobs(jobs: Record<string, (...args: never[]) => unknown>): void {
  process.on("message", async ({ name, args }: Job) => {
    try {
      process.send?.(serialize(await jobs[name]?.(...(args as never[]))));
    } catch (error) {
      process.send?.(String(error));
    }
  });
  process.send?.("ready");
}

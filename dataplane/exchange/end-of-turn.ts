import type { Writable } from "node:stream";

let due: (() => void)[] = [];

function runDue(): void {
  const jobs = due;
  due = [];
  for (const job of jobs) job();
}

/**
 * Runs a job, which must not throw, when every socket that was ready has been read. A system call empties the
 * processor's caches, so a busy gate that read, judged and wrote each request in turn would run all of that cold.
 */
export function atEndOfTurn(job: () => void): void {
  if (due.push(job) === 1) setImmediate(runDue);
}

/** Holds back what is written to a stream until then. */
export function corked(sink: Writable): Writable {
  if (sink.writableCorked > 0) return sink;
  sink.cork();
  atEndOfTurn(() => sink.uncork());
  return sink;
}

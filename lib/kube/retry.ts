import { setTimeout } from "node:timers/promises";

/** Doubles from 100 ms to 5 s, less up to half at random, so that replicas do not retry in step. */
export function backoffMs(failures: number): number {
  return Math.min(100 * 2 ** failures, 5000) * (1 - Math.random() / 2);
}

/** Waits, but no longer than until the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => {});
}

export function reasonOf(error: unknown): string {
  // Node reports a failure to reach each of several addresses as an AggregateError with no message.
  if (error instanceof AggregateError) return error.errors.map(reasonOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

// A sliding window. A token bucket would let twice the limit through in one span.
import { type Bucket, sum } from "./count.ts";

/** A span has this many buckets, however much is spent. What is in one counts for as long as its latest part does. */
const BUCKETS = 32;

function combine(buckets: Bucket[], spanMs: number, both: (one: number, other: number) => number): Bucket[] {
  const slots = new Map<number, Bucket>();
  for (const [until, amount] of buckets.toSorted(([one], [other]) => one - other)) {
    const slot = Math.ceil((until * BUCKETS) / spanMs);
    slots.set(slot, [until, both(slots.get(slot)?.[1] ?? 0, amount)]);
  }
  return [...slots.values()];
}

/** Oldest first. */
export const added = (buckets: Bucket[], spanMs: number): Bucket[] =>
  combine(buckets, spanMs, (one, other) => one + other);

/** A bucket only grows, so of two readings the larger is the later, also if the database has gone back in time. */
export const latest = (read: Bucket[], remembered: Bucket[], spanMs: number): Bucket[] =>
  combine([...added(read, spanMs), ...remembered], spanMs, Math.max);

export const totalOf = (buckets: Bucket[]): number => sum(buckets.map(([, amount]) => amount));

/** When no more than `most` will be left of them. */
export function downTo(buckets: Bucket[], most: number): number {
  let total = 0;
  for (const [until, amount] of buckets.toSorted(([one], [other]) => other - one)) {
    total += amount;
    if (total > most) return until;
  }
  return 0;
}

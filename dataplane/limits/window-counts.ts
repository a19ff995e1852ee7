export interface Rate {
  requests: number;
  perSeconds: number;
}

/** Events are kept in this many buckets a window, whatever their number. One counts for up to a bucket's time too long. */
const BUCKETS = 32;
export const MAX_COUNTS_PER_NAMESPACE = 20_000;
const PRUNE_MS = 10_000;

interface Bucket {
  until: number;
  count: number;
}

/** Counts events in a sliding window. A token bucket would let twice the rate through in one window. */
export class WindowCounts {
  readonly #now: () => number;
  readonly #namespaces = new Map<string, Map<string, Bucket[]>>();
  #pruneAt = 0;

  constructor(now: () => number = () => performance.now()) {
    this.#now = now;
  }

  /** How many milliseconds it is until `amount` more fit. Infinity if they never will. */
  wait(namespace: string, key: string, { requests }: Rate, amount: number): number {
    const now = this.#now();
    if (now >= this.#pruneAt) this.#prune(now);
    if (amount > requests) return Number.POSITIVE_INFINITY;
    const counts = this.#namespaces.get(namespace);
    const buckets = counts?.get(key);
    // Forgetting another count to make room would lift its limit.
    if (!buckets) return (counts?.size ?? 0) < MAX_COUNTS_PER_NAMESPACE ? 0 : this.#pruneAt - now;
    let total = amount;
    const blocking = buckets.findLast(({ count }) => {
      total += count;
      return total > requests;
    });
    return blocking ? Math.max(blocking.until - now, 0) : 0;
  }

  add(namespace: string, key: string, { perSeconds }: Rate, amount: number): void {
    const now = this.#now();
    const span = (perSeconds * 1000) / BUCKETS;
    const until = (Math.ceil(now / span) + BUCKETS) * span;
    const counts = this.#namespaces.get(namespace) ?? new Map<string, Bucket[]>();
    let bucket = counts.get(key)?.at(-1);
    if (bucket?.until !== until) {
      bucket = { until, count: 0 };
      const live = counts.get(key)?.filter((any) => any.until > now) ?? [];
      this.#namespaces.set(namespace, counts.set(key, [...live, bucket]));
    }
    bucket.count += amount;
  }

  #prune(now: number): void {
    this.#pruneAt = now + PRUNE_MS;
    for (const [namespace, counts] of this.#namespaces) {
      for (const [key, buckets] of counts) if ((buckets.at(-1)?.until ?? 0) <= now) counts.delete(key);
      if (counts.size === 0) this.#namespaces.delete(namespace);
    }
  }
}

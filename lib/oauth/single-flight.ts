import { setTimeout as delay } from "node:timers/promises";
import { LRUCache } from "lru-cache";

/** How long a request whose token is still good waits for a better one. */
const PATIENCE_MS = 3000;
/** After this many failures in a row, a provider is asked only once a second. */
const FREE_FAILURES = 5;
const PAUSE_MS = 1000;

export interface Failure {
  /** Whether the connection has ended with it. Otherwise a retry may help. */
  ended: boolean;
  why: string;
}

type Outcome = Promise<Failure | undefined>;

/** One renewal at a time for each key in this process, shared by all who need it. */
export class SingleFlight {
  readonly #flights = new Map<string, { outcome: Outcome; impatience: Promise<undefined> }>();
  readonly #failures = new LRUCache<string, { count: number; at: number; failure: Failure }>({
    max: 10_000,
    ttl: 60_000,
  });

  /** `renew` must not reject. While the old token is `usable`, only the end of the connection is a failure. */
  async join(key: string, usable: () => boolean, renew: () => Outcome): Outcome {
    const { outcome, impatience } = this.#flights.get(key) ?? this.#start(key, renew);
    const early = usable() ? await Promise.race([outcome, impatience]) : undefined;
    const failure = early ?? (usable() ? undefined : await outcome);
    return failure?.ended || !usable() ? failure : undefined;
  }

  async landed(): Promise<void> {
    await Promise.all([...this.#flights.values()].map(({ outcome }) => outcome));
  }

  #start(key: string, renew: () => Outcome): { outcome: Outcome; impatience: Promise<undefined> } {
    const last = this.#failures.get(key);
    if (last && last.count >= FREE_FAILURES && performance.now() - last.at < PAUSE_MS) {
      return { outcome: Promise.resolve(last.failure), impatience: Promise.resolve(undefined) };
    }
    const outcome = renew().then((failure) => {
      this.#flights.delete(key);
      if (!failure || failure.ended) this.#failures.delete(key);
      else this.#failures.set(key, { count: (last?.count ?? 0) + 1, at: performance.now(), failure });
      return failure;
    });
    const flight = { outcome, impatience: delay(PATIENCE_MS, undefined, { ref: false }) };
    this.#flights.set(key, flight);
    return flight;
  }
}

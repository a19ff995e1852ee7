import { LRUCache } from "lru-cache";
import { stopwatch } from "../async/stopwatch.ts";
import type { Kube } from "./kube.ts";
import { backoffMs, pause, reasonOf } from "./retry.ts";

const WORKERS = 8;
/**
 * A key may use this much CPU time at a stretch, and after that one part of the time in SHARE. A wait for a server is
 * no use: after an outage, it would hold up the very changes that have waited for its end.
 * @limit operator :: A namespace's use of a controller :: {BURST_MS} of CPU at a stretch, then 1/{SHARE} of the
 * time :: Its next change waits, for {MAX_REST_MS} at most
 */
const BURST_MS = 4000;
const SHARE = 5;
const MAX_REST_MS = 10_000;

/**
 * Runs `work` for each key that is added, once `start` has resolved. A key never runs twice at once, adds that pile up
 * run once, and a key that fails is retried on its own, with backoff. A key that takes more than its share of the time
 * rests, so a tenant that changes things in a loop delays only itself.
 */
export class WorkQueue {
  readonly #kube: Kube;
  readonly #name: string;
  readonly #work: (key: string) => Promise<void>;
  readonly #waiting = new Set<string>();
  /** With the CPU time that other processes have spent on each run. */
  readonly #running = new Map<string, number>();
  readonly #failures = new Map<string, number>();
  readonly #retrying = new Set<string>();
  readonly #resting = new Set<string>();
  /** The time at which each key will have earned its whole burst back. */
  readonly #evenAt = new LRUCache<string, number>({ max: 1000 });
  #started = false;

  constructor(kube: Kube, name: string, start: Promise<unknown>, work: (key: string) => Promise<void>) {
    this.#kube = kube;
    this.#name = name;
    this.#work = work;
    void start.then(() => {
      this.#started = true;
      this.#dispatch();
    });
  }

  add(key: string): void {
    this.#waiting.add(key);
    // Not at once: an informer that is replacing its cache must finish first.
    queueMicrotask(() => this.#dispatch());
  }

  /** Counts CPU time that another process has spent on a key's present run. */
  charge(key: string, cpuMs: number): void {
    const before = this.#running.get(key);
    if (before !== undefined) this.#running.set(key, before + cpuMs);
  }

  #dispatch(): void {
    if (!this.#started || this.#kube.signal.aborted) return;
    for (const key of this.#waiting) {
      if (this.#running.size >= WORKERS) return;
      if (!this.#running.has(key) && !this.#resting.has(key)) void this.#run(key);
    }
  }

  async #run(key: string): Promise<void> {
    this.#waiting.delete(key);
    this.#running.set(key, 0);
    const [started, spentMs] = [performance.now(), stopwatch()];
    try {
      await this.#work(key);
      this.#failures.delete(key);
      void this.#rest(key, started, spentMs() + (this.#running.get(key) ?? 0));
    } catch (error) {
      if (this.#kube.signal.aborted) return;
      this.#kube.log.warn({ event: "reconcile_failed", controller: this.#name, key, reason: reasonOf(error) });
      void this.#retry(key);
    }
    this.#running.delete(key);
    queueMicrotask(() => this.#dispatch());
  }

  async #rest(key: string, started: number, cpuMs: number): Promise<void> {
    const now = performance.now();
    const owedMs = Math.max(this.#evenAt.get(key) ?? 0, started) + cpuMs * SHARE - now;
    const restMs = Math.min(owedMs - BURST_MS * SHARE, MAX_REST_MS);
    this.#evenAt.set(key, now + BURST_MS * SHARE + restMs);
    if (restMs <= 0) return;
    this.#resting.add(key);
    await pause(restMs, this.#kube.signal);
    this.#resting.delete(key);
    this.#dispatch();
  }

  async #retry(key: string): Promise<void> {
    if (this.#retrying.has(key)) return;
    const failures = this.#failures.get(key) ?? 0;
    this.#failures.set(key, failures + 1);
    this.#retrying.add(key);
    await pause(backoffMs(failures), this.#kube.signal);
    this.#retrying.delete(key);
    this.add(key);
  }
}

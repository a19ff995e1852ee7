import type { Kube } from "./kube.ts";
import { backoffMs, pause, reasonOf } from "./retry.ts";

const WORKERS = 8;

/**
 * Runs `work` for each key that is added, once `start` has resolved. A key never runs twice at once, adds that pile up
 * run once, and a key that fails is retried on its own, with backoff.
 */
export class WorkQueue {
  readonly #kube: Kube;
  readonly #name: string;
  readonly #work: (key: string) => Promise<void>;
  readonly #waiting = new Set<string>();
  readonly #running = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #retrying = new Set<string>();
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

  #dispatch(): void {
    if (!this.#started || this.#kube.signal.aborted) return;
    for (const key of this.#waiting) {
      if (this.#running.size >= WORKERS) return;
      if (!this.#running.has(key)) void this.#run(key);
    }
  }

  async #run(key: string): Promise<void> {
    this.#waiting.delete(key);
    this.#running.add(key);
    try {
      await this.#work(key);
      this.#failures.delete(key);
    } catch (error) {
      this.#kube.log.warn({ event: "reconcile_failed", controller: this.#name, key, reason: reasonOf(error) });
      void this.#retry(key);
    }
    this.#running.delete(key);
    queueMicrotask(() => this.#dispatch());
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

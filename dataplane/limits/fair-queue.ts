type Start = () => void;

/**
 * Runs a few jobs at a time. Namespaces take turns, and so do the sandboxes within one. A namespace runs one job at a
 * time, so that its slowest leaves the other slots to other tenants.
 */
export class FairQueue {
  readonly #slots: number;
  /** Both maps are in the order of whose turn it is. */
  readonly #waiting = new Map<string, Map<string, Start[]>>();
  readonly #running = new Set<string>();

  constructor(slots: number) {
    this.#slots = slots;
  }

  async run<T>(namespace: string, sandboxUid: string, job: () => Promise<T>): Promise<T> {
    await new Promise<void>((start) => {
      const sandboxes = this.#waiting.get(namespace) ?? new Map<string, Start[]>();
      const jobs = sandboxes.get(sandboxUid) ?? [];
      jobs.push(start);
      this.#waiting.set(namespace, sandboxes.set(sandboxUid, jobs));
      this.#advance();
    });
    try {
      return await job();
    } finally {
      this.#running.delete(namespace);
      const sandboxes = this.#waiting.get(namespace);
      if (sandboxes) toBack(sandboxes, sandboxUid);
      toBack(this.#waiting, namespace);
      this.#advance();
    }
  }

  #advance(): void {
    for (const [namespace, sandboxes] of this.#waiting) {
      if (this.#running.size >= this.#slots) return;
      const [next] = sandboxes;
      if (!next || this.#running.has(namespace)) continue;
      const [sandboxUid, jobs] = next;
      this.#running.add(namespace);
      jobs.shift()?.();
      if (jobs.length === 0) sandboxes.delete(sandboxUid);
      if (sandboxes.size === 0) this.#waiting.delete(namespace);
    }
  }
}

function toBack<T>(turns: Map<string, T>, key: string): void {
  const value = turns.get(key);
  if (value !== undefined && turns.delete(key)) turns.set(key, value);
}

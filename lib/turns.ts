/** Runs a few pieces of work at a time. Namespaces take turns, so none waits behind another's flood. */
export class Turns {
  /** A namespace moves to the end when it gets a turn. */
  readonly #lines = new Map<string, { running: number; waiting: Set<() => void> }>();
  readonly #atOnce: number;
  readonly #perNamespace: number;
  #running = 0;

  constructor(atOnce: number, perNamespace: number) {
    this.#atOnce = atOnce;
    this.#perNamespace = perNamespace;
  }

  /** Rejects if the signal aborts before the turn has come. */
  async take<T>(namespace: string, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    signal?.throwIfAborted();
    const line = this.#lines.get(namespace) ?? { running: 0, waiting: new Set() };
    this.#lines.set(namespace, line);
    const tidy = (): unknown => line.running + line.waiting.size === 0 && this.#lines.delete(namespace);
    await new Promise<void>((resolve, reject) => {
      const leave = (): void => {
        line.waiting.delete(begin);
        tidy();
        reject(signal?.reason);
      };
      const begin = (): void => {
        signal?.removeEventListener("abort", leave);
        resolve();
      };
      signal?.addEventListener("abort", leave);
      line.waiting.add(begin);
      this.#next();
    });
    try {
      return await work();
    } finally {
      this.#running--;
      line.running--;
      tidy();
      this.#next();
    }
  }

  #next(): void {
    if (this.#running >= this.#atOnce) return;
    for (const [namespace, line] of this.#lines) {
      const [begin] = line.waiting;
      if (!begin || line.running >= this.#perNamespace) continue;
      line.waiting.delete(begin);
      line.running++;
      this.#running++;
      this.#lines.delete(namespace);
      this.#lines.set(namespace, line);
      begin();
      return;
    }
  }
}

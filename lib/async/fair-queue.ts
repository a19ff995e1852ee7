/** One namespace's work. */
interface Line {
  running: number;
  /** By member, in the order of whose turn it is. */
  waiting: Map<string, Set<() => void>>;
}

/**
 * Runs a few pieces of work at a time. Namespaces take turns, so none waits behind another's flood, and so do the
 * members of one, such as its sandboxes or callers.
 */
export class FairQueue {
  /** In the order of whose turn it is. */
  readonly #lines = new Map<string, Line>();
  readonly #atOnce: number;
  readonly #perNamespace: number;
  readonly #beforeWait: ((ahead: number) => void) | undefined;
  #running = 0;

  /** `beforeWait` is told how many of a member's are waiting already, and throws to refuse one more. */
  constructor(atOnce: number, perNamespace: number, beforeWait?: (ahead: number) => void) {
    this.#atOnce = atOnce;
    this.#perNamespace = perNamespace;
    this.#beforeWait = beforeWait;
  }

  /** Rejects if the signal aborts before the turn has come. */
  async take<T>(namespace: string, signal: AbortSignal | undefined, work: () => Promise<T>, member = ""): Promise<T> {
    const leave = await this.enter(namespace, member, signal);
    try {
      return await work();
    } finally {
      leave();
    }
  }

  /** Resolves to the function that ends the turn. Whoever aborts while waiting gives up their place. */
  enter(namespace: string, member = "", signal?: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const line: Line = this.#lines.get(namespace) ?? { running: 0, waiting: new Map() };
      const queue = line.waiting.get(member) ?? new Set();
      const free = this.#running < this.#atOnce && line.running < this.#perNamespace;
      if (!free) this.#beforeWait?.(queue.size);
      const tidy = (): unknown => line.running + line.waiting.size === 0 && this.#lines.delete(namespace);
      const stopWaiting = (): void => {
        signal?.removeEventListener("abort", giveUp);
        if (queue.delete(begin) && queue.size === 0) line.waiting.delete(member);
      };
      const giveUp = (): void => {
        stopWaiting();
        tidy();
        reject(signal?.reason);
      };
      const count = (change: number): void => {
        line.running += change;
        this.#running += change;
        toBack(line.waiting, member);
        toBack(this.#lines, namespace);
      };
      const begin = (): void => {
        stopWaiting();
        count(1);
        resolve(() => {
          count(-1);
          tidy();
          this.#next();
        });
      };
      this.#lines.set(namespace, line);
      if (free) return begin();
      line.waiting.set(member, queue.add(begin));
      signal?.addEventListener("abort", giveUp);
    });
  }

  /** One turn has ended, so one at most can begin. */
  #next(): void {
    for (const { running, waiting } of this.#lines.values()) {
      const [[begin] = []] = waiting.values();
      if (!begin || running >= this.#perNamespace) continue;
      begin();
      return;
    }
  }
}

function toBack<T>(order: Map<string, T>, key: string): void {
  const value = order.get(key);
  if (value !== undefined && order.delete(key)) order.set(key, value);
}

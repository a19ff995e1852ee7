import { EventEmitter, once } from "node:events";
import { LinkedList } from "../../lib/linked-list.ts";
import type { Log } from "../../lib/log.ts";
import { refusalFor } from "../exchange/failure.ts";
import type { Refusal } from "../exchange/refusal.ts";

/** Something open. `review` says why it may not go on, if it may not. */
export interface Watch {
  namespace?: string;
  review(): Refusal | undefined;
  end(refusal: Refusal): void;
}

/** Everything that is open now. It emits `draining` when the process begins to stop. */
export class Traffic extends EventEmitter<{ draining: []; quiet: [] }> {
  readonly #watches = new Map<string, LinkedList<Watch>>();
  readonly #log: Log;
  #inFlight = 0;
  #draining = false;

  constructor(log: Log) {
    super();
    this.#log = log;
    // Every HTTP/2 session listens for the drain.
    this.setMaxListeners(0);
  }

  get draining(): boolean {
    return this.#draining;
  }

  /** Reviews it after each change that could concern it. Returns the function that ends the watch. */
  watch(sandboxUid: string, watch: Watch): () => void {
    const watches = this.#watches.get(sandboxUid) ?? new LinkedList();
    if (watches.isEmpty) this.#watches.set(sandboxUid, watches);
    const remove = watches.add(watch);
    return () => {
      if (remove() && watches.isEmpty) this.#watches.delete(sandboxUid);
    };
  }

  isOpen(sandboxUid: string): boolean {
    return this.#watches.has(sandboxUid);
  }

  reviewSandbox(sandboxUid: string, namespace?: string): void {
    for (const watch of this.#watches.get(sandboxUid) ?? []) {
      try {
        const refusal = (namespace ?? watch.namespace) === watch.namespace && watch.review();
        if (refusal) watch.end(refusal);
      } catch (error) {
        watch.end(refusalFor(this.#log, error));
      }
    }
  }

  /** Reviews one namespace, or all of them. */
  review(namespace?: string): void {
    for (const sandboxUid of this.#watches.keys()) this.reviewSandbox(sandboxUid, namespace);
  }

  /** Counts a request or a spliced tunnel as in flight until `leave`. */
  enter(): void {
    this.#inFlight++;
  }

  leave(): void {
    if (--this.#inFlight === 0) this.emit("quiet");
  }

  beginDrain(): void {
    this.#draining = true;
    this.emit("draining");
  }

  /** Resolves when nothing is in flight, or after `waitMs`. */
  async quiet(waitMs: number): Promise<void> {
    if (this.#inFlight > 0) await once(this, "quiet", { signal: AbortSignal.timeout(waitMs) }).catch(() => {});
  }
}

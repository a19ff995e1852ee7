import { EventEmitter, once } from "node:events";

interface Watch {
  namespace?: string;
  review(): void;
}

/** Everything that is open now. It emits `draining` when the process begins to stop. */
export class Traffic extends EventEmitter<{ draining: []; quiet: [] }> {
  readonly #watches = new Map<string, Set<Watch>>();
  #inFlight = 0;
  #draining = false;

  constructor() {
    super();
    // Every HTTP/2 session listens for the drain.
    this.setMaxListeners(0);
  }

  get draining(): boolean {
    return this.#draining;
  }

  /** Calls `review` after each change that could concern something open. Returns the function that ends the watch. */
  watch(sandboxUid: string, namespace: string | undefined, review: () => void): () => void {
    const watch = { namespace, review };
    const watches = this.#watches.get(sandboxUid) ?? new Set();
    this.#watches.set(sandboxUid, watches.add(watch));
    return () => {
      if (watches.delete(watch) && watches.size === 0) this.#watches.delete(sandboxUid);
    };
  }

  reviewSandbox(sandboxUid: string, namespace?: string): void {
    for (const watch of this.#watches.get(sandboxUid) ?? []) {
      if ((namespace ?? watch.namespace) === watch.namespace) watch.review();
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

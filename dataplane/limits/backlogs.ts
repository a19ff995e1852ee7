import type { Quota } from "./quota.ts";

const SWEEP_MS = 200;

/**
 * A stream that is flowing holds this little, which the limits on connections and requests pay for.
 * @limit memory :: What waits in a stream or socket because one side does not read :: {FLOWING_BYTES} :: It counts as
 * `buffered_bytes`. A stream that grows and does not fit is cut
 */
const FLOWING_BYTES = 16 * 1024;

export interface Backlog {
  sandboxUid: string;
  bytes(): number;
  cut(error: Error): void;
}

/**
 * Charges the bytes that wait in streams and sockets for a side that does not read. Backpressure bounds each, but an
 * HTTP/2 window is large, and a sandbox can have many. They are measured now and then, so that a chunk costs nothing.
 */
export class Backlogs {
  readonly #quota: Quota;
  readonly #charged = new Map<Backlog, number>();
  #timer?: NodeJS.Timeout;

  constructor(quota: Quota) {
    this.#quota = quota;
  }

  /** Returns the function that ends the watch. */
  watch(backlog: Backlog): () => void {
    this.#charged.set(backlog, 0);
    this.#timer ??= setInterval(() => this.#sweep(), SWEEP_MS).unref();
    return () => this.#forget(backlog);
  }

  #forget(backlog: Backlog): void {
    const charged = this.#charged.get(backlog);
    if (charged) this.#quota.refund(backlog.sandboxUid, charged);
    this.#charged.delete(backlog);
  }

  #sweep(): void {
    if (this.#charged.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
    this.#charged.forEach((charged, backlog) => {
      const bytes = Math.max(backlog.bytes() - FLOWING_BYTES, 0);
      if (bytes === charged) return;
      if (bytes < charged) this.#quota.refund(backlog.sandboxUid, charged - bytes);
      const refusal = bytes > charged && this.#quota.charge(backlog.sandboxUid, bytes - charged);
      if (refusal) {
        this.#forget(backlog);
        // Not RefusalError, whose 429 would say that nothing was sent.
        backlog.cut(Object.assign(new Error("the sandbox has too many bytes waiting"), { code: "buffered_bytes" }));
      } else this.#charged.set(backlog, bytes);
    });
  }
}

import { LinkedList } from "../../lib/linked-list.ts";
import type { Quota } from "./quota.ts";

const SWEEP_MS = 200;

/**
 * A stream that is flowing holds this little, which the limits on connections and requests pay for.
 * @limit memory :: What waits in a stream or socket because one side does not read :: {FLOWING_BYTES} :: It counts as
 * `buffered_bytes`. A stream that grows and does not fit is cut
 */
export const FLOWING_BYTES = 16 * 1024;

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
  readonly #watched = new LinkedList<{ backlog: Backlog; charged: number; forget(): void }>();
  #timer?: NodeJS.Timeout;

  constructor(quota: Quota) {
    this.#quota = quota;
  }

  /** Returns the function that ends the watch. */
  watch(backlog: Backlog): () => void {
    const forget = (): void => {
      if (remove() && watched.charged > 0) this.#quota.refund(backlog.sandboxUid, watched.charged);
    };
    const watched = { backlog, charged: 0, forget };
    const remove = this.#watched.add(watched);
    this.#timer ??= setInterval(() => this.#sweep(), SWEEP_MS).unref();
    return forget;
  }

  #sweep(): void {
    if (this.#watched.isEmpty) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
    this.#watched.forEach((watched) => {
      const { backlog, charged } = watched;
      const bytes = Math.max(backlog.bytes() - FLOWING_BYTES, 0);
      if (bytes === charged) return;
      if (bytes < charged) this.#quota.refund(backlog.sandboxUid, charged - bytes);
      const refusal = bytes > charged && this.#quota.charge(backlog.sandboxUid, bytes - charged);
      if (refusal) {
        watched.forget();
        // Not RefusalError, whose 429 would say that nothing was sent.
        backlog.cut(Object.assign(new Error("the sandbox has too many bytes waiting"), { code: "buffered_bytes" }));
      } else watched.charged = bytes;
    });
  }
}

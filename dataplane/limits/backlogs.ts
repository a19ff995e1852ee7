import { setImmediate } from "node:timers/promises";
import { LinkedList } from "../../lib/linked-list.ts";
import type { Quota } from "./quota.ts";

const SWEEP_MS = 200;
/** How many are measured in one turn of the event loop. Those of 10,000 tunnels at once would hold every request up. */
const SLICE = 1000;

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

interface Watched {
  backlog: Backlog;
  charged: number;
  forget(): void;
}

/**
 * Charges the bytes that wait in streams and sockets for a side that does not read. Backpressure bounds each, but an
 * HTTP/2 window is large, and a sandbox can have many. They are measured now and then, so that a chunk costs nothing.
 */
export class Backlogs {
  readonly #quota: Quota;
  readonly #watched = new LinkedList<Watched>();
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
    this.#timer ??= setInterval(() => void this.#sweep(), SWEEP_MS).unref();
    return forget;
  }

  async #sweep(): Promise<void> {
    if (this.#watched.isEmpty) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
    let measured = 0;
    for (const watched of this.#watched) {
      this.#measure(watched);
      if (++measured % SLICE === 0) await setImmediate();
    }
  }

  #measure(watched: Watched): void {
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
  }
}

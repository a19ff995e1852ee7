import type { Refusal } from "./refusal.ts";

/** Whether an exchange has ended before it was complete. Making an AbortSignal for each request costs too much. */
export class Cancellation {
  happened = false;
  /** Set if the gate has ended it. Otherwise its client has left. */
  reason?: Refusal;
  #listeners: (() => void)[] = [];
  #signal?: AbortSignal;

  /** Its reason is the code of the refusal, if there is one. */
  get signal(): AbortSignal {
    if (!this.#signal) {
      const controller = new AbortController();
      this.#signal = controller.signal;
      this.listen(() => controller.abort(this.reason?.code));
    }
    return this.#signal;
  }

  /** The listener is called at once if it has happened already. */
  listen(listener: () => void): void {
    if (this.happened) listener();
    else this.#listeners.push(listener);
  }

  announce(reason?: Refusal): void {
    if (!this.happened) this.reason = reason;
    this.happened = true;
    for (const listener of this.#listeners.splice(0)) listener();
  }
}

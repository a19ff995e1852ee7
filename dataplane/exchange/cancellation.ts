/** Whether a client has left before its exchange was complete. Making an AbortSignal for each request costs too much. */
export class Cancellation {
  happened = false;
  #listeners: (() => void)[] = [];
  #signal?: AbortSignal;

  get signal(): AbortSignal {
    if (!this.#signal) {
      const controller = new AbortController();
      this.#signal = controller.signal;
      this.listen(() => controller.abort());
    }
    return this.#signal;
  }

  /** The listener is called at once if the client has left already. */
  listen(listener: () => void): void {
    if (this.happened) listener();
    else this.#listeners.push(listener);
  }

  announce(): void {
    this.happened = true;
    for (const listener of this.#listeners.splice(0)) listener();
  }
}

// Usage comes last in an answer. So under a budget, a call goes on when its client hangs up.
import { PassThrough, type Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { chain } from "../body/streams.ts";
import { Cancellation } from "../exchange/cancellation.ts";
import type { Exchange } from "../exchange/exchange.ts";
import type { Ending, Response } from "../exchange/message.ts";

/** As long as the vendors' clients wait for an answer. */
const PATIENCE_MS = 10 * 60_000;

export class ReadingOn {
  /** For the origin's side. It happens when the gate ends the call, or long after the client has left. */
  readonly cancellation = new Cancellation();
  /** Whether the answer has been read to its end. */
  whole = false;
  readonly #exchange: Exchange;
  #timer?: NodeJS.Timeout;
  #over = false;

  constructor(exchange: Exchange) {
    this.#exchange = exchange;
    exchange.cancellation.listen(() => {
      const { reason } = exchange.cancellation;
      if (reason || this.#over) this.cancellation.announce(reason);
      else this.#timer = setTimeout(() => this.cancellation.announce(), PATIENCE_MS).unref();
    });
  }

  async respond(response: Response): Promise<Ending> {
    const { body } = response;
    if (!body || Buffer.isBuffer(body.content)) {
      this.whole = true;
      return this.#exchange.respond(response);
    }
    const source: Readable = body.content;
    const content = chain(source, new PassThrough());
    const ending = await this.#exchange.respond({ ...response, body: { ...body, content } });
    this.whole = await finished(source.unpipe(content).resume(), { writable: false }).then(
      () => true,
      () => false,
    );
    return ending;
  }

  close(): void {
    this.#over = true;
    clearTimeout(this.#timer);
    if (this.#exchange.cancellation.happened && !this.whole) this.cancellation.announce();
  }
}

import { EventEmitter, once } from "node:events";
import { createInterface, type Interface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { ReadStream } from "node:tty";

const FLUSH_MS = 50;

/** Lines of input. From a terminal, only what is typed after `listen` counts; a pipe's lines are taken in order. */
export class Keyboard {
  readonly #input: NodeJS.ReadableStream;
  readonly #arrivals = new EventEmitter();
  #lines: string[] = [];
  #ended = false;
  #reader?: Interface;
  #release?: () => void;

  constructor(input: NodeJS.ReadableStream) {
    this.#input = input;
  }

  async listen(): Promise<void> {
    if (this.#reader || this.#ended) return;
    const stream = this.#input;
    const terminal = stream instanceof ReadStream;
    if (terminal) await discardTypedAhead(stream);

    const reader = createInterface({ input: stream, terminal: false });
    const end = (): void => {
      this.#ended = true;
      this.#arrivals.emit("arrival");
    };
    reader.on("close", end).on("error", end);
    reader.on("line", (line) => {
      this.#lines.push(line);
      reader.pause();
      this.#arrivals.emit("arrival");
    });
    this.#reader = reader;
    if (!terminal) return;
    this.#release = () => {
      reader.off("close", end).close();
      this.#lines = [];
      this.#reader = this.#release = undefined;
    };
  }

  /** Undefined once the input has ended. Rejects when the signal aborts. */
  async line(signal: AbortSignal): Promise<string | undefined> {
    signal.throwIfAborted();
    while (this.#lines.length === 0 && !this.#ended) {
      this.#reader?.resume();
      await once(this.#arrivals, "arrival", { signal });
    }
    return this.#lines.shift();
  }

  /** Lets go of a terminal until the next `listen`. */
  release(): void {
    this.#release?.();
  }

  close(): void {
    this.release();
    this.#reader?.close();
  }
}

/** Raw mode makes the terminal hand over an unfinished line too. */
async function discardTypedAhead(terminal: ReadStream): Promise<void> {
  const discard = (): void => {};
  terminal.setRawMode(true).on("data", discard).resume();
  await delay(FLUSH_MS);
  terminal.off("data", discard).setRawMode(false);
}

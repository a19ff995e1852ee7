import { Transform, type TransformCallback } from "node:stream";
import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import type { Allowance } from "../gate/allowance.ts";

/** The longest message from a server that the gate reads whole, after decompression. */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

export interface EventEditor {
  /** Gives the data to pass on, or nothing to drop the event. Throwing cuts the stream. */
  edit(event: EventSourceMessage): string | undefined;
  /** No more events will be read: the stream has ended, or one is too long. Throwing cuts the stream. */
  end(whole: boolean): void;
}

/** Passes server-sent events on one at a time, so that they can be changed and the gate's own put between them. */
export class EventRelay extends Transform {
  readonly #decoder = new TextDecoder();
  readonly #parser: EventSourceParser;
  readonly #editor: EventEditor;
  readonly #allowance: Allowance;
  readonly #sandboxUid: string;
  #unparsed = 0;
  #charged = 0;
  #overlong = false;
  #ended = false;

  constructor(editor: EventEditor, allowance: Allowance, sandboxUid: string) {
    super();
    this.#editor = editor;
    this.#allowance = allowance;
    this.#sandboxUid = sandboxUid;
    this.once("close", () => allowance.giveBack(sandboxUid, this.#charged));
    this.#parser = createParser({
      maxBufferSize: MAX_MESSAGE_BYTES,
      onEvent: (event) => {
        this.#unparsed = 0;
        const data = editor.edit(event);
        if (data !== undefined) this.send({ ...event, data });
      },
      // Comments are how servers keep an idle stream open.
      onComment: (comment) => this.push(`: ${comment}\n\n`),
      onRetry: (ms) => this.push(`retry: ${ms}\n`),
      onError: ({ type }) => {
        this.#overlong ||= type === "max-buffer-size-exceeded";
      },
    });
  }

  /** The type is always written, because one SDK drops an event that has none. */
  send({ event = "message", id, data }: EventSourceMessage): void {
    if (this.#ended || this.destroyed) return;
    this.push(
      `event: ${event}\n${id === undefined ? "" : `id: ${id}\n`}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`,
    );
    this.#charge();
  }

  override _transform(chunk: Buffer, _: BufferEncoding, done: TransformCallback): void {
    this.#attempt(done, () => {
      if (this.#overlong) return;
      this.#unparsed += chunk.length;
      this.#parser.feed(this.#decoder.decode(chunk, { stream: true }));
      if (this.#overlong) this.#editor.end(false);
      this.#charge();
    });
  }

  override _flush(done: TransformCallback): void {
    this.#attempt(done, () => {
      this.#editor.end(true);
      this.#ended = true;
    });
  }

  #attempt(done: TransformCallback, work: () => void): void {
    let failure: Error | undefined;
    try {
      work();
    } catch (error) {
      failure = error as Error;
    }
    done(failure);
  }

  /** What waits here, for the rest of its event or for a client that does not read, counts against the sandbox. */
  #charge(): void {
    if (this.destroyed) return;
    const change = Math.min(this.#unparsed, MAX_MESSAGE_BYTES) + this.readableLength - this.#charged;
    if (change <= 0) this.#allowance.giveBack(this.#sandboxUid, -change);
    else if (!this.#allowance.take(this.#sandboxUid, change)) {
      this.destroy(new Error("the sandbox holds too much of the gate's memory"));
      return;
    }
    this.#charged += change;
  }
}

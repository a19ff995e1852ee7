import { Transform, type TransformCallback } from "node:stream";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { Reservation } from "../../limits/reservation.ts";

/**
 * The longest message from a server that the gate reads whole, after decompression.
 * @limit requests :: A list of MCP tools, or an event of a GET stream :: {MAX_MESSAGE_BYTES} :: It is withheld
 */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

type Found = EventSourceMessage | string;

/** `read` gives what a chunk completes: events, and text to pass on as it is. It stops at an event that is too long. */
export function eventReader(maxBufferSize: number): { overlong: boolean; read(chunk: Buffer): Found[] } {
  const decoder = new TextDecoder();
  const found: Found[] = [];
  const parser = createParser({
    maxBufferSize,
    onEvent: (event) => found.push(event),
    // Comments are how servers keep an idle stream open.
    onComment: (comment) => found.push(`: ${comment}\n\n`),
    onRetry: (ms) => found.push(`retry: ${ms}\n`),
    onError: ({ type }) => {
      reader.overlong ||= type === "max-buffer-size-exceeded";
    },
  });
  function read(chunk: Buffer): Found[] {
    if (!reader.overlong) parser.feed(decoder.decode(chunk, { stream: true }));
    return found.splice(0);
  }
  const reader = { overlong: false, read };
  return reader;
}

export interface EventEditor {
  /** Gives the data to pass on, or nothing to drop the event. Throwing cuts the stream. */
  edit(event: EventSourceMessage): Promise<string | undefined>;
  /** No more events will be read: the stream has ended, or one is too long. Throwing cuts the stream. */
  end(whole: boolean): void;
}

/** Passes server-sent events on one at a time, so that they can be changed and the gate's own put between them. */
export class EventRelay extends Transform {
  readonly #events = eventReader(MAX_MESSAGE_BYTES);
  readonly #editor: EventEditor;
  readonly #reservation: Reservation;
  #unparsed = 0;
  #charged = 0;
  #ended = false;

  constructor(editor: EventEditor, reservation: Reservation) {
    super();
    this.#editor = editor;
    this.#reservation = reservation;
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
    this.#take(chunk).then(() => done(), done);
  }

  override _flush(done: TransformCallback): void {
    try {
      this.#editor.end(true);
      this.#ended = true;
    } catch (error) {
      done(error as Error);
      return;
    }
    done();
  }

  async #take(chunk: Buffer): Promise<void> {
    if (this.#events.overlong) return;
    this.#unparsed += chunk.length;
    for (const found of this.#events.read(chunk)) {
      // The client may leave during an edit, and the next could open a mailbox that nothing would close.
      if (this.destroyed) return;
      if (typeof found === "string") this.push(found);
      else {
        const data = await this.#editor.edit(found);
        this.#unparsed = 0;
        if (data !== undefined) this.send({ ...found, data });
      }
    }
    if (this.#events.overlong) this.#editor.end(false);
    this.#charge();
  }

  /** What waits here, for the rest of its event or for a client that does not read, counts against the sandbox. */
  #charge(): void {
    if (this.destroyed) return;
    const change = Math.min(this.#unparsed, MAX_MESSAGE_BYTES) + this.readableLength - this.#charged;
    if (change <= 0) this.#reservation.refund(-change);
    else if (this.#reservation.charge(change)) {
      this.destroy(new Error("the sandbox holds too much of the gate's memory"));
      return;
    }
    this.#charged += change;
  }
}

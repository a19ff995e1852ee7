// Checks a compressed response on the side, and passes the origin's own bytes once their content has been cleared.
// If a filter changes the content, the gate encodes it instead. That takes a stream of which nothing has gone out, or
// which has gone out up to a flush, so bytes are held back for a while to keep it so. Any other stream is cut.
import { type Codec, CodecStream, type Decoder } from "../../lib/http/codec.ts";
import type { Coding } from "../../lib/http/codings.ts";
import type { Takeover } from "../../lib/http/deflate.ts";
import { UnreadableResponse } from "../exchange/failure.ts";
import { PIECE_BYTES } from "../limits/pieces.ts";
import { type Filter, FilterCheck, NOTHING } from "./filter.ts";
import { HeldBytes } from "./held-bytes.ts";
import { noteRead } from "./spent-buffers.ts";

/**
 * How much of a response is held back so that it can still be changed, and for how long.
 * @limit memory :: A compressed response that is held back while it is searched :: {HOLD_BYTES}, for {HOLD_MS} :: It
 * begins to pass, and a later secret [may cut it](relay.md#compressed-responses)
 */
export const HOLD_BYTES = 1024 * 1024;
const HOLD_MS = 1000;
/** How long an event that ends in what could begin an echo waits for the next. */
const DOUBT_MS = 50;

/** Timers write these to the stream, so that they are handled between chunks. */
const HELD_LONG = Buffer.alloc(0);
const DOUBTED_LONG = Buffer.alloc(0);

export interface Inspection {
  coding: Coding;
  newDecoder(): Decoder;
  newFilter(): Filter;
  /** For the bytes as they come. */
  bytesFilter: Filter;
  /** Whether the head states a length, and whether it has a validator or a sum of the bytes. */
  sized: boolean;
  validated: boolean;
  /** Whether an echo is to be expected, so that the gate encodes a stream rather than risk cutting it. */
  expectsEcho: boolean;
}

type Output = AsyncGenerator<Buffer>;

/**
 * Two kinds of stream without a length, checksum or strong ETag are encoded anew although they may be clean: one that
 * pauses where a secret could be beginning, and one that outlasts the hold on a host with a query or body credential.
 */
export class Inspector implements Codec {
  readonly stream = new CodecStream(this);
  /** Resolves once it is known whether the body begins with the origin's bytes. */
  readonly original: Promise<boolean>;
  #decide: (original: boolean) => void = () => {};
  readonly #inspection: Inspection;
  readonly #held = new HeldBytes();
  #decoder: Decoder;
  #content: FilterCheck;
  /** A gzip header has room for a name and a comment, so the bytes as they come are searched too. */
  readonly #bytes: FilterCheck;
  #takeover?: Takeover;
  /** Set once the gate encodes. */
  #encoder?: Codec;
  /** Whether bytes that have been cleared are held back too, so that the gate can still begin to encode. */
  #holding = true;
  /** The filtered content since the flush up to which the stream has gone out. */
  #sinceFlush?: { pieces: Buffer[]; memory: number };
  #holdTimer?: NodeJS.Timeout;
  #doubtTimer?: NodeJS.Timeout;

  constructor(inspection: Inspection) {
    this.#inspection = inspection;
    this.#decoder = inspection.newDecoder();
    this.#content = new FilterCheck(inspection.newFilter());
    this.#bytes = new FilterCheck(inspection.bytesFilter);
    this.#takeover = inspection.sized ? undefined : inspection.coding.takeover?.();
    this.original = new Promise((resolve) => (this.#decide = resolve));
  }

  /** What it holds besides its decoder. */
  get memory(): number {
    return this.#held.memory + (this.#sinceFlush?.memory ?? 0) + this.stream.readableLength;
  }

  async *push(chunk?: Buffer): Output {
    if (chunk === HELD_LONG) return yield* this.#holdTimer ? this.#stopHolding() : [];
    if (chunk === DOUBTED_LONG) return yield* this.#doubtTimer ? this.#beginEncoding() : [];
    this.#stopDoubting();
    if (chunk && !this.#encoder) {
      this.#held.add(chunk);
      this.#bytes.pass(chunk);
      this.#takeover?.noteBytes(chunk);
    }
    yield* this.#decode(chunk);
    if (this.#encoder) return yield* chunk ? [] : this.#encoder.push();
    this.#held.note(this.#decoder.settled, this.#content.seen, this.#content.cleared);
    yield* chunk ? this.#proceed() : this.#release(this.#held.received);
  }

  close(): void {
    this.#stopTimers();
    this.#decoder.close();
    this.#encoder?.close();
    this.#decide(true);
  }

  async *#decode(chunk?: Buffer): Output {
    const decoder = this.#decoder;
    for await (const piece of decoder.push(chunk)) {
      noteRead(piece);
      yield* this.#take(this.#content.pass(piece));
      if (this.#decoder !== decoder) return yield* chunk ? [] : this.#decode();
    }
    // Bytes after the end of the compressed data could hold anything.
    const trailing = !chunk && !this.#encoder && !this.#held.isPadding(decoder.settled);
    yield* this.#take(chunk ? NOTHING : this.#content.pass(), trailing);
    if (this.#decoder !== decoder && !chunk) yield* this.#decode();
  }

  async *#take(content: Buffer, unfit = false): Output {
    this.#takeover?.noteContent(content);
    if (this.#encoder) return yield* content.length > 0 ? this.#encoder.push(content) : [];
    const kept = this.#sinceFlush;
    if (kept) kept.memory += content.length + PIECE_BYTES;
    kept?.pieces.push(content);
    if (unfit || this.#content.changed || this.#bytes.changed) yield* this.#beginEncoding();
    else if (kept && kept.memory > HOLD_BYTES) yield* this.#stopHolding();
  }

  /** Lets out what may go now that a chunk has been checked. */
  async *#proceed(): Output {
    const flushed = this.#takeover?.flushed;
    if (flushed && this.#held.allCleared) {
      yield* this.#release();
      this.#holding = true;
      this.#sinceFlush = { pieces: [], memory: 0 };
    } else if (!this.#holding) yield* this.#release();
    else if (this.#held.memory > HOLD_BYTES) yield* this.#stopHolding();
    else {
      this.#holdTimer ??= this.#after(HOLD_MS, HELD_LONG);
      if (flushed && !this.#inspection.validated) this.#doubtTimer = this.#after(DOUBT_MS, DOUBTED_LONG);
    }
    if (this.#held.memory > HOLD_BYTES) throw new UnreadableResponse("too much of it decodes to nothing");
  }

  async *#stopHolding(): Output {
    const { expectsEcho, sized, validated } = this.#inspection;
    if (expectsEcho && !sized && !validated) return yield* this.#beginEncoding();
    this.#holding = false;
    this.#sinceFlush = undefined;
    yield* this.#release();
  }

  #release(end?: number): Buffer[] {
    this.#stopTimers();
    this.#decide(true);
    return this.#held.release(end);
  }

  /** From the start, with a new decoder, if nothing has gone out. Otherwise from the last flush. */
  async *#beginEncoding(): Output {
    if (!this.#holding) throw new UnreadableResponse("it holds a credential in a part that can no longer be changed");
    this.#stopTimers();
    this.#decide(false);
    const chunks = this.#held.release(this.#held.received);
    const pieces = this.#sinceFlush?.pieces;
    this.#sinceFlush = undefined;
    if (pieces && this.#takeover) {
      this.#encoder = this.#takeover.encoder();
      return yield* this.#encoder.push(Buffer.concat(pieces));
    }
    const { coding, newDecoder, newFilter } = this.#inspection;
    this.#decoder.close();
    this.#decoder = newDecoder();
    this.#content = new FilterCheck(newFilter());
    this.#takeover = undefined;
    this.#encoder = coding.encoder();
    for (const chunk of chunks) yield* this.#decode(chunk);
  }

  #after(milliseconds: number, signal: Buffer): NodeJS.Timeout {
    return setTimeout(() => this.stream.writable && this.stream.write(signal), milliseconds);
  }

  #stopDoubting(): void {
    clearTimeout(this.#doubtTimer);
    this.#doubtTimer = undefined;
  }

  #stopTimers(): void {
    this.#stopDoubting();
    clearTimeout(this.#holdTimer);
    this.#holdTimer = undefined;
  }
}

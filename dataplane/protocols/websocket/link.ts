import { Duplex, type Writable } from "node:stream";
import type { RefusalCode } from "../../../lib/refusals/codes.ts";
import { slicesOf } from "../../body/streams.ts";
import { corked } from "../../exchange/end-of-turn.ts";
import type { Refusal } from "../../exchange/refusal.ts";
import { closeFrame, formatFrames, type Message } from "./frames.ts";

/** How long a client may go on sending after the end. Cutting it off at once could cost it the last frames. */
const LINGER_MS = 2000;

/** RFC 6455, section 7.4.1. Any other refusal is 1008, a violation of policy. */
const CLOSE_CODES: Partial<Record<RefusalCode, number>> = { body_too_large: 1009, internal_error: 1011 };
const closeCodeOf = ({ code, detail }: Refusal): number =>
  detail === "bad_frame" ? 1002 : (CLOSE_CODES[code] ?? 1008);

/** Resolves once the bytes have left, or to false if they never will. */
export function written(sink: Writable, bytes: Buffer): Promise<boolean> {
  return new Promise((resolve) =>
    sink.writable ? corked(sink).write(bytes, (error) => resolve(!error)) : resolve(false),
  );
}

/** What a client is joined to in the place of its origin, where the gate reads a WebSocket. It emits `over` at its end. */
export class Link extends Duplex {
  /** Takes what the client sends. The next chunk waits for it. */
  onChunk: (chunk: Buffer) => Promise<unknown>;
  /** Whether nothing more goes to the client. */
  over = false;
  readonly #origin: Duplex;
  #waiting: (() => void)[] = [];

  constructor(origin: Duplex) {
    super();
    this.#origin = origin.on("error", (error) => this.destroy(error));
    this.onChunk = (chunk) => written(origin, chunk);
    this.on("error", () => {}).once("end", () => {
      const timer = setTimeout(() => this.destroy(), LINGER_MS).unref();
      this.once("close", () => clearTimeout(timer));
    });
  }

  /** Resolves once the client has nearly read them, so that their sender holds their charge until then. */
  toClient(messages: Message[]): Promise<void> | undefined {
    if (this.over) return undefined;
    let room = true;
    for (const slice of slicesOf(formatFrames(messages, false))) room = this.push(slice);
    return room ? undefined : new Promise((resolve) => this.#waiting.push(resolve));
  }

  toOrigin(messages: Message[]): Promise<boolean> {
    return written(this.#origin, formatFrames(messages, true));
  }

  /** Ends both directions. With a refusal, the client is told why. */
  finish(refusal?: Refusal): void {
    if (this.over) return;
    if (refusal) void this.toClient([closeFrame(closeCodeOf(refusal), `${refusal.code}: ${refusal.message}`)]);
    this.#end();
    this.push(null);
    this.#origin.end();
  }

  override _read(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  override _write(chunk: Buffer, _: BufferEncoding, done: (error?: Error) => void): void {
    if (this.over) done();
    else this.onChunk(chunk).then(() => done(), done);
  }

  override _final(done: () => void): void {
    this.#origin.end();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#end();
    this.#origin.destroy();
    this._read();
    done(error);
  }

  #end(): void {
    if (this.over) return;
    this.over = true;
    this.emit("over");
  }
}

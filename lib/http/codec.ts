// A decoder or an encoder that is driven a chunk at a time, so that its caller knows what each chunk gives.
import { Transform } from "node:stream";
import type { Zlib } from "node:zlib";

export interface Codec {
  /** Gives all that this chunk yields. No chunk is the end of the input, and fails if that was cut short. */
  push(chunk?: Buffer): AsyncIterable<Buffer> | Iterable<Buffer>;
  close(): void;
}

export interface Decoder extends Codec {
  /** How many bytes of the input have had all their content given out. Bytes after the data's end never count. */
  readonly settled: number;
}

/** Drives one of zlib's streams, which `open` makes once it can see `peek` bytes. With a peek, no input gives no output. */
export function zlibCodec(open: (start: Buffer) => Transform & Zlib, peek = 0): Decoder {
  let stream: (Transform & Zlib) | undefined;
  let start: Buffer = Buffer.alloc(0);
  let wake = (): void => {};

  async function* drain(engine: Transform, isDone: () => boolean): AsyncGenerator<Buffer> {
    for (;;) {
      const piece = engine.read();
      if (piece) yield piece;
      else if (engine.errored) throw engine.errored;
      else if (isDone() || engine.readableEnded) return;
      else if (engine.destroyed) throw new Error("the codec was closed");
      else await new Promise<void>((resolve) => (wake = resolve));
    }
  }

  function write(engine: Transform, chunk: Buffer): AsyncGenerator<Buffer> {
    let written = engine.readableEnded;
    if (!written) {
      engine.write(chunk, () => {
        written = true;
        wake();
      });
    }
    return drain(engine, () => written);
  }

  return {
    get settled(): number {
      return stream?.bytesWritten ?? 0;
    },
    async *push(chunk) {
      if (!stream) {
        if (chunk) start = start.length > 0 ? Buffer.concat([start, chunk]) : chunk;
        if (chunk ? start.length < peek : start.length < Math.min(peek, 1)) return;
        stream = open(start);
        for (const event of ["readable", "end", "error", "close"]) stream.on(event, () => wake());
        yield* write(stream, start);
        start = Buffer.alloc(0);
      } else if (chunk) yield* write(stream, chunk);
      if (!chunk) yield* drain(stream.end(), () => false);
    },
    close: () => stream?.destroy(),
  };
}

/** A codec as a stream. However much a chunk yields, it is made only as fast as it is read. */
export class CodecStream extends Transform {
  readonly #codec: Codec;
  #wanted?: () => void;

  constructor(codec: Codec) {
    super();
    this.#codec = codec;
  }

  override _transform(chunk: Buffer | undefined, _: unknown, done: (error?: Error) => void): void {
    this.#run(chunk).then(() => done(), done);
  }

  override _flush(done: (error?: Error) => void): void {
    this._transform(undefined, undefined, done);
  }

  override _read(size: number): void {
    this.#wanted?.();
    super._read(size);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#codec.close();
    done(error);
  }

  async #run(chunk?: Buffer): Promise<void> {
    for await (const piece of this.#codec.push(chunk)) {
      if (this.destroyed) return;
      if (piece.length > 0 && !this.push(piece)) await new Promise<void>((resolve) => (this.#wanted = resolve));
    }
  }
}

// Deflate (RFC 1951) in its three wrappings: gzip's, zlib's and none.
import * as zlib from "node:zlib";
import { type Codec, type Decoder, zlibCodec } from "./codec.ts";

/** Fast, and flushed after each write, so that a stream of events keeps its pace. */
export const FLUSHED = { level: 1, flush: zlib.constants.Z_SYNC_FLUSH };
/** Each piece of output is a trip to the thread pool. One TLS record of text seldom yields more than this. */
export const DECODING = { chunkSize: 128 * 1024 };

/** A header of RFC 1950. HTTP's "deflate" means that wrapping, and yet some servers and clients leave it out. */
function isZlib([method = 0, flags = 0]: Buffer): boolean {
  return (method & 0x0f) === 8 && method >> 4 <= 7 && (method * 256 + flags) % 31 === 0;
}

/** Such a header also begins a raw stored block, if a length and its complement follow. */
const isBoth = (start: Buffer): boolean =>
  isZlib(start) && start.length >= 5 && (start.readUInt16LE(1) ^ start.readUInt16LE(3)) === 0xffff;

/** With `strict`, it fails on data that two readers could decode differently. */
export function inflater(strict: boolean): Decoder {
  return zlibCodec(
    (start) => {
      if (strict && isBoth(start)) throw new Error("the deflate data can be read in two ways");
      return isZlib(start) ? zlib.createInflate(DECODING) : zlib.createInflateRaw(DECODING);
    },
    strict ? 5 : 2,
  );
}

/** The empty stored block with which an encoder flushes. */
const FLUSH_MARK = Buffer.from([0, 0, 0xff, 0xff]);

/** Lets another encoder take over a stream where its own has flushed. It is told of all the bytes and all the content. */
export class Takeover {
  readonly #gzip: boolean;
  #start = Buffer.alloc(0);
  #end = Buffer.alloc(0);
  #sum: number;
  #length = 0;

  constructor(coding: "gzip" | "deflate") {
    this.#gzip = coding === "gzip";
    this.#sum = this.#gzip ? 0 : 1;
  }

  noteBytes(chunk: Buffer): void {
    if (this.#start.length < 2) this.#start = Buffer.concat([this.#start, chunk.subarray(0, 2)]);
    this.#end = Buffer.concat([this.#end, chunk.subarray(-FLUSH_MARK.length)]).subarray(-FLUSH_MARK.length);
  }

  noteContent(content: Buffer): void {
    if (content.length === 0) return;
    this.#sum = this.#gzip ? zlib.crc32(content, this.#sum) : adler32(content, this.#sum);
    this.#length += content.length;
  }

  /** The mark can be there by chance. Then what follows it does not decode, which gives nothing away. */
  get flushed(): boolean {
    return this.#end.equals(FLUSH_MARK);
  }

  /** Encodes the rest of the content, and ends the stream. */
  encoder(): Codec {
    const blocks = zlibCodec(() => zlib.createDeflateRaw(FLUSHED));
    const trailer = (): Buffer => this.#trailer();
    return {
      async *push(chunk) {
        yield* blocks.push(chunk);
        if (!chunk) yield trailer();
      },
      close: blocks.close,
    };
  }

  #trailer(): Buffer {
    const trailer = Buffer.alloc(this.#gzip ? 8 : isZlib(this.#start) ? 4 : 0);
    if (this.#gzip) trailer.writeUInt32LE(this.#length % 2 ** 32, trailer.writeUInt32LE(this.#sum));
    else if (trailer.length > 0) trailer.writeUInt32BE(this.#sum);
    return trailer;
  }
}

const ADLER_BASE = 65_521;

function adler32(content: Buffer, sum: number): number {
  let [low, high] = [sum & 0xffff, sum >>> 16];
  for (let at = 0; at < content.length; at++) {
    low = (low + (content[at] ?? 0)) % ADLER_BASE;
    high = (high + low) % ADLER_BASE;
  }
  return high * 0x10000 + low;
}

import type { Header } from "../../lib/http/headers.ts";
import { MAX_HEADER_BYTES } from "../exchange/message.ts";
import { type Framing, framingOf, Malformed, parseFields } from "./head.ts";

/** @limit connections :: A chunk's size line :: {MAX_SIZE_LINE bytes} :: 400 `bad_framing` */
const MAX_SIZE_LINE = 4096;
const WORD = "[!#$%&'*+.^_`|~0-9A-Za-z-]+";
const QUOTED = String.raw`"(?:[\t !#-[\]-~\x80-\xff]|\\[\t -~\x80-\xff])*"`;
// Extensions are dropped, since the chunks are framed anew. Parsers disagree about where a broken one ends.
const AFTER_SIZE = new RegExp(String.raw`^[\t ]*(?:;${WORD}(?:=(?:${WORD}|${QUOTED}))?)*\r\n$`);

const MAX_DIGITS = 16;
/** The value of each byte as a hexadecimal digit, or NaN. */
const DIGITS = Array.from({ length: 256 }, (_, byte) => Number.parseInt(String.fromCharCode(byte), 16));

const badChunk = (): Malformed => new Malformed("bad_framing", "a chunk of its body is broken");

/** Takes a body out of its framing. */
export class BodyDecoder {
  trailers: Header[] = [];
  readonly #chunked: boolean;
  #stage: "size" | "data" | "gap" | "trailers" | "done";
  #left: number;

  constructor(framing: Framing) {
    this.#chunked = framing === "chunked";
    this.#stage = this.#chunked ? "size" : "data";
    this.#left = typeof framing === "number" ? framing : Number.POSITIVE_INFINITY;
  }

  get done(): boolean {
    return this.#stage === "done";
  }

  /**
   * Adds the content to `parts`, and returns how many bytes it has used. The rest must be given again. It overwrites the
   * framing between chunks, since a stream of events has hundreds in one read and a Buffer for each would cost more.
   */
  decode(bytes: Buffer, parts: Buffer[]): number {
    let at = 0;
    let start = 0;
    let end = 0;
    while (at < bytes.length && !this.done) {
      if (this.#stage !== "data") {
        const next = this.#readFraming(bytes, at);
        if (next === at) break;
        at = next;
        continue;
      }
      const length = Math.min(this.#left, bytes.length - at);
      if (start === end) start = end = at;
      else bytes.copyWithin(end, at, at + length);
      end += length;
      at += length;
      this.#left -= length;
      if (this.#left === 0) this.#stage = this.#chunked ? "gap" : "done";
    }
    if (end > start) parts.push(end - start === bytes.length ? bytes : bytes.subarray(start, end));
    return at;
  }

  #readFraming(bytes: Buffer, at: number): number {
    if (this.#stage === "size") return this.#readSize(bytes, at);
    if (at + 2 > bytes.length) return at;
    if (bytes[at] === 13 && bytes[at + 1] === 10) {
      this.#stage = this.#stage === "gap" ? "size" : "done";
      return at + 2;
    }
    if (this.#stage === "gap") throw badChunk();
    return this.#readTrailers(bytes, at);
  }

  #readSize(bytes: Buffer, at: number): number {
    let size = 0;
    let after = at;
    for (; after < bytes.length && after - at < MAX_DIGITS; after++) {
      const digit = DIGITS[bytes[after] as number] as number;
      if (Number.isNaN(digit)) break;
      size = size * 16 + digit;
    }
    const bare = bytes[after] === 13 && bytes[after + 1] === 10;
    const end = bare ? after + 2 : bytes.indexOf(10, after) + 1;
    if ((end || bytes.length) - at > MAX_SIZE_LINE) throw badChunk();
    if (end === 0) return at;
    if (after === at || !Number.isSafeInteger(size)) throw badChunk();
    if (!bare && !AFTER_SIZE.test(bytes.toString("latin1", after, end))) throw badChunk();
    this.#left = size;
    this.#stage = size === 0 ? "trailers" : "data";
    return end;
  }

  #readTrailers(bytes: Buffer, at: number): number {
    const end = bytes.indexOf("\r\n\r\n", at, "latin1");
    if ((end < 0 ? bytes.length : end + 4) - at > MAX_HEADER_BYTES) {
      throw new Malformed("headers_too_large", `its trailers are over ${MAX_HEADER_BYTES / 1024} KiB`);
    }
    if (end < 0) return at;
    this.trailers = parseFields(bytes.toString("latin1", at, end + 2), 0);
    if (framingOf(this.trailers) !== undefined) throw new Malformed("bad_framing", "a trailer frames its body again");
    this.#stage = "done";
    return end + 4;
  }
}

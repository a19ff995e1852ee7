import * as zlib from "node:zlib";
import { type Codec, type Decoder, zlibCodec } from "./codec.ts";
import { DECODING, FLUSHED, inflater, Takeover } from "./deflate.ts";
import { type Header, membersOf } from "./headers.ts";
import { MAX_WINDOW_BYTES, zstdDecoder, zstdEncoder } from "./zstd.ts";

export interface Coding {
  /** What a decoder and an encoder can hold together. The sender chooses the window, which for brotli is up to 16 MiB. */
  memoryBytes: number;
  /** A request's decoder is `strict`: it fails on data that the origin could decode to something else. */
  decoder(strict: boolean): Decoder;
  /** Fast, and flushed after each write, so that a stream of events keeps its pace. */
  encoder(): Codec;
  /** Decodes on the event loop. Undefined for data that is broken, has bytes after its end or is not small. */
  decodeSmall?(data: Buffer): Buffer | undefined;
  takeover?(): Takeover;
}

/** Under a millisecond of work. */
const SMALL_BYTES = 256 * 1024;

function small(decode: typeof zlib.gunzipSync): Coding["decodeSmall"] {
  return (data) => {
    try {
      const result = decode(data, { maxOutputLength: SMALL_BYTES, info: true });
      const { buffer: plain, engine } = result as unknown as { buffer: Buffer; engine: zlib.Zlib };
      return engine.bytesWritten === data.length ? plain : undefined;
    } catch {
      return undefined;
    }
  };
}

const { BROTLI_OPERATION_FLUSH, BROTLI_PARAM_QUALITY, BROTLI_PARAM_LGWIN } = zlib.constants;
const MIB = 1024 * 1024;
const ZLIB_BYTES = 256 * 1024;

const gzip: Coding = {
  memoryBytes: ZLIB_BYTES,
  decoder: () => zlibCodec(() => zlib.createGunzip(DECODING), 1),
  encoder: () => zlibCodec(() => zlib.createGzip(FLUSHED)),
  decodeSmall: small(zlib.gunzipSync),
  takeover: () => new Takeover("gzip"),
};

const deflate: Coding = {
  memoryBytes: ZLIB_BYTES,
  decoder: inflater,
  encoder: () => zlibCodec(() => zlib.createDeflate(FLUSHED)),
  decodeSmall: small(zlib.inflateSync),
  takeover: () => new Takeover("deflate"),
};

const brotli: Coding = {
  memoryBytes: 18 * MIB,
  decoder: () => zlibCodec(() => zlib.createBrotliDecompress(DECODING), 1),
  encoder: () =>
    zlibCodec(() =>
      zlib.createBrotliCompress({
        flush: BROTLI_OPERATION_FLUSH,
        params: { [BROTLI_PARAM_QUALITY]: 2, [BROTLI_PARAM_LGWIN]: 18 },
      }),
    ),
};

const zstd: Coding = { memoryBytes: MAX_WINDOW_BYTES + MIB, decoder: zstdDecoder, encoder: zstdEncoder };

/** The content codings that the gate can read. */
export const CODINGS = new Map<string, Coding>([
  ["gzip", gzip],
  ["x-gzip", gzip],
  ["deflate", deflate],
  ["br", brotli],
  ["zstd", zstd],
]);

/** Whether its decoder takes so little memory that a sandbox can have hundreds. */
export const isLight = (name: string): boolean => CODINGS.get(name)?.memoryBytes === ZLIB_BYTES;

/** S3's aws-chunked frames the bytes and leaves them readable. The last four are common mistakes, which readers ignore. */
const PLAIN = new Set(["identity", "aws-chunked", "utf-8", "utf8", "none", "binary"]);

/** A message's content coding. Several in a row count as unknown. */
export function codingOf(headers: Header[]): Coding | "identity" | "unknown" {
  const names = membersOf(headers, "content-encoding").filter((name) => !PLAIN.has(name));
  return names.length === 0 ? "identity" : (CODINGS.get(names.join()) ?? "unknown");
}

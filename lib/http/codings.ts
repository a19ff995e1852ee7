import { Transform } from "node:stream";
import { buffer } from "node:stream/consumers";
import * as zlib from "node:zlib";
import { type Header, membersOf } from "./headers.ts";

export interface Coding {
  /** What a decoder and an encoder can hold together. The sender chooses the window, which for brotli is up to 16 MiB. */
  memoryBytes: number;
  decoder(): Transform & zlib.Zlib;
  /** Fast, and flushed after each write, so that a stream of events keeps its pace. */
  encoder(): Transform;
  /** Decodes on the event loop. Undefined for data that is broken, has bytes after its end or is not small. */
  decodeSmall?(data: Buffer): Buffer | undefined;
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

const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH, BROTLI_PARAM_QUALITY, BROTLI_PARAM_LGWIN } = zlib.constants;

function zlibCoding(
  decoder: Coding["decoder"],
  encode: typeof zlib.createGzip,
  decode: typeof zlib.gunzipSync,
): Coding {
  const encoder = (): Transform => encode({ level: 1, flush: Z_SYNC_FLUSH });
  return { memoryBytes: 256 * 1024, decoder, encoder, decodeSmall: small(decode) };
}

const gzip = zlibCoding(zlib.createGunzip, zlib.createGzip, zlib.gunzipSync);

/** The content codings that the gate can read. */
export const CODINGS = new Map<string, Coding>([
  ["gzip", gzip],
  ["x-gzip", gzip],
  ["deflate", zlibCoding(zlib.createInflate, zlib.createDeflate, zlib.inflateSync)],
  [
    "br",
    {
      memoryBytes: 18 * 1024 * 1024,
      decoder: zlib.createBrotliDecompress,
      encoder: () =>
        zlib.createBrotliCompress({
          flush: BROTLI_OPERATION_FLUSH,
          params: { [BROTLI_PARAM_QUALITY]: 2, [BROTLI_PARAM_LGWIN]: 18 },
        }),
    },
  ],
]);

/** The stages that decode a response. Servers label even a body of no bytes, which a decoder takes for a cut one. */
export function decoding({ decoder, encoder }: Coding): [Transform, Transform & zlib.Zlib] {
  let empty = true;
  const padding = new Transform({
    transform(chunk: Buffer, _, done) {
      empty &&= chunk.length === 0;
      done(null, chunk);
    },
    flush(done) {
      if (empty) buffer(encoder().end()).then((nothing) => done(null, nothing), done);
      else done();
    },
  });
  return [padding, decoder()];
}

/** A message's content coding. Several in a row count as unknown. */
export function codingOf(headers: Header[]): Coding | "identity" | "unknown" {
  // S3's aws-chunked frames the bytes and leaves them readable.
  const names = membersOf(headers, "content-encoding").filter((name) => name !== "identity" && name !== "aws-chunked");
  return names.length === 0 ? "identity" : (CODINGS.get(names.join()) ?? "unknown");
}

// Each content coding, with an encoder and a decoder that are not the gate's.
import * as zlib from "node:zlib";

/** A frame of raw blocks, since Node 20 has no zstd. */
export function zstdFrame(content) {
  const plain = Buffer.from(content);
  const parts = [Buffer.from("28b52ffd0058", "hex")];
  for (let at = 0; at === 0 || at < plain.length; at += 100_000) {
    const block = plain.subarray(at, at + 100_000);
    const header = Buffer.alloc(3);
    header.writeUIntLE(block.length * 8 + Number(at + 100_000 >= plain.length), 0, 3);
    parts.push(header, block);
  }
  return Buffer.concat(parts);
}

/** Reads one frame of raw blocks. */
function readZstd(frame) {
  const blocks = [];
  for (let at = 6, last = 0; !last; ) {
    const header = frame.readUIntLE(at, 3);
    if (header & 6) throw new Error("not a raw block");
    blocks.push(frame.subarray(at + 3, at + 3 + (header >> 3)));
    at += 3 + (header >> 3);
    last = header & 1;
  }
  return Buffer.concat(blocks);
}

const FAST = { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 1 } };

/** The decoder reads what the gate encodes, which for deflate has zlib's wrapping. */
export const CODINGS = [
  { name: "gzip", coding: "gzip", pack: zlib.gzipSync, unpack: zlib.gunzipSync },
  { name: "deflate", coding: "deflate", pack: zlib.deflateSync, unpack: zlib.inflateSync },
  { name: "raw deflate", coding: "deflate", pack: zlib.deflateRawSync, unpack: zlib.inflateSync },
  {
    name: "br",
    coding: "br",
    pack: (plain) => zlib.brotliCompressSync(plain, FAST),
    unpack: zlib.brotliDecompressSync,
  },
  { name: "zstd", coding: "zstd", pack: zstdFrame, unpack: readZstd },
];

/** Made by the zstd command, from 100,000 bytes of "padding " and then "clean", or the tests' token and "!". */
export const ZSTD = {
  clean: Buffer.from("KLUv/QRorQAAaHBhZGRpbmcgY2xlYW4BAJWG88sFdwQYAQ==", "base64"),
  echo: Buffer.from("KLUv/QRolQEAlAJwYWRkaW5nIHNrX2xpdmVfNGVDMzlIcUx5aldEYXJqdFQxemRwN2RjIQEAlYbzywV43vOg", "base64"),
  /** With --long=27. */
  wideWindow: Buffer.from("KLUv/QSIrQAAaHBhZGRpbmcgY2xlYW4BAJWGywsXdwQYAQ==", "base64"),
};

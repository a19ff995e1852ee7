// S3's signed chunks: each signature covers its chunk and the signature before it, back to the request's own.

import { Transform } from "node:stream";
import { sha256 } from "../../lib/digest.ts";
import { RefusalError, refuse } from "../exchange/refusal.ts";

/**
 * A chunk's signature comes before its data, so each is held whole. Clients send 64 or 128 KiB.
 * @limit requests :: A signed chunk for AWS :: {MAX_CHUNK_BYTES} :: 400 `aws_chunk`
 */
const MAX_CHUNK_BYTES = 1024 * 1024;
const MAX_LINE_BYTES = 8 * 1024;
const TRAILER_SIGNATURE = /(?<=x-amz-trailer-signature:)[0-9a-f]{64}/;

const EMPTY = sha256("");

const BAD_CHUNK = refuse(
  "bad_request",
  "aws_chunk",
  `Tidegate cut this upload short, because its body is not a series of signed chunks of at most ${MAX_CHUNK_BYTES / 1024} KiB. Change it before you retry.`,
);

type SignText = (kind: "PAYLOAD" | "TRAILER", text: string) => Promise<string>;

/** Replaces each signature by one of equal length, so that the body keeps its Content-Length. */
export function resignChunks(seed: string, sign: SignText): Transform {
  let previous = seed;
  let parts: Buffer[] = [];
  let [length, needed] = [0, 1];
  let ended = false;

  /** The first chunk, signed, or how many bytes it takes to go on. */
  async function next(data: Buffer): Promise<Buffer | number> {
    const start = data.indexOf("\r\n") + 2;
    if (start < 2 && data.length <= MAX_LINE_BYTES) return data.length + 1;
    const size = Number.parseInt(
      /^([0-9a-f]{1,16});chunk-signature=[0-9a-f]{64}\r\n$/i.exec(data.toString("latin1", 0, start))?.[1] ?? "",
      16,
    );
    if (!(size <= MAX_CHUNK_BYTES)) throw new RefusalError(BAD_CHUNK);
    ended = size === 0;
    const end = ended ? start : start + size + 2;
    if (data.length < end) return end;
    previous = await sign("PAYLOAD", `${previous}\n${EMPTY}\n${sha256(data.subarray(start, start + size))}`);
    data.write(previous, start - 66, "latin1");
    return data.subarray(0, end);
  }

  async function take(stream: Transform, part: Buffer): Promise<void> {
    parts.push(part);
    length += part.length;
    if (length < needed) return;
    let data = Buffer.concat(parts);
    needed = 1;
    while (!ended && data.length >= needed) {
      const chunk = await next(data);
      if (typeof chunk === "number") needed = chunk;
      else {
        stream.push(chunk);
        data = data.subarray(chunk.length);
      }
    }
    [parts, length] = [[data], data.length];
    if (ended && length > MAX_LINE_BYTES) throw new RefusalError(BAD_CHUNK);
  }

  async function trailer(): Promise<Buffer> {
    const text = Buffer.concat(parts).toString("latin1");
    const found = ended ? TRAILER_SIGNATURE.exec(text) : null;
    if (!found) return Buffer.from(text, "latin1");
    const lines = text.slice(0, found.index).split(/\r?\n/).slice(0, -1).filter(Boolean);
    const signature = await sign("TRAILER", `${previous}\n${sha256(lines.map((line) => `${line}\n`).join(""))}`);
    return Buffer.from(text.replace(TRAILER_SIGNATURE, signature), "latin1");
  }

  return new Transform({
    transform(part: Buffer, _, done) {
      take(this, part).then(() => done(), done);
    },
    flush(done) {
      trailer().then((rest) => done(null, rest), done);
    },
  });
}

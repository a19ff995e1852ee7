import { finished, type Readable } from "node:stream";
import { CodecStream } from "../../lib/http/codec.ts";
import { codingOf } from "../../lib/http/codings.ts";
import { type Header, valuesOf } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { expectsContinue } from "../../lib/http/request.ts";
import type { Parsed } from "../../lib/policy/protocols/protocol.ts";
import type { Cancellation } from "../exchange/cancellation.ts";
import type { Exchange } from "../exchange/exchange.ts";
import type { Stop } from "../exchange/refusal.ts";
import { badRequest, LEFT, type Refusal, refuse } from "../exchange/refusal.ts";
import { FLOWING_BYTES } from "../limits/backlogs.ts";
import { PIECE_BYTES } from "../limits/pieces.ts";
import { Reservation } from "../limits/reservation.ts";
import { NOTHING } from "./filter.ts";

/**
 * The most that is read for a verdict or an approver, before and after decompression.
 * @limit requests :: A body or WebSocket message that must be read, before and after decompression :: {MAX_BODY_BYTES}
 * :: 403 `body_too_large`, or the socket closes
 */
export const MAX_BODY_BYTES = 32 * 1024 * 1024;

/**
 * A body of known length up to this is read wherever that might help, and not only where it must be.
 * @limit requests :: A body in which inject entries are filled :: {SMALL_BODY_BYTES} :: It passes unchanged
 */
const SMALL_BODY_BYTES = 64 * 1024;

/** As much as is searched for a credential without a pause. */
const ARRIVED_BYTES = 16 * 1024;

const TOO_LARGE = refuse(
  "body_too_large",
  undefined,
  `Tidegate must read this request's body to judge it, and reads at most ${MAX_BODY_BYTES / 2 ** 20} MiB. Send less at a time, or tell your user that the action needs the policy ALWAYS.`,
);
const TOO_SLOW = refuse(
  "bad_request",
  "body_time",
  "Tidegate must read this request's body to judge it, and the body did not arrive in time. Nothing was sent. Retry, and send the body without pauses.",
  408,
);

export const UNKNOWN_CODING = badRequest("bad_encoding", "its Content-Encoding is not gzip, deflate, br or zstd");
export const BROKEN_CODING = badRequest("bad_encoding", "its body is not what its Content-Encoding says");

function declaredLength(headers: Header[]): number | undefined {
  const [length] = valuesOf(headers, "content-length");
  return length === undefined ? undefined : Number(length);
}

export function isSmall({ hasBody, headers }: RequestHead, limit = SMALL_BODY_BYTES): boolean {
  return hasBody && (declaredLength(headers) ?? Number.POSITIVE_INFINITY) <= limit && codingOf(headers) !== "unknown";
}

/** A request's body in memory, charged to its sandbox until `release`. */
export class HeldBody extends Reservation {
  /** As sent, which is what the origin gets. */
  raw?: Buffer;
  /** Decompressed, which is what the gate judges and an approver sees. */
  decoded?: Buffer;
  /** What a protocol has parsed from its start, if only that has been read. */
  start?: Parsed;
  /** Then this gives the whole body as sent: what was read, and after it the rest as it arrives. */
  resumed?: Readable;
  #paid?: Buffer;

  /**
   * A body that has come with its head keeps that whole read in memory until its request ends, so a large one is paid
   * for. A small one is held, which spares its request a second assessment.
   */
  takeArrived({ body, headers, socket }: Exchange): Refusal | undefined {
    const content = body?.content;
    if (!Buffer.isBuffer(content)) return undefined;
    // A WebSocket's reader has paid for a message.
    const kept = socket ? 0 : content.buffer.byteLength;
    const noRoom = kept > FLOWING_BYTES ? this.#payFor(content, kept) : undefined;
    if (noRoom || content.length > ARRIVED_BYTES || codingOf(headers) !== "identity") return noRoom;
    if (expectsContinue({ headers }) || this.#payFor(content)) return undefined;
    this.raw = content;
    this.decoded = content;
    return undefined;
  }

  #payFor(content: Buffer, bytes = content.length): Refusal | undefined {
    const noRoom = content === this.#paid ? undefined : this.charge(bytes);
    if (!noRoom) this.#paid = content;
    return noRoom;
  }

  async read({ body, headers, inform, cancellation }: Exchange): Promise<Stop | undefined> {
    const coding = codingOf(headers);
    if (coding === "unknown") return UNKNOWN_CODING;
    if ((declaredLength(headers) ?? 0) > MAX_BODY_BYTES) return TOO_LARGE;
    inform({ status: 100, headers: [] });
    const raw = body ? await this.#collect(this.resumed ?? body.content, cancellation).catch(() => LEFT) : NOTHING;
    if (!Buffer.isBuffer(raw)) return raw;

    let decoded: Buffer | Refusal = raw;
    if (coding !== "identity" && raw.length > 0) {
      const noRoom = this.charge(coding.memoryBytes);
      if (noRoom) return noRoom;
      const decoder = coding.decoder(true);
      const stream = new CodecStream(decoder).on("error", () => {});
      decoded = await this.#collect(stream.end(raw), cancellation).catch(() => BROKEN_CODING);
      stream.destroy();
      this.refund(coding.memoryBytes);
      // Bytes after the end of the compressed data would reach the origin unseen.
      if (Buffer.isBuffer(decoded) && decoder.settled < raw.length) decoded = BROKEN_CODING;
    }
    if (!Buffer.isBuffer(decoded)) return decoded;
    Object.assign(this, { raw, decoded });
    return cancellation.happened ? LEFT : undefined;
  }

  /** A client that dribbles would otherwise keep its room for ever, or after a change has refused it. */
  deadline(cancellation: Cancellation, late: (refusal: Refusal) => void): NodeJS.Timeout {
    cancellation.listen(() => queueMicrotask(() => cancellation.reason && late(cancellation.reason)));
    return setTimeout(() => {
      this.limits.note("body_time");
      late(TOO_SLOW);
    }, this.limits.sizes.bodyMs);
  }

  #collect(content: Readable | Buffer, cancellation: Cancellation): Promise<Buffer | Refusal> {
    if (Buffer.isBuffer(content)) return Promise.resolve(this.#payFor(content) ?? content);
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let length = 0;
      // Destroying the stream would close the connection before the refusal could be sent.
      const finish = (outcome: Buffer | Refusal | Error): void => {
        clearTimeout(deadline);
        unwatch();
        content.off("data", take).pause();
        chunks.length = 0;
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
      const take = (chunk: Buffer): void => {
        length += chunk.length;
        const refusal = length > MAX_BODY_BYTES ? TOO_LARGE : this.charge(chunk.length + PIECE_BYTES);
        if (refusal) finish(refusal);
        else chunks.push(chunk);
      };
      const deadline = this.deadline(cancellation, finish);
      const unwatch = finished(content, { writable: false }, (error) => finish(error ?? Buffer.concat(chunks, length)));
      content
        .on("error", () => {})
        .on("data", take)
        .resume();
    });
  }
}

import type { Http2Stream } from "node:http2";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import type { Decoder } from "../../lib/http/codec.ts";
import type { Coding } from "../../lib/http/codings.ts";
import type { Exchange } from "../exchange/exchange.ts";
import { UnreadableResponse } from "../exchange/failure.ts";
import type { Body } from "../exchange/message.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { FLOWING_BYTES } from "./backlogs.ts";
import type { Limits } from "./limits.ts";
import { compact, overheadAfter, overheadOf } from "./pieces.ts";

/**
 * Text shrinks to a tenth or so, and only the same bytes over and over come near this.
 * @limit requests :: A response that the gate decompresses :: {sizes.decodedBytes}, plus {MAX_EXPANSION} times its
 * compressed size :: The body is cut
 */
export const MAX_EXPANSION = 250;

/**
 * @limit memory :: A request's head :: {USUAL_HEAD_BYTES} :: It counts as `buffered_bytes`
 * @limit memory :: `buffered_bytes` also counts decoders, and every body, message or list that the gate reads whole,
 * both as sent and decompressed, until its request ends.
 */
const USUAL_HEAD_BYTES = 8 * 1024;
/** What a header field takes in memory besides its text. */
const FIELD_BYTES = 100;

function bounded(decoder: Decoder, limits: Limits): Decoder {
  let length = 0;
  return {
    get settled(): number {
      return decoder.settled;
    },
    async *push(chunk) {
      for await (const piece of decoder.push(chunk)) {
        length += piece.length;
        if (length > limits.sizes.decodedBytes + MAX_EXPANSION * decoder.settled) {
          limits.note("decompressed_size");
          throw new UnreadableResponse("it decompresses to far more than the origin sent");
        }
        yield piece;
      }
    },
    close: decoder.close,
  };
}

/** What one request holds of its sandbox's quotas, until `release`. */
export class Reservation {
  readonly limits: Limits;
  readonly sandboxUid: string;
  #entered = false;
  #released = false;
  #bytes = 0;
  #kept?: Promise<unknown>;
  readonly #onRelease: (() => void)[] = [];

  constructor(limits: Limits, sandboxUid: string) {
    this.limits = limits;
    this.sandboxUid = sandboxUid;
  }

  /** Counts the request as in progress, which pays for a head of the usual size. */
  enter({ target, headers, body }: Exchange): Refusal | undefined {
    const refusal = this.limits.held.requests.charge(this.sandboxUid, 1);
    this.#entered = !refusal;
    this.watch(body);
    let bytes = target.length;
    for (const header of headers) bytes += FIELD_BYTES + header[0].length + header[1].length;
    return refusal ?? (bytes > USUAL_HEAD_BYTES ? this.charge(bytes) : undefined);
  }

  charge(bytes: number): Refusal | undefined {
    // A stream's last chunk or a worker's answer can come after the request has ended.
    if (this.#released) return undefined;
    const refusal = this.limits.held.buffered_bytes.charge(this.sandboxUid, bytes);
    if (!refusal) this.#bytes += bytes;
    return refusal;
  }

  /** For bytes that the request can do without. */
  chargeSpare(bytes: number): boolean {
    return this.limits.held.buffered_bytes.hasAmpleRoom(this.sandboxUid, bytes) && !this.charge(bytes);
  }

  refund(bytes: number): void {
    if (this.#released) return;
    this.limits.held.buffered_bytes.refund(this.sandboxUid, bytes);
    this.#bytes -= bytes;
  }

  /** For bytes of a response. The origin has acted by then, so a 429 would invite a repeat. */
  chargeResponse(bytes: number): void {
    if (!this.charge(bytes)) return;
    throw new UnreadableResponse("too much of this sandbox's traffic is waiting in the gate's memory");
  }

  /** Pays for a response's body. Without ample room, one that has come whole becomes a stream, which can be cut. */
  receive(body: Body): Body {
    const { content, trailers } = body;
    if (!Buffer.isBuffer(content)) {
      this.watch(body);
      return body;
    }
    const kept = content.buffer.byteLength;
    if (kept <= FLOWING_BYTES || this.chargeSpare(kept)) return body;
    const stream = new Readable().on("error", () => {});
    stream.push(compact(content));
    stream.push(null);
    return this.receive({ content: stream, trailers });
  }

  /** Charges what piles up in a body that streams, and cuts the body if that does not fit. */
  watch(body: Body | undefined): void {
    const content = body?.content;
    if (!content || Buffer.isBuffer(content) || this.#released) return;
    const unwatch = this.limits.backlogs.watch({
      sandboxUid: this.sandboxUid,
      bytes: () => (body.waiting?.() ?? content.readableLength + overheadOf(content)) + overheadAfter(content),
      cut: (error) => content.on("error", () => {}).destroy(error),
    });
    this.onRelease(unwatch);
  }

  onRelease(listener: () => void): void {
    this.#onRelease.push(listener);
  }

  /** Pays for one decoder of a response at a time, and makes them. They fail on a body that grows out of all proportion. */
  decoders(coding: Coding): () => Decoder {
    this.chargeResponse(coding.memoryBytes);
    return () => {
      const decoder = coding.decoder(false);
      // The garbage collector would not free a zstd decoder.
      this.onRelease(decoder.close);
      return bounded(decoder, this.limits);
    };
  }

  /** Puts `release` off for work that holds the body, and that goes on if the client leaves. */
  keepDuring<T>(work: Promise<T>): Promise<T> {
    const kept = Promise.allSettled([this.#kept, work]).then(() => {
      if (this.#kept === kept) this.#kept = undefined;
    });
    this.#kept = kept;
    return work;
  }

  /**
   * For a request that its origin has answered and not yet finished with. Its client may be gone by now, so nothing
   * else would count it, or end it if the origin has stopped reading.
   */
  linger(unfinished: Promise<unknown>, channel: Socket | Http2Stream, giveUp: () => void): void {
    channel.setTimeout(this.limits.sizes.bodyMs, giveUp);
    void this.keepDuring(unfinished).then(() => channel.setTimeout(0, giveUp));
  }

  release(): void {
    if (this.#released) return;
    if (this.#kept) return void this.#kept.then(() => this.release());
    if (this.#entered) this.limits.held.requests.refund(this.sandboxUid, 1);
    if (this.#bytes > 0) this.refund(this.#bytes);
    for (const listener of this.#onRelease) listener();
    this.#released = true;
  }
}

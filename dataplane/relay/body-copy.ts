import type { Readable } from "node:stream";
import type { Body } from "../exchange/message.ts";
import { PIECE_BYTES } from "../limits/pieces.ts";
import type { Reservation } from "../limits/reservation.ts";

/** An origin that has let in this much beyond a stream's first window is reading the stream, and so has accepted it. */
const BEYOND_WINDOW_BYTES = 1024 * 1024;
/**
 * A window can be 2 GiB, but a refusal comes within a round trip, and TCP has less than this in flight.
 * @limit memory :: The copy of a streamed body that lets the gate [send it
 * again](relay.md#requests-that-are-sent-again) :: {BEYOND_WINDOW_BYTES} beyond the origin's first window, and
 * {MAX_BYTES} at most :: The copy is given up, as it is when the sandbox is short of room
 */
const MAX_BYTES = 16 * 1024 * 1024;

/** What has been read from a streamed body, kept for as long as its origin may still refuse the request. */
export class BodyCopy {
  readonly #body: Body;
  readonly #content: Readable;
  readonly #reservation: Reservation;
  readonly #windowBytes: () => number;
  /** Undefined once the copy is given up. */
  #pieces?: Buffer[] = [];
  #bytes = 0;
  #charged = 0;

  /** Whatever sends the body must begin to read it in the same tick. */
  constructor(body: Body, content: Readable, reservation: Reservation, windowBytes: () => number) {
    this.#body = body;
    this.#content = content;
    this.#reservation = reservation;
    this.#windowBytes = windowBytes;
    content.on("data", this.#keep);
  }

  /** The body from its start, unless some of it is lost. Nothing else may be reading it any more. */
  rewind(): Body | undefined {
    const pieces = this.#pieces;
    const content = this.#content.off("data", this.#keep);
    this.#pieces = undefined;
    if (!pieces) return undefined;
    // This stays in memory until the request ends, and so it stays charged.
    if (content.readableEnded) return { content: Buffer.concat(pieces), trailers: this.#body.trailers, charged: true };
    if (content.destroyed) return undefined;
    const settle = (): void => {
      if (content.readableLength > content.readableHighWaterMark) return;
      content.off("data", settle);
      this.drop();
    };
    content.pause().on("data", settle);
    for (const piece of pieces.reverse()) content.unshift(piece);
    return this.#body;
  }

  drop(): void {
    this.#content.off("data", this.#keep);
    this.#pieces = undefined;
    if (this.#charged > 0) this.#reservation.refund(this.#charged);
    this.#charged = 0;
  }

  readonly #keep = (piece: Buffer): void => {
    this.#bytes += piece.length;
    const cost = piece.length + PIECE_BYTES;
    const wanted = this.#bytes <= BEYOND_WINDOW_BYTES + this.#windowBytes() && this.#charged + cost <= MAX_BYTES;
    if (wanted && this.#reservation.chargeSpare(cost)) {
      this.#charged += cost;
      this.#pieces?.push(piece);
    } else this.drop();
  };
}

// Puts the messages of one direction together. Each frame is charged when its head announces it, before it takes room.

import { NOTHING } from "../../body/filter.ts";
import { MAX_BODY_BYTES } from "../../body/request-body.ts";
import { noteRead } from "../../body/spent-buffers.ts";
import { badRequest, type Refusal, refuse } from "../../exchange/refusal.ts";
import { PIECE_BYTES } from "../../limits/pieces.ts";
import type { Reservation } from "../../limits/reservation.ts";
import type { FrameHead, Message } from "./frames.ts";
import { applyMask, isControl, MAX_CONTROL_BYTES, MAX_HEAD_BYTES, OPCODES, parseHead } from "./frames.ts";

const BAD_FRAME = badRequest("bad_frame", "a frame on its WebSocket breaks RFC 6455");
const TOO_LARGE = refuse(
  "body_too_large",
  "message_size",
  `Tidegate reads messages of at most ${MAX_BODY_BYTES / 2 ** 20} MiB on this WebSocket. Send less at a time.`,
);

const KNOWN: number[] = Object.values(OPCODES);

/** What a message stays charged with, until its reader's user refunds it. */
export const chargeOf = ({ payload }: Message): number => payload.length + PIECE_BYTES;

export class MessageReader {
  /** Why nothing more can be read. */
  fault?: Refusal;
  readonly #room: Reservation;
  readonly #masked: boolean;
  /** The start of a head. */
  #unread = NOTHING;
  #frame?: { head: FrameHead; payload: Buffer; filled: number };
  #message?: { opcode: number; fragments: Buffer[]; length: number };

  /** A client's frames are `masked`, and an origin's are not. */
  constructor(room: Reservation, masked: boolean) {
    this.#room = room;
    this.#masked = masked;
  }

  /** Whether it holds part of a message. */
  get partial(): boolean {
    return this.#frame !== undefined || this.#message !== undefined;
  }

  /** The messages that this chunk completes, up to a fault. */
  read(chunk: Buffer): Message[] {
    noteRead(chunk);
    const messages: Message[] = [];
    for (let at = 0; at < chunk.length && !this.fault; ) {
      if (!this.#frame) at += this.#readHead(chunk.subarray(at, at + MAX_HEAD_BYTES));
      const frame = this.#frame;
      if (!frame) continue;
      const copied = chunk.copy(frame.payload, frame.filled, at);
      frame.filled += copied;
      at += copied;
      if (frame.filled < frame.payload.length) break;
      this.#frame = undefined;
      const message = this.#finish(frame.head, frame.payload);
      if (message) messages.push(message);
    }
    return messages;
  }

  /** Gives up what it has of a message, and reads no more. */
  stop(fault: Refusal): void {
    this.fault = fault;
    this.#frame = undefined;
    this.#message = undefined;
  }

  /** Returns how many of the bytes it has taken. */
  #readHead(bytes: Buffer): number {
    const before = this.#unread.length;
    const all = before === 0 ? bytes : Buffer.concat([this.#unread, bytes]);
    const head = parseHead(all);
    this.#unread = head ? NOTHING : Buffer.from(all);
    if (!head) return bytes.length;
    this.fault = this.#check(head) ?? this.#room.charge(head.length + PIECE_BYTES);
    // A piece of Node's pool would keep all of its slab alive.
    if (!this.fault) this.#frame = { head, payload: Buffer.allocUnsafeSlow(head.length), filled: 0 };
    return head.size - before;
  }

  #check({ final, opcode, length, key }: FrameHead): Refusal | undefined {
    if (!KNOWN.includes(opcode) || (key !== undefined) !== this.#masked) return BAD_FRAME;
    if (isControl(opcode)) return final && length <= MAX_CONTROL_BYTES ? undefined : BAD_FRAME;
    if ((opcode === OPCODES.continuation) !== (this.#message !== undefined)) return BAD_FRAME;
    return (this.#message?.length ?? 0) + length > MAX_BODY_BYTES ? TOO_LARGE : undefined;
  }

  #finish({ final, opcode, key }: FrameHead, payload: Buffer): Message | undefined {
    if (key !== undefined) applyMask(payload, key);
    if (final && opcode !== OPCODES.continuation) return { opcode, payload };
    const message = this.#message ?? { opcode, fragments: [], length: 0 };
    message.fragments.push(payload);
    message.length += payload.length;
    this.#message = final ? undefined : message;
    if (!final) return undefined;
    this.#room.refund((message.fragments.length - 1) * PIECE_BYTES);
    return { opcode: message.opcode, payload: Buffer.concat(message.fragments) };
  }
}

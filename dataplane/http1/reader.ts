import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { endToEnd } from "../../lib/http/headers.ts";
import { noteRead } from "../body/spent-buffers.ts";
import { atEndOfTurn } from "../exchange/end-of-turn.ts";
import { connectionReset } from "../exchange/failure.ts";
import type { Body } from "../exchange/message.ts";
import { MAX_HEADER_BYTES, NO_TRAILERS } from "../exchange/message.ts";
import { compact, inOnePiece, PIECE_BYTES } from "../limits/pieces.ts";
import { BodyDecoder } from "./body-decoder.ts";
import { type Framing, Malformed } from "./head.ts";

const EMPTY: Buffer = Buffer.alloc(0);
/** A head with one of these is broken however it goes on, so its end is not waited for. */
const HOPELESS = /[^\t\r\n -~\x80-\xff]|[^\r]\n/;

/** As `indexOf` of an empty line, which takes longer to call than this takes for a usual head. */
function endOfHead(bytes: Buffer, from: number): number {
  for (let at = from; at + 4 <= bytes.length; at += (bytes[at + 3] as number) > 13 ? 4 : 1)
    if (bytes[at + 3] === 10 && bytes[at + 2] === 13 && bytes[at + 1] === 10 && bytes[at] === 13) return at;
  return -1;
}

export interface Recipient {
  /** How much of what comes in one turn of the event loop is joined. */
  readonly gatherBytes?: number;
  /** Gets a head without its empty line, and may throw Malformed. Nothing more is read until `body` or `next`. */
  onHead(text: string): void;
  /** Bytes have come that are not a whole head yet, or that nobody has asked for. */
  onUnread(): void;
  /** The last byte of a streamed body has come. */
  onBodyEnd?(): void;
  /** Nothing more will be read: the other side has stopped sending, or has sent something broken. */
  onEnd(cause?: Error): void;
}

/** Reads HTTP/1.1 messages from a connection, one at a time, with backpressure. */
export class MessageReader {
  readonly #socket: Socket;
  readonly #recipient: Recipient;
  readonly #push: Socket["push"];
  #unread = EMPTY;
  /** What has come after that, in this turn. */
  #gathered?: { pieces: Buffer[]; bytes: number };
  /** How much of `#unread` is known to hold no end of a head. */
  #searched = 0;
  #wantsHead = false;
  #advancing = false;
  #ended = false;
  #body?: { decoder: BodyDecoder; content: Readable; framing: Framing };

  constructor(socket: Socket, recipient: Recipient) {
    this.#socket = socket;
    this.#recipient = recipient;
    this.#push = socket.push;
    // A stream that flows would do the same, and then spend a tick on asking for more.
    socket.push = (chunk): boolean => {
      if (chunk === null || !socket.readableFlowing || socket.readableLength > 0) return this.#push.call(socket, chunk);
      this.#onData(chunk);
      return true;
    };
    socket.on("data", this.#onData).on("end", this.#onEnd).on("close", this.#onClose);
  }

  /** Whether a body is still arriving. */
  get streaming(): boolean {
    return this.#body !== undefined;
  }

  /** Whether bytes have come that belong to no message so far. */
  get hasUnread(): boolean {
    return this.#unread.length > 0 || this.#gathered !== undefined;
  }

  get unreadBytes(): number {
    return this.#unread.length;
  }

  /** Asks for the next head. */
  next(): void {
    this.#wantsHead = true;
    if (this.#socket.readableFlowing !== true) this.#socket.resume();
    this.#advance();
  }

  /** The body after the last head: a Buffer if all of it is here already. It may throw Malformed. */
  body(framing: Framing): Body | undefined {
    if (framing === 0) return undefined;
    if (typeof framing === "number" && framing <= this.#unread.length) {
      const content = this.#unread.subarray(0, framing);
      this.#skip(framing);
      return { content, trailers: NO_TRAILERS };
    }
    const decoder = new BodyDecoder(framing);
    const trailers: Body["trailers"] = () => endToEnd(decoder.trailers);
    const start = this.#decode(decoder);
    if (decoder.done) return { content: start, trailers };
    const content: Readable = new Readable({
      read: () => this.#body?.content === content && this.#socket.resume(),
      destroy: (error, done) => {
        // The rest of a body that is given up stands before whatever else the connection could carry.
        if (this.#body?.content === content) this.#socket.destroy();
        done(error);
      },
    }).on("error", () => {});
    this.#body = { decoder, content, framing };
    if (start.length > 0) content.push(start);
    return { content, trailers };
  }

  /** Stops reading, and gives the connection back with whatever came after the last message. */
  release(): Socket {
    const socket = this.#socket.off("data", this.#onData).off("end", this.#onEnd).off("close", this.#onClose).pause();
    socket.push = this.#push;
    this.#join();
    if (this.#unread.length > 0 && !socket.readableEnded) socket.unshift(this.#unread);
    this.#stop();
    return socket;
  }

  readonly #onData = (chunk: Buffer): void => {
    if (this.#ended) return;
    noteRead(chunk);
    const earlier = this.#gathered;
    earlier?.pieces.push(chunk);
    const gathered = earlier ?? { pieces: [chunk], bytes: 0 };
    gathered.bytes += chunk.length + PIECE_BYTES;
    this.#gathered = gathered;
    const expected = this.#wantsHead || this.#body !== undefined;
    if (!expected || gathered.bytes > (this.#recipient.gatherBytes ?? 0)) this.#advance();
    else if (!earlier) atEndOfTurn(this.#advance);
  };

  #join(): void {
    const pieces = this.#gathered?.pieces;
    this.#gathered = undefined;
    if (pieces) this.#unread = inOnePiece(this.#unread.length > 0 ? [this.#unread, ...pieces] : pieces);
  }

  readonly #onEnd = (): void => {
    this.#advance();
    if (this.#body?.framing === "close") this.#endBody();
    this.#end();
  };

  readonly #onClose = (): void => {
    this.#advance();
    this.#end(this.#socket.errored ?? undefined);
  };

  readonly #advance = (): void => {
    this.#join();
    if (this.#advancing || this.#unread.length === 0) return;
    this.#advancing = true;
    try {
      if (this.#body) this.#readBody(this.#body);
      while (this.#wantsHead && this.#unread.length > 0 && this.#readHead());
      if (!this.#body && this.#unread.length > 0) this.#recipient.onUnread();
      // Until then it goes on reading, since that is how a client's cancellation shows.
      if (this.#unread.length > MAX_HEADER_BYTES) this.#socket.pause();
    } catch (error) {
      this.#end(error as Error);
    }
    this.#advancing = false;
  };

  #readHead(): boolean {
    // Some clients put an empty line after a body.
    let blank = 0;
    while (this.#unread[blank] === 13 && this.#unread[blank + 1] === 10) blank += 2;
    if (blank > 0) this.#skip(blank);
    const bytes = this.#unread;
    const from = Math.max(this.#searched - 3, 0);
    const end = endOfHead(bytes, from);
    if ((end < 0 ? bytes.length : end + 4) > MAX_HEADER_BYTES) {
      throw new Malformed("headers_too_large", `its headers are over ${MAX_HEADER_BYTES / 1024} KiB`);
    }
    this.#searched = bytes.length;
    if (end < 0 && !HOPELESS.test(bytes.toString("latin1", from))) return false;
    this.#wantsHead = false;
    this.#skip(end < 0 ? bytes.length : end + 4);
    // The parser refuses a hopeless head, and says why.
    this.#recipient.onHead(bytes.toString("latin1", 0, end < 0 ? bytes.length : end + 2));
    return true;
  }

  #readBody({ decoder, content }: { decoder: BodyDecoder; content: Readable }): void {
    const chunk = this.#decode(decoder);
    if (chunk.length > 0 && !content.push(compact(chunk)) && !decoder.done) this.#socket.pause();
    if (decoder.done) this.#endBody();
  }

  #endBody(): void {
    const content = this.#body?.content;
    this.#body = undefined;
    if (!content || content.destroyed) return;
    content.push(null);
    this.#recipient.onBodyEnd?.();
  }

  #decode(decoder: BodyDecoder): Buffer {
    const parts: Buffer[] = [];
    this.#skip(decoder.decode(this.#unread, parts));
    return inOnePiece(parts);
  }

  #skip(count: number): void {
    this.#unread = count === this.#unread.length ? EMPTY : this.#unread.subarray(count);
    this.#searched = 0;
  }

  #stop(): void {
    const content = this.#body?.content;
    this.#ended = true;
    this.#unread = EMPTY;
    this.#gathered = undefined;
    this.#body = undefined;
    content?.destroy(connectionReset());
  }

  #end(cause?: Error): void {
    if (this.#ended) return;
    this.#stop();
    this.#recipient.onEnd(cause);
  }
}

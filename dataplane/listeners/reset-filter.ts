import { constants, type Http2Session, type ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { Duplex } from "node:stream";
import { noteRead } from "../body/spent-buffers.ts";

// RFC 9113, sections 3.4, 4.1 and 6.4.
const PREFACE_BYTES = 24;
const HEADER_BYTES = 9;
const RST_STREAM = 3;
const RESET_BYTES = HEADER_BYTES + 4;

type Done = (error?: Error | null) => void;

/** A client's HTTP/2 connection, without one RST_STREAM frame for each stream that was answered. */
export class ResetFilter extends Duplex {
  readonly #socket: Socket;
  readonly #open = new Map<number, ServerHttp2Stream>();
  #lastId = 0;
  /** How many resets of closed streams may yet be taken out. */
  #allowance = 0;
  /** How many bytes pass before the next frame. */
  #passing = PREFACE_BYTES;
  /** The start of a frame, too short to judge. */
  #start?: Buffer;
  #waiting = false;

  constructor(socket: Socket) {
    super();
    this.#socket = socket;
    socket.on("data", (chunk: Buffer) => this.#scan(chunk)).once("close", () => this.destroy());
  }

  track(stream: ServerHttp2Stream): void {
    const { id = 0 } = stream;
    this.#lastId = id;
    this.#open.set(id, stream);
    stream.once("close", () => this.#open.delete(id) && stream.headersSent && this.#allowance++);
  }

  override _read(): void {
    if (!this.#waiting) this.#socket.resume();
  }

  override _writev(writes: { chunk: Buffer }[], done: Done): void {
    this.#socket.cork();
    writes.forEach(({ chunk }, index) => {
      noteRead(chunk);
      this.#socket.write(chunk, index === writes.length - 1 ? done : undefined);
    });
    this.#socket.uncork();
  }

  override _final(done: Done): void {
    this.#socket.end(done);
  }

  override _destroy(error: Error | null, done: Done): void {
    this.#socket.destroy();
    done(error);
  }

  #scan(chunk: Buffer): void {
    const bytes = this.#start ? Buffer.concat([this.#start, chunk]) : chunk;
    const kept: Buffer[] = [];
    let from = 0;
    let at = this.#passing;
    while (!this.#waiting && at + HEADER_BYTES <= bytes.length) {
      const end = at + HEADER_BYTES + bytes.readUIntBE(at, 3);
      if (bytes[at + 3] === RST_STREAM && end - at === RESET_BYTES) {
        if (end > bytes.length) break;
        if (this.#absorbs(bytes.readUInt32BE(at + 5))) {
          kept.push(bytes.subarray(from, at));
          from = end;
        }
      }
      at = end;
    }
    const rest = bytes.subarray(at);
    const last = bytes.subarray(from, at);
    this.#passing = Math.max(at - bytes.length, 0);
    this.#start = this.#waiting || rest.length === 0 ? undefined : Buffer.from(rest);
    if (this.#waiting) this.#socket.pause().unshift(rest);
    const passed = kept.length === 0 ? last : Buffer.concat([...kept, last]);
    if (passed.length > 0 && !this.push(passed)) this.#socket.pause();
  }

  /** Whether the reset of this stream is dealt with here. */
  #absorbs(id: number): boolean {
    const stream = this.#open.get(id);
    if (!stream) return id <= this.#lastId && this.#allowance > 0 && this.#allowance-- > 0;
    if (!stream.headersSent) return false;
    this.#open.delete(id);
    if (stream.closed) return true;
    const { session } = stream;
    this.#waiting = true;
    stream.once("close", () => this.#proceedOnceSent(session)).close(constants.NGHTTP2_CANCEL);
    return true;
  }

  /** The next frame may open a stream in the closed one's place, which nghttp2 frees only as it sends its own reset. */
  #proceedOnceSent(session: Http2Session | undefined): void {
    if (session?.state.outboundQueueSize && this.#socket.writable) {
      this.#socket.write("", () => setImmediate(() => this.#proceedOnceSent(session)));
      return;
    }
    this.#waiting = false;
    this.#socket.resume();
  }
}

import type { Socket } from "node:net";
import { endToEnd, type Header, membersOf, valuesOf } from "../../lib/http/headers.ts";
import { connectionReset, ParentError, StaleConnection, Unprocessed, UnreadableResponse } from "../exchange/failure.ts";
import { GATHERED_BYTES, type Response } from "../exchange/message.ts";
import { Malformed, parseResponse } from "../http1/head.ts";
import { MessageReader, type Recipient } from "../http1/reader.ts";
import { writeMessage } from "../http1/writer.ts";
import { formatRequest, watchForMisreading } from "./http1-request.ts";
import { interimRelay, isForwarded, type Outbound } from "./outbound.ts";
import { refusalIn } from "./parent.ts";

/** How long any idle connection is trusted: shorter than the five seconds after which Node and Apache close one. */
const TRUSTED_MS = 4000;
/**
 * Shorter than the minute after which many load balancers close a connection.
 * @limit connections :: An idle connection to an origin :: {TRUSTED_MS}. A sandbox's last one to each origin, and any in
 * HTTP/2: {IDLE_MS} :: It closes
 */
export const IDLE_MS = 55_000;

/** Where a connection waits between requests. */
export interface Home {
  idle: OriginConnection[];
  /** Takes over one that has waited for TRUSTED_MS, and may wait for `leftMs` more. */
  onLongIdle(connection: OriginConnection, leftMs: number): void;
}

/** How long a connection may wait for its next request. None if it may not have one. */
function idleTimeAfter({ old, headers }: { old: boolean; headers: Header[] }): number {
  if (old || membersOf(headers, "connection").includes("close")) return 0;
  const [hint] = valuesOf(headers, "keep-alive");
  const seconds = hint && /timeout=(\d+)/.exec(hint)?.[1];
  return seconds ? Math.min(IDLE_MS, (Number(seconds) - 1) * 1000) : IDLE_MS;
}

/** One request, until both it and its response are over. */
interface Call {
  outbound: Outbound;
  resolve(response: Response): void;
  reject(error: Error): void;
  inform?: Outbound["inform"];
  writing?: Promise<unknown>;
  /** How much the connection had written before. */
  offset: number;
  sent: boolean;
  answered: boolean;
  /** 0 if the connection ends with this call. */
  idleMs: number;
}

/** An HTTP/1.1 connection to an origin. It is used again only after a clean exchange with no byte left over. */
export class OriginConnection implements Recipient {
  readonly gatherBytes = GATHERED_BYTES.response;
  readonly #socket: Socket;
  readonly #home: Home;
  readonly #reader: MessageReader;
  #call?: Call;
  #waited = false;
  #idle?: { ms: number; timer: NodeJS.Timeout };

  constructor(socket: Socket, home: Home) {
    this.#socket = socket;
    this.#home = home;
    this.#reader = new MessageReader(socket, this);
  }

  /** Resolves with the response's head. */
  send(outbound: Outbound, last: boolean): Promise<Response> {
    return new Promise((resolve, reject) => {
      const idleMs = last || outbound.request.upgrade ? 0 : IDLE_MS;
      const offset = this.#socket.bytesWritten;
      const call: Call = { outbound, resolve, reject, offset, sent: false, answered: false, idleMs };
      this.#call = call;
      if (!this.#socket.writable) return this.close(new Unprocessed(outbound.body));
      outbound.cancellation.listen(() => this.#call === call && this.close(connectionReset()));
      call.writing = this.#write(call).catch((error: Error) => this.#call === call && this.close(error));
      this.#reader.next();
    });
  }

  /** Waits for a request. */
  rest(ms = IDLE_MS): void {
    this.#waited = true;
    if (this.#idle?.ms === ms) this.#idle.timer.refresh();
    else {
      clearTimeout(this.#idle?.timer);
      this.#idle = { ms, timer: setTimeout(() => this.#expire(ms), Math.min(ms, TRUSTED_MS)).unref() };
    }
    this.#home.idle.push(this);
  }

  close(error?: Error): void {
    this.#leaveHome();
    this.#call?.reject(error ?? connectionReset());
    this.#release().destroy();
  }

  onHead(text: string): void {
    const call = this.#call;
    if (!call) throw new Error("a head was read without a request");
    const { request } = call.outbound;
    const head = parseResponse(text);
    const { status, reason } = head;
    const refused = isForwarded(call.outbound) && refusalIn(head);
    if (refused) throw refused;
    const headers = endToEnd(head.headers);
    if (status === 101) {
      if (!request.upgrade || membersOf(head.headers, "upgrade").join() !== "websocket") {
        throw new UnreadableResponse("it switches to a protocol that was not asked for");
      }
      call.resolve({ status, reason, headers, socket: this.#release() });
    } else if (status < 200) {
      call.inform ??= interimRelay(call.outbound);
      call.inform({ status, reason, headers });
      this.#reader.next();
    } else {
      const empty = request.method === "HEAD" || status === 204 || status === 304;
      const framing = empty ? 0 : (head.framing ?? "close");
      call.resolve({ status, reason, headers, body: this.#reader.body(framing) });
      call.answered = true;
      call.idleMs = framing === "close" ? 0 : Math.min(call.idleMs, idleTimeAfter(head));
      this.#settle();
    }
  }

  /** Bytes that no request asked for would be taken for the next one's answer. */
  onUnread(): void {
    if (!this.#call) this.close();
  }

  onBodyEnd(): void {
    this.#settle();
  }

  onEnd(cause?: Error): void {
    const call = this.#call;
    const body = call?.outbound.body;
    // A message that has come whole is written at the end of the turn, and the origin may hang up before that.
    const unwritten = call?.offset === this.#socket.bytesWritten && (!body || Buffer.isBuffer(body.content));
    if (cause instanceof Malformed) this.close(new UnreadableResponse(cause.message));
    else if (unwritten && !this.#socket.destroyed) this.close(new Unprocessed(body));
    else if (cause instanceof UnreadableResponse || cause instanceof ParentError || !this.#waited) this.close(cause);
    else this.close(new StaleConnection());
  }

  async #write(call: Call): Promise<void> {
    if (this.#call !== call) return;
    watchForMisreading(call.outbound, () => {
      call.idleMs = 0;
    });
    const { head, framing } = formatRequest(call.outbound, call.idleMs === 0);
    const ending = await writeMessage(this.#socket, head, call.outbound.body, framing);
    if (ending === "cut") throw new Error("the request's body was cut short");
    call.sent = ending === "complete";
    this.#settle();
  }

  #settle(): void {
    const call = this.#call;
    if (!call?.answered || this.#reader.streaming) return;
    if (!call.sent) {
      if (call.writing) call.outbound.reservation.linger(call.writing, this.#socket, () => this.close());
      return;
    }
    this.#call = undefined;
    if (call.idleMs > 0 && !this.#reader.hasUnread) this.rest(call.idleMs);
    else this.close();
  }

  #expire(ms: number): void {
    if (this.#call) return;
    this.#leaveHome();
    if (ms > TRUSTED_MS) this.#home.onLongIdle(this, ms - TRUSTED_MS);
    else this.close();
  }

  #leaveHome(): void {
    const place = this.#home.idle.indexOf(this);
    if (place >= 0) this.#home.idle.splice(place, 1);
  }

  #release(): Socket {
    clearTimeout(this.#idle?.timer);
    this.#call = undefined;
    return this.#reader.release();
  }
}

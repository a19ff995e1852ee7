import type { Socket } from "node:net";
import { finished, type Readable } from "node:stream";
import { membersOf } from "../../lib/http/headers.ts";
import { expectsContinue, isUpgrade } from "../../lib/http/request.ts";
import { join } from "../body/streams.ts";
import { Cancellation } from "../exchange/cancellation.ts";
import { logFailure } from "../exchange/failure.ts";
import { type Body, type Ending, GATHERED_BYTES, type Response, type ResponseHead } from "../exchange/message.ts";
import { badRequest, type Refusal } from "../exchange/refusal.ts";
import type { ConnectionInfo, Pass } from "../gate/pipeline.ts";
import type { Records } from "../gate/record.ts";
import type { Traffic } from "../gate/traffic.ts";
import { Malformed, parseRequest, type RequestStart } from "../http1/head.ts";
import { MessageReader, type Recipient } from "../http1/reader.ts";
import type { Limits } from "../limits/limits.ts";
import { abort, sayAndClose } from "./closing.ts";
import { formatResponseHead, IDLE_MS, refuseAndClose, writeResponse } from "./http1-response.ts";
import { GREETING_MS } from "./peek.ts";

const TOO_SLOW = badRequest("headers_too_slow", `its headers took more than ${GREETING_MS / 1000} seconds`);
const NESTED = badRequest("bad_method", "a tunnel cannot hold another");
const UPGRADED = "Upgrade: websocket\r\nConnection: Upgrade\r\n";

/** The request that is being served. */
interface Turn {
  request: RequestStart;
  body?: Body;
  upgrade: boolean;
  cancellation: Cancellation;
  owesContinue: boolean;
  answered: boolean;
}

/** What it takes to serve requests on a connection. */
export interface Serving {
  pass: Pass;
  records: Records;
  traffic: Traffic;
  limits: Limits;
}

/** Takes the connection of a CONNECT. */
export type OnConnect = (request: RequestStart, socket: Socket) => void;

/** Serves HTTP/1.1 to a client. A pipelined request is read only when the one before it is over. */
export class Http1Connection implements Recipient {
  readonly gatherBytes = GATHERED_BYTES.request;
  readonly #serving: Serving;
  readonly #connection: ConnectionInfo;
  readonly #socket: Socket;
  readonly #onConnect?: OnConnect;
  readonly #reader: MessageReader;
  readonly #idleTimer = setTimeout(() => this.#turn || this.#headTimer || this.#socket.destroy(), IDLE_MS).unref();
  #headTimer?: NodeJS.Timeout;
  #turn?: Turn;
  #watched = false;

  constructor(serving: Serving, connection: ConnectionInfo, socket: Socket, onConnect?: OnConnect) {
    this.#serving = serving;
    this.#connection = connection;
    this.#socket = socket;
    this.#onConnect = onConnect;
    this.#reader = new MessageReader(socket, this);
    if (socket.destroyed || socket.readableEnded) this.onEnd();
    else this.#reader.next();
  }

  onHead(text: string): void {
    clearTimeout(this.#headTimer);
    this.#headTimer = undefined;
    const request = parseRequest(text);
    if (request.method !== "CONNECT") this.#serve(request);
    else if (this.#onConnect) this.#onConnect(request, this.#release());
    else this.#refuse(NESTED);
  }

  onUnread(): void {
    const { sandboxUid = "" } = this.#connection.client;
    if (!this.#watched) this.#serving.limits.watch(sandboxUid, this.#socket, () => this.#reader.unreadBytes);
    this.#watched = true;
    if (!this.#turn) this.#headTimer ??= setTimeout(() => this.#refuse(TOO_SLOW), GREETING_MS).unref();
  }

  onEnd(cause?: Error): void {
    const malformed = cause instanceof Malformed;
    if (cause && !malformed && cause !== this.#socket.errored) logFailure(this.#serving.records.log, cause);
    if (malformed && !this.#turn?.answered) this.#refuse(badRequest(cause.detail, cause.message));
    else this.#release().destroy();
  }

  #serve(request: RequestStart): void {
    const { method, target, headers, framing = 0 } = request;
    const body = this.#reader.body(framing);
    const upgrade = isUpgrade(method, headers, body !== undefined);
    const cancellation = new Cancellation();
    const turn = { request, body, upgrade, cancellation, owesContinue: expectsContinue(request), answered: false };
    this.#turn = turn;
    void this.#serving.pass(this.#connection, {
      multiplexed: false,
      method,
      target,
      headers,
      body,
      upgrade,
      cancellation,
      inform: (head) => this.#inform(turn, head),
      respond: (response) => this.#respond(turn, response),
    });
  }

  #inform(turn: Turn, head: ResponseHead): void {
    if (turn !== this.#turn || turn.answered || turn.request.old || (head.status === 100 && !turn.owesContinue)) return;
    turn.owesContinue &&= head.status !== 100;
    this.#socket.write(formatResponseHead(head, head.headers), "latin1");
  }

  async #respond(turn: Turn, response: Response): Promise<Ending> {
    if (turn !== this.#turn || turn.answered) return "left";
    turn.answered = true;
    const { request, body } = turn;
    const last =
      request.old ||
      turn.upgrade ||
      // Nobody knows whether a client that was not told to continue will send its body.
      (turn.owesContinue && this.#reader.streaming) ||
      this.#serving.traffic.draining ||
      this.#connection.client.refusal !== undefined ||
      membersOf(request.headers, "connection").includes("close");
    let ending: Ending = "cut";
    try {
      if (response.socket) return await this.#upgrade(response, response.socket);
      ending = await writeResponse(this.#socket, request, response, last);
    } catch (error) {
      logFailure(this.#serving.records.log, error);
    }
    if (turn !== this.#turn) return ending === "complete" ? ending : "left";
    // HTTP/1.0 has no chunks, so only a reset can show that a body of unknown length was cut.
    if (ending !== "complete") request.old ? abort(this.#release()) : this.#release().destroy();
    else if (!body || Buffer.isBuffer(body.content) || body.content.readableEnded) this.#finish(last);
    else if (last) sayAndClose(this.#release());
    else this.#awaitUpload(turn, body.content);
    return ending;
  }

  /** An origin may answer early and go on reading. If nothing reads the rest, it is thrown away. */
  #awaitUpload(turn: Turn, content: Readable): void {
    const giveUp = (): unknown => this.#socket.destroy();
    this.#socket.setTimeout(IDLE_MS, giveUp);
    if (content.listenerCount("data") === 0) content.resume();
    finished(content, (error) => {
      this.#socket.setTimeout(0, giveUp);
      if (turn === this.#turn) this.#finish(Boolean(error));
    });
  }

  #upgrade(response: Response, origin: NonNullable<Response["socket"]>): Promise<Ending> {
    this.#socket.write(formatResponseHead(response, response.headers, UPGRADED), "latin1");
    this.#turn = undefined;
    return join(this.#release(), origin, abort);
  }

  #finish(last: boolean): void {
    this.#turn = undefined;
    if (!last) {
      this.#idleTimer.refresh();
      this.#reader.next();
    } else if (this.#reader.hasUnread) sayAndClose(this.#release());
    else this.#release().destroySoon();
  }

  /** Answers what never reached the pipeline, or has broken off there and has its record already. */
  #refuse(refusal: Refusal): void {
    const { client, tunnel } = this.#connection;
    if (!this.#turn) this.#serving.records.refused(client, refusal, tunnel?.origin);
    refuseAndClose(this.#release(), refusal);
  }

  /** Ends HTTP on this connection. For a request that is still being served, its client has left. */
  #release(): Socket {
    clearTimeout(this.#idleTimer);
    clearTimeout(this.#headTimer);
    const turn = this.#turn;
    this.#turn = undefined;
    turn?.cancellation.announce();
    return this.#reader.release();
  }
}

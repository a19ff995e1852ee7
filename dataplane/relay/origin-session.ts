import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type OutgoingHttpHeaders,
} from "node:http2";
import type { Socket } from "node:net";
import { formatOrigin, type Origin } from "../../lib/http/request.ts";
import { type Body, MAX_HEADER_BYTES } from "../exchange/message.ts";
import { mayHaveTrailers, SESSION_WINDOW_BYTES, STREAM_WINDOW_BYTES } from "./http2-messages.ts";
import { IDLE_MS } from "./origin-http1.ts";

/** What Node assumes until the origin has said. */
const USUAL_STREAMS = 100;

/**
 * What is known of a request whose stream has closed unanswered (RFC 9113, section 8.7). The origin did not process
 * one that is "refused" or "displaced", and the second only because other requests had taken the connection's room.
 * "dropped" went down with its connection, without a word from the origin.
 */
export type Fate = "refused" | "displaced" | "dropped" | "unknown";

/** An HTTP/2 connection to an origin. */
export class OriginSession {
  readonly #session: ClientHttp2Session;
  readonly #socket: Socket;
  #streams = 0;
  #goAway?: { code: number; lastStreamId: number };

  constructor(origin: Origin, socket: Socket, onClose: () => void) {
    const session = connect(formatOrigin(origin), {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES, maxHeaderListSize: MAX_HEADER_BYTES },
      maxHeaderListPairs: 2000,
      maxSessionMemory: 64,
    });
    this.#session = session;
    this.#socket = socket;
    // Each stream gets the error too.
    session.on("error", () => {}).once("close", onClose);
    session.on("goaway", (code, lastStreamId) => {
      this.#goAway = { code, lastStreamId };
    });
    session.once("connect", () => session.destroyed || session.setLocalWindowSize(SESSION_WINDOW_BYTES));
    // A quiet stream lives on: `close` only stops new ones.
    session.setTimeout(IDLE_MS, () => session.close());
  }

  /** Whether it takes new streams. */
  get open(): boolean {
    return !this.#session.closed && !this.#session.destroyed && this.#socket.writable;
  }

  /** Node queues a stream past the origin's limit until another ends, which a stream of events may never do. */
  get full(): boolean {
    return this.#streams >= this.#maxStreams;
  }

  /** How much of a body may be sent before the origin has taken any notice of it. */
  get windowBytes(): number {
    return this.#session.remoteSettings.initialWindowSize ?? Number.POSITIVE_INFINITY;
  }

  request(headers: OutgoingHttpHeaders, body?: Body): { stream: ClientHttp2Stream; fate(): Fate } {
    const stream = this.#session.request(headers, {
      endStream: !body,
      waitForTrailers: body !== undefined && mayHaveTrailers(body),
    });
    const ahead = this.#streams++;
    stream.on("close", () => this.#streams--);
    return { stream, fate: () => this.#fateOf(stream, ahead) };
  }

  destroy(): void {
    this.#session.destroy();
  }

  get #maxStreams(): number {
    return this.#session.remoteSettings.maxConcurrentStreams ?? USUAL_STREAMS;
  }

  #fateOf({ id, rstCode }: ClientHttp2Stream, ahead: number): Fate {
    const goAway = this.#goAway;
    // A stream without an id was never written.
    if (id === undefined) return "refused";
    if (goAway && id > goAway.lastStreamId) return goAway.lastStreamId > 0 ? "displaced" : "refused";
    // Node gives a GOAWAY's code to every stream, also to those that the origin has taken.
    if (rstCode === constants.NGHTTP2_REFUSED_STREAM && goAway?.code !== rstCode)
      return ahead > 0 && ahead >= this.#maxStreams ? "displaced" : "refused";
    return this.#session.destroyed && !goAway ? "dropped" : "unknown";
  }
}

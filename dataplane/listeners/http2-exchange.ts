import { constants, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { type Header, valuesOf, without } from "../../lib/http/headers.ts";
import { expectsContinue } from "../../lib/http/request.ts";
import { Cancellation } from "../exchange/cancellation.ts";
import { atEndOfTurn } from "../exchange/end-of-turn.ts";
import type { Exchange } from "../exchange/exchange.ts";
import type { Body, Ending, Response } from "../exchange/message.ts";
import { GATHERED_BYTES, MAX_HEADER_BYTES } from "../exchange/message.ts";
import type { ConnectionInfo } from "../gate/pipeline.ts";
import {
  fromHttp2,
  mayHaveTrailers,
  receiveBody,
  SESSION_WINDOW_BYTES,
  STREAM_WINDOW_BYTES,
  sendBody,
  toHttp2,
} from "../relay/http2-messages.ts";
import type { Serving } from "./http1-connection.ts";
import { IDLE_MS } from "./http1-response.ts";
import { startSession } from "./http2-resets.ts";

/** @limit connections :: Header fields in HTTP/2 :: {MAX_FIELDS} :: The stream is reset */
const MAX_FIELDS = 2000;

/**
 * @limit connections :: Streams in a client's HTTP/2 connection :: {MAX_STREAMS} :: The client waits, or the stream is
 * refused
 */
const MAX_STREAMS = 256;
/** A stream writes once in a turn of the event loop, and would otherwise take no more than 16 KiB for that. */
const BATCH_BYTES = 64 * 1024;

/** Host and :authority may both be sent. If they differ, both are kept, and the request is refused for that. */
function headersOf(fields: IncomingHttpHeaders, raw: string[]): Header[] {
  const headers = fromHttp2(raw);
  const authority = fields[":authority"];
  if (authority === undefined) return headers;
  return [
    ["host", authority],
    ...(valuesOf(headers, "host").join() === authority ? without(headers, "host") : headers),
  ];
}

async function send(stream: ServerHttp2Stream, method: string, { status, headers, body }: Response): Promise<Ending> {
  const empty = !body || method === "HEAD" || status === 205;
  stream.respond(toHttp2(headers, { ":status": status }), {
    endStream: empty,
    waitForTrailers: !empty && mayHaveTrailers(body),
    sendDate: false,
  } as object);
  return empty ? "complete" : await sendBody(body, stream, BATCH_BYTES);
}

/** `onOutlast` is called if the stream stays open after its request has ended. */
function http2Exchange(
  stream: ServerHttp2Stream,
  fields: IncomingHttpHeaders,
  raw: string[],
  body: Body | undefined,
  onOutlast: (stream: ServerHttp2Stream) => void,
): Exchange {
  const method = fields[":method"] ?? "";
  const headers = headersOf(fields, raw);
  const cancellation = new Cancellation();
  const upload = Buffer.isBuffer(body?.content) ? undefined : body?.content;
  let owesContinue = expectsContinue({ headers });
  let ending: Ending | undefined;
  const closed = new Promise<void>((resolve) => {
    const onClose = (): void => {
      if (ending !== "complete" || stream.rstCode) cancellation.announce();
      resolve();
    };
    if (stream.destroyed) onClose();
    else stream.on("close", onClose);
  });
  const isOpen = (): boolean => !stream.destroyed && !stream.closed && !stream.headersSent;

  return {
    multiplexed: true,
    method,
    target: fields[":path"] ?? "",
    headers,
    body,
    upgrade: false,
    cancellation,
    inform(head) {
      if (!isOpen() || (head.status === 100 && !owesContinue)) return;
      owesContinue &&= head.status !== 100;
      stream.additionalHeaders(toHttp2(head.headers, { ":status": head.status }));
    },
    async respond(response) {
      if (!isOpen()) {
        stream.destroy();
        return "left";
      }
      ending = await send(stream, method, response).catch((error: Error): Ending => {
        stream.destroy(error);
        return "cut";
      });
      // An origin may answer early and go on reading. If nothing reads the rest, it is thrown away.
      if (upload?.listenerCount("data") === 0) upload.resume();
      if (!upload || upload.readableEnded) await closed;
      else if (!stream.destroyed) onOutlast(stream);
      // HTTP/2 gives a 205 no body, so nothing reads the origin's.
      if (response.status === 205 && response.body) cancellation.announce();
      return ending;
    },
  };
}

/** Serves HTTP/2 inside a tunnel. */
export function serveHttp2({ pass, traffic, limits }: Serving, connection: ConnectionInfo, socket: Socket): void {
  const session = startSession(socket, {
    settings: {
      maxConcurrentStreams: MAX_STREAMS,
      initialWindowSize: STREAM_WINDOW_BYTES,
      maxHeaderListSize: MAX_HEADER_BYTES,
    },
    maxHeaderListPairs: MAX_FIELDS,
    maxSessionMemory: 64,
  });
  const goAway = (): void => session.close();
  traffic.once("draining", goAway);
  session.on("error", () => {}).once("close", () => traffic.off("draining", goAway));
  session.once("connect", () => session.destroyed || session.setLocalWindowSize(SESSION_WINDOW_BYTES));
  session.setTimeout(IDLE_MS, goAway);
  // A tunnel may be half open, so a client that dies without a GOAWAY would otherwise leave its requests parked.
  socket.once("end", () => session.destroy());
  const { streams } = limits.held;
  const { sandboxUid = "" } = connection.client;
  const watchUnsent = (stream: ServerHttp2Stream): void => {
    const cut = (error: Error): unknown => stream.destroy(error);
    stream.on("close", limits.backlogs.watch({ sandboxUid, bytes: () => stream.writableLength, cut }));
  };
  const onStream = (stream: ServerHttp2Stream, fields: IncomingHttpHeaders, flags: number, raw: string[]): void => {
    stream.on("error", () => {});
    // Even a refusal keeps its stream, for as long as the client neither reads nor ends it.
    if (streams.charge(sandboxUid, 1)) return void stream.close(constants.NGHTTP2_REFUSED_STREAM);
    stream.on("close", () => streams.refund(sandboxUid, 1));
    const empty = flags & constants.NGHTTP2_FLAG_END_STREAM || fields["content-length"] === "0";
    const body = empty ? undefined : receiveBody(stream, GATHERED_BYTES.request, stream.state.remoteClose === 1);
    stream.resume();
    atEndOfTurn(() => void pass(connection, http2Exchange(stream, fields, raw, body?.(), watchUnsent)));
  };
  session.on("stream", onStream as () => void);
}

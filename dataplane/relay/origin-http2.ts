import { type ClientHttp2Session, connect, constants } from "node:http2";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { endToEnd, type Header, valuesOf, without } from "../../lib/http/headers.ts";
import { formatOrigin, type Origin } from "../../lib/http/request.ts";
import { connectionReset, StaleConnection, UnreadableResponse } from "../exchange/failure.ts";
import type { Response, ResponseHead } from "../exchange/message.ts";
import { MAX_HEADER_BYTES } from "../exchange/message.ts";
import {
  bodyOf,
  fromHttp2,
  type HeadersListener,
  SESSION_WINDOW_BYTES,
  STREAM_WINDOW_BYTES,
  sendBody,
  toHttp2,
} from "./http2-messages.ts";
import { interimRelay, type Outbound } from "./outbound.ts";

const IDLE_MS = 30_000;
/** What Node assumes until the origin has said. */
const USUAL_STREAMS = 100;
const TE: Header = ["te", "trailers"];

export function openSession(origin: Origin, socket: Socket): ClientHttp2Session {
  const session = connect(formatOrigin(origin), {
    createConnection: () => socket,
    settings: { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES, maxHeaderListSize: MAX_HEADER_BYTES },
    maxHeaderListPairs: 2000,
    maxSessionMemory: 64,
  });
  // Each stream gets the error too.
  session.on("error", () => {});
  session.once("connect", () => session.destroyed || session.setLocalWindowSize(SESSION_WINDOW_BYTES));
  // A quiet stream lives on: `close` only stops new ones.
  session.setTimeout(IDLE_MS, () => session.close());
  return session;
}

const openStreams = new WeakMap<ClientHttp2Session, number>();

function count(session: ClientHttp2Session, change: number): void {
  openStreams.set(session, (openStreams.get(session) ?? 0) + change);
}

/** Node queues a stream past the origin's limit until another ends, which a stream of events may never do. */
export const isFull = (session: ClientHttp2Session): boolean =>
  (openStreams.get(session) ?? 0) >= (session.remoteSettings.maxConcurrentStreams ?? USUAL_STREAMS);

export function sendHttp2(
  session: ClientHttp2Session,
  outbound: Outbound,
  reused: boolean,
): Promise<Response<Readable>> {
  const { request, body, cancellation } = outbound;
  const pseudo = {
    ":method": request.method,
    ":scheme": request.origin.scheme,
    ":authority": valuesOf(request.headers, "host")[0],
    ":path": request.target,
  };
  const headers = toHttp2([...without(request.headers, "host"), ...(outbound.wantsTrailers ? [TE] : [])], pseudo);
  return new Promise((resolve, reject) => {
    const stream = session.request(headers, { endStream: !body, waitForTrailers: Boolean(body) });
    const giveUp = (): unknown => stream.destroy(connectionReset());
    const answered = (): unknown =>
      stream.closed ||
      stream.destroyed ||
      outbound.reservation.linger(new Promise((over) => stream.once("close", over)), stream, giveUp);
    count(session, 1);
    cancellation.listen(giveUp);
    const received = bodyOf(stream);
    // Whoever gives up the body gives up the stream, as with an HTTP/1.1 message.
    received.content.once("close", () => (received.content.readableEnded ? answered() : giveUp()));
    const fail = (error: Error): void => {
      const stale = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM || (reused && session.destroyed);
      reject(stale ? new StaleConnection() : error);
    };
    const inform = interimRelay(outbound);
    const take = (head: ResponseHead, flags: number): void => {
      if (!(head.status >= 100)) throw new UnreadableResponse("its status is broken");
      if (head.status < 200) return void inform(head);
      const empty =
        flags & constants.NGHTTP2_FLAG_END_STREAM || request.method === "HEAD" || [204, 304].includes(head.status);
      resolve(empty ? head : { ...head, body: received });
      if (empty) answered();
    };
    const onHead: HeadersListener = (fields, flags, raw) => {
      // Nothing else catches here, and passing on an interim head can throw.
      try {
        take({ status: Number(fields[":status"]), headers: endToEnd(fromHttp2(raw)) }, flags);
      } catch (error) {
        reject(error);
        giveUp();
      }
    };
    stream.on("error", fail).once("close", () => {
      count(session, -1);
      fail(connectionReset());
    });
    stream.on("headers", onHead as () => void).once("response", onHead as () => void);
    if (body) void sendBody(body, stream);
  });
}

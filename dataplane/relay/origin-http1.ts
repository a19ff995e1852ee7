import { randomUUID } from "node:crypto";
import { Agent, type ClientRequestArgs, request as httpRequest, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { endToEnd, type Header, membersOf, pairs, valuesOf, withHeader, without } from "../../lib/http/headers.ts";
import { expectsContinue } from "../../lib/http/request.ts";
import { MAX_HEADER_BYTES, type Response } from "../exchange.ts";
import { StaleConnection, UnreadableResponse } from "./failure.ts";
import { flushHead, hasHighBytes, toHttp1 } from "./http1-messages.ts";
import { interimRelay, type Outbound, poolKey } from "./outbound.ts";
import { pour } from "./streams.ts";

/** Shorter than the five seconds after which Node and Apache close an idle connection. */
export const IDLE_MS = 4000;

interface PoolOptions extends ClientRequestArgs {
  poolKey: string;
  open(): Promise<Socket>;
}

/** Node's keep-alive pool, with the gate's own keys and connections. */
export class Pool extends Agent {
  constructor() {
    super({ keepAlive: true, timeout: IDLE_MS });
  }

  override getName(options?: ClientRequestArgs): string {
    return (options as PoolOptions).poolKey;
  }

  override createConnection(
    options: ClientRequestArgs,
    done?: (error: Error | null, socket: Socket) => void,
  ): undefined {
    (options as PoolOptions).open().then((socket) => done?.(null, socket), done as (error: Error) => void);
  }
}

const NEVER_CHUNKED = ["GET", "HEAD", "DELETE", "OPTIONS", "TRACE"];

function headersFor({ request, body, wantsTrailers }: Outbound, fresh: boolean): Header[] {
  let headers = request.headers;
  const connection = [request.upgrade ? "Upgrade" : fresh ? "close" : "keep-alive", ...(wantsTrailers ? ["TE"] : [])];
  const framing: Header[] = [["Connection", connection.join(", ")]];
  if (request.upgrade) framing.push(["Upgrade", "websocket"]);
  if (wantsTrailers) framing.push(["TE", "trailers"]);
  const sized = valuesOf(headers, "content-length").length > 0;
  if (body && !sized) framing.push(["Transfer-Encoding", "chunked"]);
  else {
    // Node would announce a chunked body for a POST that has none, and refuses Trailer where none can follow.
    if (!sized && !NEVER_CHUNKED.includes(request.method)) framing.push(["Content-Length", "0"]);
    headers = without(headers, "trailer");
  }
  return [...headers, ...framing];
}

// HTTP/2 sends each cookie as a field of its own, and HTTP/1.1 allows only one (RFC 9113, section 8.2.3).
function joinCookies(headers: Header[]): Header[] {
  const cookies = valuesOf(headers, "cookie");
  return cookies.length > 1 ? withHeader(headers, "cookie", cookies.join("; ")) : headers;
}

function responseOf(message: IncomingMessage, method: string): Response<Readable> {
  const sent = pairs(message.rawHeaders);
  const status = message.statusCode ?? 0;
  if (status < 200) throw new UnreadableResponse("it switches to a protocol that was not asked for");
  if (/[^\t -~\x80-\xff]/.test(message.statusMessage ?? "")) throw new UnreadableResponse("its status line is broken");
  if (!["", "chunked"].includes(membersOf(sent, "transfer-encoding").join())) {
    throw new UnreadableResponse("its Transfer-Encoding is not plain chunked");
  }
  const head = { status, reason: message.statusMessage, headers: endToEnd(sent) };
  const empty =
    method === "HEAD" || status === 204 || status === 304 || Number(valuesOf(sent, "content-length")[0]) === 0;
  if (!empty) return { ...head, body: { content: message, trailers: () => endToEnd(pairs(message.rawTrailers)) } };
  message.resume();
  return head;
}

/** Sends a request over HTTP/1.1, on a pooled connection unless `fresh`. */
export function sendHttp1(
  pool: Pool,
  outbound: Outbound,
  open: () => Promise<Socket>,
  fresh: boolean,
): Promise<Response<Readable>> {
  const { request, body, signal } = outbound;
  let headers = headersFor(outbound, fresh);
  // Expect makes Node flush the head by itself, which would mangle those bytes, so here the gate answers it.
  if (expectsContinue(request) && headers.some(hasHighBytes)) {
    headers = without(headers, "expect");
    outbound.inform({ status: 100, headers: [] });
  }
  const options: PoolOptions = {
    agent: pool,
    poolKey: fresh ? `fresh ${randomUUID()}` : poolKey(outbound),
    open,
    method: request.method,
    path: request.target,
    headers: toHttp1(outbound.multiplexed ? joinCookies(headers) : headers),
    setHost: false,
    maxHeaderSize: MAX_HEADER_BYTES,
  };
  return new Promise((resolve, reject) => {
    const sending = httpRequest(options);
    sending.maxHeadersCount = 0;
    const fail = (error: Error): void => {
      reject(error);
      sending.destroy(error);
    };
    signal.addEventListener("abort", () => fail(signal.reason), { once: true });
    sending.on("error", (error: NodeJS.ErrnoException) => {
      const stale = sending.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
      reject(stale ? new StaleConnection() : error);
    });
    const inform = interimRelay(outbound);
    sending.on("information", ({ statusCode, statusMessage, rawHeaders }) =>
      inform({ status: statusCode, reason: statusMessage, headers: endToEnd(pairs(rawHeaders)) }),
    );
    sending.once("response", (message) => {
      try {
        resolve(
          responseOf(
            message.on("error", () => {}),
            request.method,
          ),
        );
      } catch (error) {
        fail(error as Error);
      }
    });
    sending.once("upgrade", (message, socket, early) => {
      const sent = pairs(message.rawHeaders);
      if (request.upgrade && membersOf(sent, "upgrade").join() === "websocket") {
        socket.setTimeout(0).unshift(early);
        return resolve({ status: 101, reason: message.statusMessage, headers: endToEnd(sent), socket });
      }
      socket.destroy();
      reject(new UnreadableResponse("it switches to a protocol that was not asked for"));
    });
    // The body is touched only once there is a connection, so that a failed dial leaves it whole.
    sending.once("socket", async (socket) => {
      if (!body) return void sending.end();
      if (!Buffer.isBuffer(body.content)) flushHead(sending);
      // Node stops passing this on once the response is whole, although the origin may still be reading.
      const drained = (): boolean => sending.emit("drain");
      socket.on("drain", drained);
      const ending = await pour(body, sending);
      socket.off("drain", drained);
      if (ending === "cut") return fail(new Error("the request's body was cut short"));
      sending.addTrailers(body.trailers());
      sending.end();
    });
  });
}

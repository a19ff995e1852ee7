// A response in HTTP/1.1, for the client.
import { STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { without } from "../../lib/http/headers.ts";
import { type Ending, NO_TRAILERS, type Response, type ResponseHead } from "../exchange/message.ts";
import { type Refusal, refusalResponse } from "../exchange/refusal.ts";
import { formatHead, framingOf, type RequestStart } from "../http1/head.ts";
import { writeMessage } from "../http1/writer.ts";
import { sayAndClose } from "./closing.ts";

/**
 * How long a client's connection is kept between requests.
 * @limit connections :: A client's idle connection :: {IDLE_MS} :: It closes
 */
export const IDLE_MS = 120_000;

const KEEP_ALIVE = `Connection: keep-alive\r\nKeep-Alive: timeout=${IDLE_MS / 1000}\r\n`;
const CLOSE = "Connection: close\r\n";
const NOTHING = { content: Buffer.alloc(0), trailers: NO_TRAILERS };

export function formatResponseHead(
  { status, reason }: ResponseHead,
  headers: ResponseHead["headers"],
  hop = "",
): string {
  return formatHead(`HTTP/1.1 ${status} ${reason ?? STATUS_CODES[status] ?? ""}`, headers, hop);
}

export function writeResponse(
  socket: Socket,
  request: RequestStart,
  response: Response,
  last: boolean,
): Promise<Ending> {
  const { status, headers, body } = response;
  const hop = last ? CLOSE : KEEP_ALIVE;
  if (request.method === "HEAD" || status === 204 || status === 304) {
    return writeMessage(socket, formatResponseHead(response, headers, hop), undefined, 0);
  }
  const framing = framingOf(headers) ?? (request.old ? "close" : "chunked");
  const head =
    framing === "chunked"
      ? formatResponseHead(response, headers, `${hop}Transfer-Encoding: chunked\r\n`)
      : formatResponseHead(response, without(headers, "trailer"), hop);
  return writeMessage(socket, head, body ?? NOTHING, framing);
}

export function refuseAndClose(socket: Socket, refusal: Refusal): void {
  const response = refusalResponse(refusal);
  const head = Buffer.from(formatResponseHead(response, response.headers, CLOSE), "latin1");
  sayAndClose(socket, Buffer.concat([head, (response.body ?? NOTHING).content]));
}

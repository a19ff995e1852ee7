import { type IncomingMessage, ServerResponse, STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { TLSSocket } from "node:tls";
import { endToEnd, type Header, pairs, valuesOf, without } from "../../lib/http/headers.ts";
import { expectsContinue } from "../../lib/http/request.ts";
import type { Ending, Exchange, Response, ResponseHead } from "../exchange.ts";
import { flushHead, toHttp1 } from "../relay/http1-messages.ts";
import { join, pour } from "../relay/streams.ts";

/** Ends a connection so that the other side cannot take it for a clean close. */
export function abort(socket: Duplex): void {
  // A reset fails while the socket's FIN is on its way out, and Node then never closes the descriptor.
  const finishing = socket.writableEnded && socket.writableLength === 0;
  if (socket instanceof TLSSocket || finishing) socket.destroy();
  else (socket as Socket).resetAndDestroy();
}

export function formatHead(startLine: string, headers: Header[]): Buffer {
  const lines = [startLine, ...headers.map(([name, value]) => `${name}: ${value}`)];
  return Buffer.from(`${lines.join("\r\n")}\r\n\r\n`, "latin1");
}

export function formatResponseHead({ status, reason, headers }: ResponseHead): Buffer {
  return formatHead(`HTTP/1.1 ${status} ${reason ?? STATUS_CODES[status] ?? ""}`, headers);
}

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > 0;
}

async function send(message: IncomingMessage, reply: ServerResponse, response: Response): Promise<Ending> {
  const { status, reason, body } = response;
  // Node refuses to announce trailers where none can follow.
  const chunked =
    body &&
    message.httpVersion === "1.1" &&
    message.method !== "HEAD" &&
    valuesOf(response.headers, "content-length").length === 0;
  reply.sendDate = false;
  reply.writeHead(status, reason, toHttp1(chunked ? response.headers : without(response.headers, "trailer")));
  if (body) {
    if (!Buffer.isBuffer(body.content)) flushHead(reply);
    const ending = await pour(body, reply);
    // HTTP/1.0 has no chunks, so only a reset can show that a body of unknown length was cut.
    if (ending === "cut" && message.httpVersion === "1.0") abort(message.socket);
    else if (ending === "cut") reply.destroy();
    if (ending !== "complete") return ending;
    reply.addTrailers(body.trailers());
  }
  return new Promise((resolve) => {
    reply.once("close", () => resolve(reply.writableFinished ? "complete" : "left"));
    reply.end();
  });
}

export function http1Exchange(message: IncomingMessage, reply: ServerResponse, isDraining: () => boolean): Exchange {
  const { socket } = message;
  const headers = pairs(message.rawHeaders);
  const leaving = new AbortController();
  let owesContinue = expectsContinue({ headers });
  let answered = false;

  // A pipelined request has no `close` of its own until its turn comes, so this listens to the connection.
  const onClose = (): void => {
    leaving.abort();
    message.destroy();
    if (!reply.closed && !reply.socket) reply.destroy().emit("close");
  };
  const settle = (): unknown =>
    reply.writableFinished && (!hasBody(message) || message.readableEnded) && socket.off("close", onClose);
  socket.setMaxListeners(0).once("close", onClose);
  message.on("error", () => {}).once("end", settle);
  reply.once("finish", () => {
    // An origin may answer early and go on reading. If nothing reads the rest, it is thrown away.
    if (message.listenerCount("data") === 0) message.resume();
    settle();
  });

  return {
    multiplexed: false,
    method: message.method ?? "",
    target: message.url ?? "",
    headers,
    body: hasBody(message) ? { content: message, trailers: () => endToEnd(pairs(message.rawTrailers)) } : undefined,
    upgrade: false,
    signal: leaving.signal,
    inform(head) {
      if (answered || message.httpVersion === "1.0") return;
      if (head.status !== 100) reply.socket?.write(formatResponseHead(head));
      else if (owesContinue) reply.writeContinue();
      owesContinue &&= head.status !== 100;
    },
    async respond(response) {
      if (leaving.signal.aborted) return "left";
      if (isDraining()) reply.shouldKeepAlive = false;
      answered = true;
      const ending = await send(message, reply, response).catch((): Ending => {
        reply.destroy();
        return "cut";
      });
      if (ending !== "complete") leaving.abort();
      return ending;
    },
  };
}

/** Node hands over the connection of an upgrade request, so its answer is the last one there. */
export function webSocketExchange(message: IncomingMessage, socket: Socket): Exchange {
  const reply = new ServerResponse(message);
  reply.shouldKeepAlive = false;
  reply.assignSocket(socket);
  reply.once("finish", () => socket.end(() => socket.destroy()));
  const hangUp = (): unknown => socket.destroy();
  socket.once("end", hangUp).on("drain", () => reply.emit("drain"));
  const exchange = http1Exchange(message, reply, () => true);
  return {
    ...exchange,
    upgrade: true,
    async respond(response) {
      if (!response.socket) return exchange.respond(response);
      const headers: Header[] = [["Upgrade", "websocket"], ["Connection", "Upgrade"], ...response.headers];
      socket.off("end", hangUp).write(formatResponseHead({ ...response, headers }));
      return join(socket, response.socket, abort);
    },
  };
}

// The HTTP proxy's port. The same server also parses the HTTP/1.1 inside tunnels.
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { parseAuthority } from "../../lib/destination/host.ts";
import { type Header, membersOf, pairs, without } from "../../lib/http/headers.ts";
import { type Exchange, MAX_HEADER_BYTES } from "../exchange.ts";
import type { Gate } from "../gate/gate.ts";
import { type Client, readLogin } from "../gate/identify.ts";
import { type Arrival, pass } from "../gate/pipeline.ts";
import { noteRefusal, openRecord } from "../gate/record.ts";
import { badRequest, type Refusal, refusalResponse } from "../gate/refusal.ts";
import { formatHead, formatResponseHead, hasBody, http1Exchange, webSocketExchange } from "./http1-exchange.ts";
import { serveHttp2 } from "./http2-exchange.ts";
import type { LeafSource } from "./intercept.ts";
import { GREETING_MS } from "./peek.ts";
import { openTunnel, type Tunnelling } from "./tunnel.ts";

const KEEP_ALIVE_MS = 120_000;
const LINGER_MS = 2000;

const PARSER_FAULTS: Record<string, string> = {
  HPE_HEADER_OVERFLOW: `its headers are over ${MAX_HEADER_BYTES / 1024} KiB`,
  HPE_INVALID_URL: "its URL holds a character that must be percent-encoded, such as a space or an accent",
  HPE_INVALID_METHOD: "it does not begin with an HTTP method that the gate knows; the proxy's URL starts with http://",
};

/** Sends last bytes. Closing at once with unread input would reset the connection, and the client could lose them. */
export function sayAndClose(socket: Duplex, bytes: Buffer): void {
  socket.end(bytes);
  socket.resume();
  setTimeout(() => socket.destroy(), LINGER_MS).unref();
}

function refuseAndClose(socket: Duplex, refusal: Refusal): void {
  const { status, headers, body } = refusalResponse(refusal);
  const head = formatResponseHead({ status, headers: [...headers, ["Connection", "close"]] });
  sayAndClose(socket, Buffer.concat(body ? [head, body.content] : [head]));
}

export function createHttpProxy(
  gate: Gate,
  leaves: LeafSource,
  admit: (socket: Socket) => Promise<Client>,
): { server: Server; tunnelling: Tunnelling } {
  const server = createServer({
    maxHeaderSize: MAX_HEADER_BYTES,
    headersTimeout: GREETING_MS,
    requestTimeout: 0,
    keepAliveTimeout: KEEP_ALIVE_MS,
    connectionsCheckingInterval: 5000,
    requireHostHeader: false,
    keepAlive: true,
    keepAliveInitialDelay: 60_000,
  });
  // Node would drop the headers past its count in silence. Their size is limited instead.
  server.maxHeadersCount = 0;

  const arrivals = new WeakMap<Duplex, Promise<Arrival>>();
  const answering = new WeakMap<Duplex, ServerResponse>();
  function arrivalOf(socket: Duplex): Promise<Arrival> {
    const arrival = arrivals.get(socket) ?? admit(socket as Socket).then((client) => ({ client }));
    arrivals.set(socket, arrival);
    return arrival;
  }
  function parse(socket: Socket): void {
    server.emit("connection", socket);
    socket.resume();
  }
  const tunnelling: Tunnelling = {
    gate,
    leaves,
    serve(protocol, socket, arrival) {
      if (protocol === "h2") return serveHttp2(gate, arrival, socket);
      arrivals.set(socket, Promise.resolve(arrival));
      parse(socket);
    },
  };

  function take(socket: Socket, exchange: Exchange): void {
    void gate.traffic.carry(arrivalOf(socket).then((arrival) => pass(gate, arrival, exchange)));
  }

  async function refuseUnread(socket: Duplex, refusal: Refusal, method?: string): Promise<void> {
    const { client, tunnel } = await arrivalOf(socket);
    const { fields, close } = openRecord(gate, client, method);
    noteRefusal(Object.assign(fields, { host: tunnel?.origin.host, port: tunnel?.origin.port }), refusal);
    refuseAndClose(socket, refusal);
    close();
  }

  function onRequest(message: IncomingMessage, reply: ServerResponse): void {
    answering.set(message.socket, reply);
    take(
      message.socket,
      http1Exchange(message, reply, () => gate.traffic.draining),
    );
  }

  /** Node hands over a connection even while an earlier request on it is unanswered. Such a client is cut off. */
  function isFree(socket: Socket): boolean {
    if (answering.get(socket)?.writableFinished === false) socket.destroy();
    return !socket.destroyed;
  }

  function onUpgrade(message: IncomingMessage, socket: Socket, early: Buffer): void {
    if (!isFree(socket)) return;
    const headers: Header[] = pairs(message.rawHeaders);
    socket.unshift(early);
    if (membersOf(headers, "upgrade").join() === "websocket" && message.method === "GET" && !hasBody(message)) {
      take(socket, webSocketExchange(message, socket));
      return;
    }
    // Any other protocol, such as h2c, could carry requests past the gate. A server may ignore an offer to upgrade.
    socket.unshift(
      formatHead(`${message.method} ${message.url} HTTP/${message.httpVersion}`, without(headers, "upgrade")),
    );
    process.nextTick(parse, socket);
  }

  async function onConnect(message: IncomingMessage, socket: Socket, early: Buffer): Promise<void> {
    if (!isFree(socket)) return;
    socket.unshift(early);
    const { client, tunnel } = await arrivalOf(socket);
    const endpoint = parseAuthority(message.url ?? "");
    if (tunnel) return refuseUnread(socket, badRequest("bad_method", "a tunnel cannot hold another"), "CONNECT");
    if (!endpoint) return refuseUnread(socket, badRequest("bad_host", "CONNECT needs a valid HOST:PORT"), "CONNECT");
    await openTunnel(tunnelling, {
      via: "CONNECT",
      socket,
      client,
      endpoint,
      userAgent: message.headers["user-agent"],
      login: readLogin(pairs(message.rawHeaders)),
      accept: () => socket.write("HTTP/1.1 200 Connection established\r\n\r\n"),
      refuse: (refusal) => refuseAndClose(socket, refusal),
    });
  }

  const refused = new WeakSet<Duplex>();
  function onClientError({ code = "" }: NodeJS.ErrnoException, socket: Duplex): void {
    // The parser fails again on each further chunk.
    if (refused.has(socket)) return;
    refused.add(socket);
    const midway = answering.get(socket)?.writableFinished === false;
    if (!code.startsWith("HPE_") || code === "HPE_INVALID_EOF_STATE" || midway) return void socket.destroy();
    void refuseUnread(socket, badRequest(code, PARSER_FAULTS[code] ?? `it is not valid HTTP/1.1 (${code})`));
  }

  server.on("connection", arrivalOf).on("upgrade", onUpgrade).on("connect", onConnect).on("clientError", onClientError);
  for (const event of ["request", "checkContinue", "checkExpectation"]) server.on(event, onRequest);
  return { server, tunnelling };
}

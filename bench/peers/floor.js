// The least that an intercepting proxy can cost on this runtime: TLS on both sides, one header added, and no check.
// It finds where a request starts, and passes all else on unread. It trusts its client to send no chunked body, and to
// leave only between answers. That makes it a yardstick, and of no use as a proxy.
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { connect as connectTls, createSecureContext, TLSSocket } from "node:tls";

const { port, cert, key, originCa, authorization, spliced } = JSON.parse(process.argv[2]);
const leaf = createSecureContext({ cert: readFileSync(cert), key: readFileSync(key) });
const trust = createSecureContext({ ca: readFileSync(originCa) });
const ADDED = `\r\nAuthorization: ${authorization}\r\n\r\n`;
const READ_BYTES = 2 ** 18;
/** Connections to origins that no client has, by host. */
const spares = new Map();
const ignore = () => {};

function pass(bytes, from, to) {
  if (to.write(bytes) || from.isPaused()) return;
  from.pause();
  to.once("drain", () => from.resume());
}

/** The answers on a connection go to whichever client has it. */
function lend(host, client) {
  if (!spares.has(host)) spares.set(host, []);
  const spare = spares.get(host);
  let loan = spare.pop();
  while (loan?.origin.destroyed) loan = spare.pop();
  if (!loan) {
    const origin = connectTls({ host, port: 443, servername: host, secureContext: trust }).setNoDelay();
    loan = { origin };
    origin.on("data", (bytes) => loan.client && pass(bytes, origin, loan.client));
    origin.on("error", ignore).on("close", () => loan.client?.destroy());
  }
  loan.client = client;
  client.on("close", () => {
    loan.client = undefined;
    loan.origin.resume();
    spare.push(loan);
  });
  return loan.origin;
}

function intercept(socket, host) {
  const client = new TLSSocket(socket, { isServer: true, secureContext: leaf }).on("error", ignore);
  let origin;
  let bodyLeft = 0;
  client.on("data", (bytes) => {
    origin ??= lend(host, client);
    if (bodyLeft > 0) {
      bodyLeft -= bytes.length;
      return pass(bytes, client, origin);
    }
    const end = bytes.indexOf("\r\n\r\n");
    // With the client's "close", the origin would end a connection that the next client can use.
    const head = bytes.toString("latin1", 0, end).replace("\r\nConnection: close", "");
    const body = bytes.subarray(end + 4);
    bodyLeft = Number(/\ncontent-length: (\d+)/i.exec(head)?.[1] ?? 0) - body.length;
    if (body.length === 0) origin.write(head + ADDED, "latin1");
    else pass(Buffer.concat([Buffer.from(head + ADDED, "latin1"), body]), client, origin);
  });
}

/** Reads into the same memory again, unless the client's socket still holds it. */
function splice(client, host) {
  let memory = Buffer.allocUnsafe(READ_BYTES);
  const callback = (length) => {
    pass(memory.subarray(0, length), origin, client);
    if (client.writableLength > 0) memory = Buffer.allocUnsafe(READ_BYTES);
  };
  const origin = connect({ host, port: 443, noDelay: true, onread: { buffer: () => memory, callback } });
  client.pipe(origin.on("error", ignore)).on("close", () => client.end());
}

createServer({ noDelay: true }, (socket) => {
  socket.on("error", ignore).once("data", (head) => {
    const host = head.toString("latin1", "CONNECT ".length, head.indexOf(":"));
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    (host === spliced ? splice : intercept)(socket, host);
  });
}).listen(port, "127.0.0.1");

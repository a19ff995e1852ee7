// Node's own HTTP/1.1 parser as an oracle: what it finds in some bytes, with no network.
import { createServer, request } from "node:http";
import { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { latin1 } from "../../support/fuzz.ts";

/** Some servers pad a chunk's size with spaces. The gate takes that, and llhttp only when it is lenient. */
const isPadded = (text) => /\n[0-9a-f]+[\t ]+(;.*)?\r\n/i.test(text);

/** A tab may end any value, but llhttp takes only spaces after this one. */
const bytesOf = (text) => latin1(text.replace(/(?<=(chunked|content-length:[\t ]*\d+)[\t ]*)\t/gi, " "));

const wire = () => new Duplex({ read() {}, write: (_chunk, _, done) => done() }).on("error", () => {});

/** Collects a message's body, and tells `whole` if it ends as its framing says. */
export function collect(message, whole) {
  let body = "";
  message.setEncoding("latin1").on("error", () => {});
  message.on("data", (chunk) => {
    body += chunk;
  });
  message.on("end", () => {
    const { method, url, statusCode: status, rawHeaders, rawTrailers } = message;
    if (message.complete) whole({ method, url, status, rawHeaders, rawTrailers, body });
  });
}

/**
 * The whole requests at the start of a stream. `broken` says that something else follows them, and `unknown` that it
 * has the form of a request line, with a method or a URL that llhttp does not take.
 */
export async function requestsIn(text) {
  const found = { requests: [], broken: false };
  const socket = wire();
  createServer({ requireHostHeader: false, insecureHTTPParser: isPadded(text) })
    .on("request", (message) => collect(message, (whole) => found.requests.push(whole)))
    .on("checkExpectation", (message) => collect(message, (whole) => found.requests.push(whole)))
    .on("clientError", ({ code, bytesParsed }) => {
      const unknown = /METHOD|URL|CONSTANT/.test(code) && /^[^\r\n]* HTTP\/1\.[01]\r\n/.test(text.slice(bytesParsed));
      Object.assign(found, { broken: true, unknown });
    })
    .emit("connection", socket);
  socket.push(bytesOf(text));
  await setImmediate();
  socket.destroy();
  return found;
}

/** The first final response in a stream, if it is whole. `needsEnd` says that only the stream's end settles that. */
export async function responseIn(text, method) {
  const found = { response: undefined, needsEnd: true };
  const socket = wire();
  request({ method, insecureHTTPParser: isPadded(text), createConnection: () => socket })
    .on("response", (message) => collect(message, (response) => Object.assign(found, { response })))
    .on("error", () => {})
    .end();
  await setImmediate();
  socket.push(bytesOf(text));
  await setImmediate();
  found.needsEnd = !found.response;
  socket.push(null);
  await setImmediate();
  socket.destroy();
  return found;
}

// The HTTP/1.1 reader by itself, where a case costs no connection.
import { PassThrough } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Malformed, parseRequest, parseResponse } from "../../../dataplane/http1/head.ts";
import { MessageReader } from "../../../dataplane/http1/reader.ts";
import { endToEnd, pairs } from "../../../lib/http/headers.ts";
import { chunked, holds, latin1, SIZES } from "../../support/fuzz.ts";
import { requestsIn, responseIn } from "./llhttp.ts";
import { requests, responses } from "./messages.ts";

/** The whole messages in a stream, and whether it was refused. */
function read(text, sizes = [text.length], parse = parseRequest) {
  const socket = new PassThrough();
  const found = { messages: [], refused: false };
  let current: object;
  const finish = () => {
    const { head, body } = current;
    const content = Buffer.isBuffer(body?.content) ? body.content : body?.content.read();
    const start = head.status ?? `${head.method} ${head.target}`;
    found.messages.push([start, head.headers, content?.toString("latin1") ?? "", body?.trailers() ?? []]);
    reader.next();
  };
  const reader = new MessageReader(socket, {
    onHead(lines) {
      const head = parse(lines);
      if (head.status < 200) return reader.next();
      const framing = head.status === undefined ? 0 : "close";
      current = { head, body: reader.body([204, 304].includes(head.status) ? 0 : (head.framing ?? framing)) };
      if (!reader.streaming) finish();
    },
    onUnread() {},
    onBodyEnd: finish,
    onEnd(cause) {
      if (cause && !(cause instanceof Malformed)) throw cause;
      found.refused = cause !== undefined;
    },
  });
  reader.next();
  for (const chunk of chunked(latin1(text), sizes)) socket.emit("data", chunk);
  socket.emit("end");
  return found;
}

const asRead = ({ status, method, url, rawHeaders, body, rawTrailers }) => [
  status ?? `${method} ${url}`,
  pairs(rawHeaders),
  body,
  endToEnd(pairs(rawTrailers)),
];

test("the reader finds no request that llhttp does not, and the same ones however the stream is cut", () => {
  const cases = fc.tuple(fc.array(requests, { minLength: 1, maxLength: 2 }), SIZES);
  return holds(600, cases, ["same", "both refuse", "stricter"], async ([pipeline, sizes]) => {
    const text = pipeline.map((any) => any.text).join("");
    const { messages, refused } = read(text);
    expect(read(text, sizes).messages).toEqual(messages);
    if (pipeline.every(({ sound }) => sound)) expect(messages).toHaveLength(pipeline.length);
    const theirs = await requestsIn(text);
    // What follows a connection's last request is never served.
    const over = theirs.unknown || /Connection: close|HTTP\/1\.0/.test(text);
    const compared = over ? messages.slice(0, theirs.requests.length) : messages;
    expect(compared).toEqual(theirs.requests.slice(0, compared.length).map(asRead));
    return refused ? (theirs.broken ? "both refuse" : "stricter") : "same";
  });
});

test("the reader finds the response that llhttp does, or none, however the stream is cut", () =>
  holds(400, fc.tuple(responses, SIZES), ["same", "none"], async ([{ text, sound }, sizes]) => {
    const [first] = read(text, undefined, parseResponse).messages;
    expect(read(text, sizes, parseResponse).messages[0]).toEqual(first);
    if (sound) expect(first).toBeDefined();
    if (!first || text.includes(" 101 ")) return "none";
    const { response } = await responseIn(text, "GET");
    expect(first).toEqual(response && asRead(response));
    return "same";
  }));

const CHUNKED = "Transfer-Encoding: chunked\r\n\r\n";

test.each([
  "Content-Length: 1\r\nContent-Length: 1\r\n\r\na",
  "Content-Length: 1, 1\r\n\r\na",
  "Content-Length: +1\r\n\r\na",
  "Content-Length : 1\r\n\r\na",
  "Content-Length:\r\n 1\r\n\r\na",
  "Content-Length: 1\n\na",
  "X: a\rContent-Length: 1\r\n\r\na",
  "X: \0\r\n\r\n",
  `Content-Length: 5\r\n${CHUNKED}0\r\n\r\n`,
  `Transfer-Encoding: chunked\r\n${CHUNKED}0\r\n\r\n`,
  "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
  `${CHUNKED}1\na\r\n0\r\n\r\n`,
  `${CHUNKED}1\r\na\n0\r\n\r\n`,
  `${CHUNKED}1;\n\r\na\r\n0\r\n\r\n`,
  `${CHUNKED}1;a="\r\n"\r\n0\r\n\r\n`,
  `${CHUNKED}0x1\r\na\r\n0\r\n\r\n`,
  `${CHUNKED}10000000000000001\r\na\r\n0\r\n\r\n`,
  `${CHUNKED}0\r\nGET / HTTP/1.1\r\n\r\n`,
  `${CHUNKED}0\r\nContent-Length: 1\r\n\r\n`,
])("a request or response that goes on with %j is refused", (rest) => {
  expect(read(`POST / HTTP/1.1\r\n${rest}`)).toEqual({ messages: [], refused: true });
  expect(read(`HTTP/1.1 200 OK\r\n${rest}`, undefined, parseResponse)).toEqual({ messages: [], refused: true });
});

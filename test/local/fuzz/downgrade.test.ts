import { createServer } from "node:https";
import fc from "fast-check";
import { expect, test } from "vitest";
import { openTls, readUntil } from "../../support/client.ts";
import { holds, latin1, mostly, oneOf } from "../../support/fuzz.ts";
import { originLeaf } from "../../support/origin.ts";
import { expectPlain, fieldsOf, gateBefore, HANG, HOST, strictOrigin } from "./messages.ts";

// Node's HTTP/2 client would refuse to send most of what follows.
const [DATA, HEADERS, RESET, SETTINGS, GOAWAY] = [0, 1, 3, 4, 7];
const [END_STREAM, END_HEADERS] = [1, 4];
const frame = (type, flags, payload, stream = 1) =>
  String.fromCharCode(0, payload.length >> 8, payload.length & 255, type, flags, 0, 0, 0, stream) + payload;
const literal = (text) => String.fromCharCode(...(text.length < 127 ? [text.length] : [127, text.length - 127])) + text;
const block = (fields) => fields.map(([name, value]) => `\0${literal(name)}${literal(value)}`).join("");

function isAnswered(text) {
  for (let at = 0; at + 9 <= text.length; at += 9 + latin1(text).readUIntBE(at, 3))
    if ([HEADERS, RESET, GOAWAY].includes(text.charCodeAt(at + 3))) return true;
  return false;
}

test("an HTTP/2 request reaches an HTTP/1.1 origin as one request with its own body and fields, or not at all", async () => {
  const origin = await strictOrigin(createServer(originLeaf));
  const gate = await gateBefore(origin, "https");
  const SMUGGLED = `DELETE /v1/orders/7 HTTP/1.1\r\nHost: ${HOST}\r\n\r\n`;
  const hostile = oneOf(
    ...["0", "3", "99", "+5", "5, 5", "05", " 5"].map((length) => ["content-length", length]),
    ...[`a\r\n\r\n${SMUGGLED}`, "a\nx-injected: 1", "a\rx-injected: 1", "a\0", " a", "\xe9"].map((value) => [
      "x-note",
      value,
    ]),
    ...["x-injected: 1\r\nx", "transfer-encoding ", "Content-Length", "x:y", ""].map((name) => [name, "0"]),
    ...[
      ["transfer-encoding", "chunked"],
      ["connection", "content-length"],
      ["host", "b.test"],
      ["te", "gzip"],
    ],
    [":path", "/v1/orders/7"],
  );
  const cases = fc.record({
    method: mostly("POST", "GET", "DELETE", "GET /v1/orders/7 HTTP/1.1\r\nX:", "post"),
    path: mostly("/v1/files/a", "/v1/files/a HTTP/1.1\r\nx-injected: 1\r\nX:", "/v1/files/a b", "/v1/files/\ta"),
    authority: mostly(HOST, `${HOST}\r\nx-injected: 1`, `b.test@${HOST}`),
    fields: fc.array(hostile, { maxLength: 2 }),
    body: oneOf("", "hello", SMUGGLED, `0\r\n\r\n${SMUGGLED}`),
    trailers: fc.option(fc.array(hostile, { minLength: 1, maxLength: 1 }), { freq: 2 }),
  });
  const sent = new Map();
  const check = async (request) => {
    const { method, path, authority, fields, body, trailers } = request;
    const id = `${sent.size}`;
    sent.set(id, request);
    const pseudo = Object.entries({ ":method": method, ":scheme": "https", ":authority": authority, ":path": path });
    const socket = await openTls(gate, HOST, { alpn: ["h2"] });
    const frames = [
      frame(SETTINGS, 0, "", 0),
      frame(HEADERS, END_HEADERS, block([...pseudo, ["x-case", id], ...fields])),
      frame(DATA, trailers ? 0 : END_STREAM, body),
      trailers ? frame(HEADERS, END_HEADERS | END_STREAM, block(trailers)) : "",
    ];
    const answered = readUntil(socket, { test: isAnswered });
    socket.write(`PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n${frames.join("")}`, "latin1");
    await answered;
    socket.destroy();

    const seen = origin.requests.splice(0);
    expect(origin.faults.splice(0)).toEqual([]);
    for (const got of seen) {
      expectPlain(got);
      const [[, of], ...others] = fieldsOf([...got.rawHeaders, ...got.rawTrailers]);
      const meant = sent.get(of);
      sent.set(of, undefined);
      expect([got.method, got.url]).toEqual([meant.method, meant.path]);
      // A stream that is longer than it announced is reset, but what it announced may have gone out by then.
      const announced = meant.fields.filter(([name]) => name === "content-length");
      expect([meant.body, ...announced.map(([, length]) => meant.body.slice(0, length))]).toContain(got.body);
      for (const field of others) expect([...meant.fields, ...(meant.trailers ?? [])]).toContainEqual(field);
    }
    return seen.length > 0 ? "relayed" : "refused";
  };
  await holds(80, cases, ["relayed", "refused"], check, HANG);
  expect(gate.lines.filter(({ event }) => event === "gate_failed")).toEqual([]);
});

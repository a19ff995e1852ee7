// Ambiguous framing over real sockets, with llhttp as the origin and as the judge of what the client's bytes say.
import { createServer } from "node:http";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { closed, dial, readUntil, send, tunnel } from "../../support/client.ts";
import { chunked, holds, latin1, mostly, SIZES } from "../../support/fuzz.ts";
import { TOKEN } from "../../support/gate.ts";
import { startRawOrigin } from "../../support/origin.ts";
import { requestsIn, responseIn } from "./llhttp.ts";
import {
  expectPlain,
  fieldsOf,
  gateBefore,
  HANG,
  HOST,
  numbered,
  POISON,
  requests,
  responses,
  start,
  strictOrigin,
} from "./messages.ts";

async function writeInChunks(socket, text, sizes) {
  // Each write waits for the gate to have read the one before, which gets slow past a few dozen.
  const chunks = chunked(latin1(text), sizes);
  for (const chunk of chunks.slice(0, -24).length
    ? [Buffer.concat(chunks.slice(0, -24)), ...chunks.slice(-24)]
    : chunks)
    await setImmediate(socket.write(chunk));
}

test("an origin gets the allowed requests that llhttp finds in a client's bytes, or fewer, and never another", async () => {
  const origin = await strictOrigin(createServer());
  const gate = await gateBefore(origin);
  const keyOf = ({ method, url, body, rawHeaders }) =>
    JSON.stringify([method, url.replace(/^http:\/\/[^/]*/i, ""), body, fieldsOf(rawHeaders)]);
  const expected = new Map();
  let [number, arrived] = [0, 0];

  const cases = fc.tuple(fc.array(requests, { minLength: 1, maxLength: 3 }), fc.boolean(), SIZES);
  const check = async ([pipeline, tunnelled, sizes]) => {
    const text = numbered(
      `${pipeline.map((any) => any.text).join("")}${start("GET", "files/last", "Connection: close\r\n")}\r\n`,
      ++number,
    );
    const found = await requestsIn(text);
    if (found.unknown) return "unknown to llhttp";
    const allowed = found.requests.filter(({ url }) => !url.endsWith("/v1/orders/7")).map(keyOf);
    for (const key of allowed) expected.set(key, (expected.get(key) ?? 0) + 1);

    const socket = tunnelled ? (await tunnel(gate, `${HOST}:80`)).socket : await dial(gate.port);
    // A stream that ends within a request leaves the gate waiting, so the client goes once it has its answers.
    const waits = !found.broken && !found.requests.at(-1)?.url.endsWith("/last");
    const answered = readUntil(
      socket,
      waits ? new RegExp(`(HTTP/1\\.1 [2-5][^]*?){${found.requests.length}}`) : /(?!)/,
    );
    await writeInChunks(socket, text, sizes);
    const answers = waits && found.requests.length === 0 ? "" : await answered;
    await closed(socket.end().resume());

    const seen = origin.requests.splice(0);
    arrived += seen.length;
    expect(origin.faults.splice(0)).toEqual([]);
    for (const request of seen) {
      expectPlain(request);
      expect(expected.get(keyOf(request)), keyOf(request)).toBeGreaterThan(0);
      expected.set(keyOf(request), expected.get(keyOf(request)) - 1);
      // Only a request that was judged has the credential.
      expect(request.rawHeaders).toContain(`Bearer ${TOKEN}`);
    }
    const complete = allowed.every((key) => expected.get(key) === 0);
    if (pipeline.every(({ sound }) => sound)) expect(complete, answers).toBe(true);
    return found.broken ? (seen.length > 0 ? "broken after a request" : "broken") : complete ? "complete" : "fewer";
  };
  await holds(200, cases, ["complete", "broken"], check, HANG);
  await expect
    .poll(() => gate.records().filter(({ event }) => event === "egress_allow").length)
    .toBeGreaterThanOrEqual(arrived);
  expect(gate.lines.filter(({ event }) => event === "gate_failed")).toEqual([]);
});

test("a client gets the response that llhttp finds in an origin's bytes, or an error, and the next request its own", async () => {
  const scripts = new Map();
  const origin = await startRawOrigin((socket) => {
    socket.on("end", () => socket.end());
    socket.on("data", (head) => {
      const path = `${head}`.split(" ")[1];
      const { text, needsEnd } = scripts.get(path) ?? {
        text: `HTTP/1.1 200 OK\r\nContent-Length: ${path.length}\r\n\r\n${path}`,
      };
      // In one write: bytes that come only after the next request has gone out are its answer, to any client.
      socket[needsEnd ? "end" : "write"](latin1(text));
    });
  });
  const gate = await gateBefore(origin);
  const ask = async (method, path) => {
    const socket = await dial(gate.port);
    socket.write(`${method} http://${HOST}${path} HTTP/1.1\r\nHost: ${HOST}\r\nConnection: close\r\n\r\n`);
    const text = await readUntil(socket, /(?!)/);
    socket.destroy();
    return { text, ...(await responseIn(text, method)) };
  };
  let number = 0;

  const cases = fc.tuple(responses, mostly("GET", "HEAD"), mostly("", POISON, "\r\n", "HTTP/1.1 200 OK\r\nX: "));
  const check = async ([{ text: written, sound }, method, extra]) => {
    const text = numbered(written + extra, ++number);
    const { response: meant, needsEnd } = await responseIn(text, method);
    scripts.set(`/first/${number}`, { text, needsEnd });
    const first = await ask(method, `/first/${number}`);
    const next = await ask("GET", `/next/${number}`);
    expect([`/next/${number}`, ...(needsEnd ? [expect.stringContaining("upstream_error")] : [])]).toContainEqual(
      next.response?.body,
    );

    // A body without framing of its own is cut by a reset, which these bytes do not show.
    const refused = /^x-tidegate-error: upstream_error/im.test(first.text);
    if (sound && extra === "" && method === "GET") expect([refused, first.response?.body]).toEqual([false, meant.body]);
    if (refused || !first.response || (first.needsEnd && !meant)) return refused ? "refused" : "cut";
    expectPlain(first.response);
    const shown = ({ status, body, rawHeaders } = { rawHeaders: [] }) => [status, body, fieldsOf(rawHeaders)];
    expect(shown(first.response)).toEqual(shown(meant));
    return "relayed";
  };
  await holds(150, cases, ["relayed", "refused"], check, HANG);
  expect(origin.connections).toBeLessThan(2 * number);
  expect(gate.lines.filter(({ event }) => event === "gate_failed")).toEqual([]);
});

test.each([
  ["GET", {}],
  ["POST", { Expect: "y 100-continue" }],
  ["POST", { Transfer_Encoding: "chunked" }],
  ["POST", {}],
  ["PUT", { "Content-Type": "text/plain" }],
])(
  "the body of a %s with %j cannot borrow the next credential at an origin that overlooks it",
  async (method, headers) => {
    const heads = [];
    const origin = await startRawOrigin((socket) => {
      let text = "";
      socket.on("data", (chunk) => {
        const parts = (text + chunk).split("\r\n\r\n");
        text = parts.pop();
        heads.push(...parts);
        socket.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".repeat(parts.length));
      });
    });
    const gate = await gateBefore(origin);
    await send(gate, `http://${HOST}/v1/files/a`, { method, headers, body: "DELETE /v1/orders/7 HTTP/1.1\r\nX: " });
    await send(gate, `http://${HOST}/v1/files/b`);
    expect(heads.map((head) => head.split(" HTTP")[0])).toEqual([`${method} /v1/files/a`, "GET /v1/files/b"]);
  },
);

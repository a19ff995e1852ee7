// A client's HTTP/2 connection serves any number of streams, and ends at a flood of resets.
import { once } from "node:events";
import { constants } from "node:http2";
import { Duplex } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ResetFilter } from "../../../dataplane/listeners/reset-filter.ts";
import { closed, openHttp2, openTls, overHttp2 } from "../../support/client.ts";
import { startOrigin } from "../../support/origin.ts";
import { gateFor, HOST } from "./open-shop.ts";

const [DATA, HEADERS, RESET, SETTINGS, GOAWAY] = [0, 1, 3, 4, 7];
const [END_STREAM, END_HEADERS] = [1, 4];

function frame(type, flags, id, payload = []) {
  const head = Buffer.from([0, 0, 0, type, flags, 0, 0, 0, 0]);
  head.writeUIntBE(payload.length, 0, 3);
  head.writeUInt32BE(id, 5);
  return Buffer.concat([head, Buffer.from(payload)]);
}

const PREFACE = Buffer.concat([Buffer.from("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), frame(SETTINGS, 0, 0)]);
const FIELDS = [0x87, 0x84, 1, HOST.length, ...Buffer.from(HOST)];
const get = (id) => frame(HEADERS, END_STREAM | END_HEADERS, id, [0x82, ...FIELDS]);
/** With a Content-Length of 1. */
const post = (id) => frame(HEADERS, END_HEADERS, id, [0x83, ...FIELDS, 0x0f, 0x0d, 1, 0x31]);
const reset = (id, code = constants.NGHTTP2_CANCEL) => frame(RESET, 0, id, [0, 0, 0, code]);
const ids = (count) => Array.from({ length: count }, (_, index) => 2 * index + 1);

/** A client that writes its own frames, since Node's sends no reset on a closed stream. */
async function framer(gate, onFrame = () => {}) {
  const socket = await openTls(gate, HOST, { alpn: ["h2"] });
  let unread = Buffer.alloc(0);
  socket.on("data", (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 9 && unread.length >= 9 + unread.readUIntBE(0, 3)) {
      const [type, flags, id] = [unread[3], unread[4], unread.readUInt32BE(5)];
      if (type === SETTINGS && flags === 0) socket.write(frame(SETTINGS, 1, 0));
      onFrame({ type, flags, id });
      unread = unread.subarray(9 + unread.readUIntBE(0, 3));
    }
  });
  socket.write(PREFACE);
  return socket;
}

test.each([
  ["after its whole answer, as curl 7.88 does", (response) => response.writeHead(204).end(), 32],
  ["in the middle of its answer, with as many open as it may", (response) => response.write("event"), 256],
])("a client may reset every stream %s", async (_, answer, atOnce) => {
  const COUNT = 2000;
  const origin = await startOrigin((_, response) => answer(response));
  const waiting = ids(COUNT);
  const answered = new Set();
  const faults = [];
  let finish: () => void;
  const finished = new Promise((resolve) => (finish = resolve));
  const gate = await gateFor(origin);
  const socket = await framer(gate, ({ type, id }) => {
    if (type === GOAWAY || (type === RESET && !answered.has(id))) finish(faults.push({ type, id }));
    if (type !== HEADERS) return;
    socket.write(Buffer.concat([reset(id), ...waiting.splice(0, 1).map(get)]));
    if (answered.add(id).size === COUNT) finish();
  });
  socket.write(Buffer.concat(waiting.splice(0, atOnce).map(get)));
  await Promise.race([finished, closed(socket)]);
  expect([faults, answered.size]).toEqual([[], COUNT]);
  await expect.poll(() => gate.plane.limits.held.requests.total).toBe(0);
});

test.each([
  ["streams that it resets at once", (id) => [get(id), reset(id)]],
  ["streams that it resets as refused", (id) => [get(id), reset(id, constants.NGHTTP2_REFUSED_STREAM)]],
  ["streams that it makes the gate reset", (id) => [post(id), frame(DATA, END_STREAM, id)]],
  ["resets of one stream", (id) => [id === 1 ? get(1) : Buffer.alloc(0), ...Array(50).fill(reset(1))]],
])("a flood of %s ends the connection, and no other", async (_, framesFor) => {
  const gate = await gateFor(await startOrigin(({ url }, response) => url === "/other" && response.end("ok")));
  const other = await openHttp2(gate, HOST);
  const socket = await framer(gate, ({ type }) => type === GOAWAY && socket.destroy());
  const all = ids(20_000);
  while (all.length > 0 && !socket.destroyed) {
    socket.write(Buffer.concat(all.splice(0, 100).flatMap(framesFor)));
    await new Promise((resolve) => other.ping(resolve));
  }
  await closed(socket);
  expect((await overHttp2(other, { path: "/other" })).text).toBe("ok");
});

test("the filter takes out one reset for each answered stream and no other byte, however the bytes are cut", async () => {
  const lookalike = frame(DATA, 0, 5, reset(1));
  const sent = Buffer.concat([PREFACE, lookalike, reset(1), get(7), reset(7), reset(3), reset(3), lookalike]);
  const expected = Buffer.concat([PREFACE, lookalike, get(7), reset(7), reset(3), lookalike]);
  const cuts = fc.uniqueArray(fc.integer({ min: 1, max: sent.length - 1 }), { maxLength: 60, size: "max" });
  await fc.assert(
    fc.asyncProperty(cuts, async (places) => {
      const socket = new Duplex({ read() {} });
      const filter = new ResetFilter(socket);
      for (const id of [1, 3]) {
        const stream = Object.assign(new Duplex(), { id, headersSent: true });
        filter.track(stream);
        await once(stream.destroy(), "close");
      }
      const passed = [];
      filter.on("data", (chunk) => passed.push(chunk));
      places.sort((a, b) => a - b);
      for (const [index, from] of [0, ...places].entries()) socket.push(sent.subarray(from, places[index]));
      await new Promise(setImmediate);
      expect(Buffer.concat(passed)).toEqual(expected);
    }),
  );
});

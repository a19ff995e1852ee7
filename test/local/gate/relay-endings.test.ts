// Exchanges in which one side is done before the other.
import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { abort } from "../../../dataplane/listeners/closing.ts";
import { dial, openHttp2, openTls, readUntil, send } from "../../support/client.ts";
import { openShop, startGate } from "../../support/gate.ts";
import { startOrigin, startRawOrigin } from "../../support/origin.ts";

const HOST = "api.shop.test";
const SHOP = `https://${HOST}`;
/** More than all the buffers between a client and an origin hold. */
const UPLOAD = Buffer.alloc(24 * 2 ** 20);
const gateFor = (origin) => startGate(openShop(), { origins: { [HOST]: origin } });

/** Sends the body only once the whole answer has come. Resolves when the gate has taken all of it. */
async function uploadLate(gate, h2, meanwhile = () => {}) {
  const sink = h2
    ? (await openHttp2(gate, HOST)).request({ ":method": "PUT", ":path": "/", "content-length": UPLOAD.length })
    : await openTls(gate, HOST);
  if (!h2) sink.write(`PUT / HTTP/1.1\r\nHost: ${HOST}\r\nContent-Length: ${UPLOAD.length}\r\n\r\n`);
  await readUntil(sink, /early\n/);
  const written = new Promise((resolve) => sink.write(UPLOAD, resolve));
  await meanwhile();
  await written;
}

describe.each([false, true])("a client's upload (HTTP/2: %s)", (h2) => {
  const EARLY = "HTTP/1.1 202 Accepted\r\nContent-Length: 6\r\n\r\nearly\n";

  test("goes on to an origin that has answered in full and still reads", async () => {
    let bytes = 0;
    const answer = (socket) =>
      socket.once("data", () => socket.on("data", ({ length }) => (bytes += length)).write(EARLY));
    await uploadLate(await gateFor(await startRawOrigin(answer, { tls: true })), h2);
    await expect.poll(() => bytes).toBe(UPLOAD.length);
  });

  test("does not hang when that origin hangs up", async () => {
    let reading: Promise<{ destroy(): void }[]>;
    const answer = (socket) =>
      socket.once("data", () => {
        reading = once(socket, "data").then(() => [socket]);
        socket.write(EARLY);
      });
    const gate = await gateFor(await startRawOrigin(answer, { tls: true }));
    await uploadLate(gate, h2, async () => (await reading)[0].destroy());
    await expect.poll(gate.records).toMatchObject([{ status: 202 }]);
  });

  test("does not hang when an HTTP/2 origin has answered and closed the stream", async () => {
    const answer = ({ request }, response) => {
      response.end("early\n");
      request.once("data", () => request.stream.close());
    };
    const gate = await gateFor(await startOrigin(answer, { protocol: "h2", streaming: true }));
    await uploadLate(gate, h2);
    await expect.poll(gate.records).toMatchObject([{ status: 200 }]);
  });
});

test.each([
  ["https", 200, { "Content-Encoding": "compress" }, 502],
  ["h2", 200, { "Content-Encoding": "compress" }, 502],
  ["https", 205, {}, 205],
])("a body that is not passed on is cancelled at the origin (%s, %i)", async (protocol, status, headers, seen) => {
  let open = true;
  const origin = await startOrigin(
    (_, response) =>
      response
        .once("close", () => (open = false))
        .writeHead(status, headers)
        .write("more to come"),
    { protocol },
  );
  const session = await openHttp2(await gateFor(origin), HOST);
  const [head] = await once(session.request({ ":path": "/" }).resume(), "response");
  expect(head[":status"]).toBe(seen);
  await expect.poll(() => open).toBe(false);
});

test.each(["gzip", "deflate", "br", "zstd"])("an empty body that is labelled %s is whole", async (coding) => {
  const origin = await startOrigin((_, response) => response.writeHead(200, { "Content-Encoding": coding }).end());
  const gate = await gateFor(origin);
  expect((await send(gate, `${SHOP}/`)).status).toBe(200);
  await expect.poll(gate.records).toHaveLength(1);
  expect(gate.records()[0].detail).toBeUndefined();
});

test("interim responses, which know no backpressure, are passed on only up to a number", async () => {
  const flood = `${"HTTP/1.1 103 Early Hints\r\n\r\n".repeat(500)}HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n`;
  const origin = await startRawOrigin((socket) => socket.once("data", () => socket.write(flood)), { tls: true });
  const socket = await openTls(await gateFor(origin), HOST);
  socket.write(`GET / HTTP/1.1\r\nHost: ${HOST}\r\nExpect: 100-continue\r\n\r\n`);
  const statuses = (await readUntil(socket, / 204 /)).match(/ \d{3} /g).map(Number);
  expect(statuses).toEqual([...Array(16).fill(103), 100, 204]);
});

test("a connection that is aborted just as it ends is closed", async () => {
  const socket = await dial((await startRawOrigin(() => {})).port);
  const events = [];
  socket.on("error", ({ code }) => events.push(code)).on("close", () => events.push("close"));
  socket.end();
  await new Promise(process.nextTick);
  abort(socket);
  await expect.poll(() => events).toEqual(["close"]);
});

// What an origin that misbehaves, or has limits of its own, can cost a sandbox and the gate.
import { connect } from "node:http2";
import { expect, test } from "vitest";
import { openHttp2, openTls, overHttp2, readUntil, send, tunnel } from "../../support/client.ts";
import { crm, egress, policy, shop, startGate } from "../../support/gate.ts";
import { startRawOrigin } from "../../support/origin.ts";
import { KIB, MIB, startCrowd, times } from "./crowd.ts";

const heldBy = (gate, ...limits) => limits.map((limit) => gate.plane.limits.held[limit].total);

const SETTINGS = Buffer.from([0, 0, 0, 4, 0, 0, 0, 0, 0]);
const END_STREAM = 1;
/** A HEADERS frame on the first stream. */
const status = (code, flags = 0) => Buffer.from([0, 0, 5, 1, 4 | flags, 0, 0, 0, 1, 8, 3, ...Buffer.from(code)]);
const isRequest = (chunk) => ["04", "05"].some((flags) => chunk.includes(`01${flags}00000001`, "hex"));

/** An HTTP/2 origin that answers the first request with these frames, and never opens its window. */
async function startFramer(...frames) {
  const origin = await startRawOrigin((socket) => {
    socket.write(SETTINGS);
    socket.on("data", (chunk) => isRequest(chunk) && socket.write(Buffer.concat(frames)));
  });
  const gate = await startGate([egress({ allow: [{ host: "*" }] })], { origins: { "a.test": origin } });
  const { socket } = await tunnel(gate, "a.test:80");
  return { gate, origin, session: connect("http://a.test", { createConnection: () => socket }).on("error", () => {}) };
}

test.each([
  ["at once", [status("099", END_STREAM)]],
  ["after an interim one", [status("103"), status("099"), status("200", END_STREAM)]],
])("a status below 100 is the origin's failure, %s", async (_, frames) => {
  const { session } = await startFramer(...frames);
  expect(await overHttp2(session, { path: "/" })).toMatchObject({ status: 502, error: "upstream_error" });
});

test.each([
  ["an upload", { method: "POST", body: Buffer.alloc(70 * KIB) }, status("413", END_STREAM)],
  ["an answer without a body", { method: "HEAD" }, status("200")],
])("an HTTP/2 stream that its origin leaves open after %s counts until it is given up", async (_, request, answer) => {
  const { gate, session } = await startFramer(answer);
  const { requests } = gate.plane.limits.held;
  await overHttp2(session, { path: "/", ...request });
  await expect.poll(() => gate.records()).toHaveLength(1);
  expect(requests.total).toBe(1);

  const hasty = await startFramer(answer);
  hasty.gate.plane.limits.sizes.bodyMs = 20;
  await overHttp2(hasty.session, { path: "/", ...request });
  await expect.poll(() => heldBy(hasty.gate, "requests")).toEqual([0]);
});

test("a body that an HTTP/1.1 origin answers and never reads stays charged until it is given up", async () => {
  const resources = [...shop(), policy([{ action: "orders.refund", policy: "ALWAYS", when: "body.amount <= 20" }])];
  const early = (socket) => {
    socket.pause().write("HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n");
    gate.plane.limits.sizes.bodyMs = patience.shift();
  };
  const patience = [60_000, 20];
  const origin = await startRawOrigin((socket) => socket.once("data", () => early(socket)), { tls: true });
  const gate = await startGate(resources, { origins: { "api.shop.test": origin } });
  const request = { method: "POST", json: { amount: 1, note: "x".repeat(12 * MIB) } };
  // The second upload is given up, and the first is still there.
  for (let round = 0; round < 2; round++) {
    expect((await send(gate, "https://api.shop.test/v1/orders/1/refund", request)).status).toBe(413);
    await expect.poll(() => heldBy(gate, "connections", "descriptors", "requests")).toEqual([0, 1, 1]);
    expect(Math.floor(heldBy(gate, "buffered_bytes")[0] / (12 * MIB))).toBe(1);
  }
});

test("streams beyond an HTTP/2 origin's limit get another connection, and do not wait for the first to end", async () => {
  const originOptions = { settings: { maxConcurrentStreams: 2 } };
  const { gate, origin, held } = await startCrowd(shop(), { originOptions });
  const session = await openHttp2(gate, "api.shop.test");
  const replies = [];
  for (let index = 0; index < 5; index++) {
    replies.push(overHttp2(session, { path: "/v1/files/hold" }));
    await expect.poll(() => held).toHaveLength(index + 1);
  }
  for (const response of held) response.end("ok");
  await Promise.all(replies);
  await times(5, () => overHttp2(session, { path: "/v1/files/a" }));
  expect(origin.connections).toBe(3);
});

test("an answer that is withheld after a stage has begun to read it gives its connection back", async () => {
  const headers = { "Content-Type": "text/event-stream", "Grpc-Encoding": "gzip" };
  const answer = (_, response) => response.writeHead(200, headers).write(": open\n\n");
  const { gate, origin } = await startCrowd(crm(), { answer });
  const socket = await openTls(gate, "mcp.crm.test");
  socket.write("GET /mcp HTTP/1.1\r\nHost: mcp.crm.test\r\n\r\n");
  expect(await readUntil(socket, /\r\n/)).toMatch(/^HTTP\/1.1 502/);
  await expect.poll(() => origin.sockets.size).toBe(0);
});

import { once } from "node:events";
import { brotliCompressSync, gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { HeldBody } from "../../../dataplane/body/request-body.ts";
import { FLOWING_BYTES } from "../../../dataplane/limits/backlogs.ts";
import { closed, openHttp2, openTls, send, start } from "../../support/client.ts";
import { crm, openShop, policy, shop } from "../../support/gate.ts";
import { startRawOrigin } from "../../support/origin.ts";
import { GREEDY, KIB, LIMITED, MIB, NEIGHBOUR, SIBLING, startCrowd, times } from "./crowd.ts";

const JUDGED = [
  ...shop(),
  policy([
    { action: "orders.refund", policy: "ALWAYS", when: "body.amount <= 20" },
    { action: "orders.refund", policy: "DENY" },
  ]),
];
const JSON_TYPE = { "Content-Type": "application/json" };
const room = (sandbox, process = 100 * sandbox) => ({ buffered_bytes: { sandbox, process } });
const refund = (gate, options) =>
  send(gate, "https://api.shop.test/v1/orders/1/refund", { method: "POST", headers: JSON_TYPE, ...options });
const sized = (bytes) => '{"amount":1}'.padEnd(bytes);

/** Sends all of a body but its last byte. */
async function dribble(gate, bytes, from = GREEDY) {
  const headers = { ...JSON_TYPE, "Content-Length": `${bytes}` };
  const socket = await openTls(gate, "api.shop.test", { from });
  const sending = start(socket, { method: "POST", path: "/v1/orders/1/refund", host: "api.shop.test", headers });
  sending.request.write(sized(bytes - 1));
  return sending;
}

test("bodies that are being read fill their sandbox's room, and leave the others theirs", async () => {
  const { gate, inUse } = await startCrowd(JUDGED, { sizes: room(100 * KIB, 200 * KIB) });
  const slow = await times(3, () => dribble(gate, 30 * KIB));
  await expect.poll(() => inUse("buffered_bytes")).toBeGreaterThan(90 * KIB);
  expect((await refund(gate, { body: sized(4 * KIB) })).text).toBe("ok");
  expect(await refund(gate, { body: sized(11 * KIB) })).toMatchObject(LIMITED);
  expect((await refund(gate, { body: sized(40 * KIB), from: SIBLING })).text).toBe("ok");
  expect(await refund(gate, { body: sized(50 * KIB), from: SIBLING })).toMatchObject(LIMITED);
  expect((await refund(gate, { body: sized(50 * KIB), from: NEIGHBOUR })).text).toBe("ok");

  slow[0].request.destroy();
  for (const { request } of slow.slice(1)) request.end(" ");
  for (const { whole } of slow.slice(1)) expect((await whole()).text).toBe("ok");
  await expect.poll(() => [inUse("buffered_bytes"), inUse("requests")]).toEqual([0, 0]);
});

test("a body that does not arrive in time is refused, and gives its room back", async () => {
  const pushes = shop({ actions: [{ id: "push", match: [{ path: "/v1/{repository}", git: "push" }] }] });
  const { gate, origin, inUse } = await startCrowd(JUDGED, { sizes: { bodyMs: 50 } });
  expect(await (await dribble(gate, KIB)).whole()).toMatchObject({ status: 408, error: "bad_request" });

  gate.apply(pushes);
  const headers = { "Content-Type": "application/x-git-receive-pack-request" };
  const path = "/v1/app/git-receive-pack";
  const push = start(await openTls(gate, "api.shop.test"), { method: "POST", path, host: "api.shop.test", headers });
  push.request.write("00");
  expect(await push.whole()).toMatchObject({ status: 408, error: "bad_request" });
  await expect.poll(() => [origin.requests, inUse("buffered_bytes")]).toEqual([[], 0]);
});

test("a denied body stays charged for as long as its client does not take the refusal", async () => {
  const { gate, inUse } = await startCrowd(JUDGED);
  const session = await openHttp2(gate, "api.shop.test");
  await new Promise((done) => session.settings({ initialWindowSize: 0 }, done));
  const stream = session.request({ ":method": "POST", ":path": "/v1/orders/1/refund", ...JSON_TYPE });
  const [head] = await once(stream.end('{"amount":21}'.padEnd(50 * KIB)), "response");
  expect([head[":status"], inUse("buffered_bytes") > 50 * KIB]).toEqual([403, true]);
  session.destroy();
  await expect.poll(() => inUse("buffered_bytes")).toBe(0);
});

test("large heads are charged, whole or not", async () => {
  const { gate, read, inUse } = await startCrowd(shop(), { sizes: room(50 * KIB) });
  const halfway = async () => {
    const socket = await openTls(gate, "api.shop.test");
    socket.write(`GET /${"x".repeat(56 * KIB)}`);
    return socket;
  };
  await halfway();
  await expect.poll(() => inUse("buffered_bytes")).toBeGreaterThan(40 * KIB);
  await closed((await halfway()).resume());
  expect((await read(GREEDY, { headers: { Cookie: "x".repeat(9 * KIB) } })).text).toBe("ok");
  expect(await read(GREEDY, { headers: { Cookie: "x".repeat(10 * KIB) } })).toMatchObject(LIMITED);
});

test("what a request decompresses to is charged, and so is brotli's window", async () => {
  const { gate } = await startCrowd(JUDGED, { sizes: room(MIB) });
  const packed = (coding, body) => refund(gate, { body, headers: { ...JSON_TYPE, "Content-Encoding": coding } });
  expect((await packed("gzip", gzipSync(sized(60 * KIB)))).text).toBe("ok");
  expect(await packed("gzip", gzipSync(sized(MIB)))).toMatchObject(LIMITED);
  expect(await packed("br", brotliCompressSync(sized(20)))).toMatchObject(LIMITED);
});

test("responses that a sandbox does not read are cut once they fill its room", async () => {
  const content = Buffer.alloc(2 * MIB);
  const answer = ({ url }, response) => response.end(url.includes("large") ? content : "ok");
  const { gate, read, inUse, refusals } = await startCrowd(openShop(), {
    answer,
    originOptions: { maxSessionMemory: 100 },
    sizes: room(MIB),
  });
  const session = await openHttp2(gate, "api.shop.test");
  for (let count = 0; count < 8; count++)
    session
      .request({ ":path": "/large" })
      .on("error", () => {})
      .pause();
  await expect.poll(async () => (await refusals())["buffered_bytes sandbox"]).toBeGreaterThanOrEqual(5);
  expect(inUse("buffered_bytes")).toBeLessThanOrEqual(MIB);
  expect((await read(SIBLING)).text).toBe("ok");
  session.destroy();
  await expect.poll(() => [inUse("buffered_bytes"), inUse("requests")]).toEqual([0, 0]);
});

describe("a body that comes whole in one turn", () => {
  const SIZE = 40 * KIB;
  async function startWhole(sizes) {
    const answer = `HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: ${SIZE}\r\n\r\n${"a".repeat(SIZE)}`;
    const origin = await startRawOrigin((socket) => socket.once("data", () => socket.end(answer)), { tls: true });
    return startCrowd(openShop(), { origins: { "api.shop.test": origin }, sizes });
  }
  async function deafSession(gate) {
    const session = await openHttp2(gate, "api.shop.test");
    await new Promise((done) => session.settings({ initialWindowSize: 0 }, done));
    return session;
  }

  test("is charged while its client does not read it", async () => {
    const { gate, inUse } = await startWhole();
    const session = await deafSession(gate);
    await once(session.request({ ":path": "/" }), "response");
    await expect.poll(() => inUse("buffered_bytes")).toBeGreaterThanOrEqual(SIZE - FLOWING_BYTES);
    session.destroy();
    await expect.poll(() => inUse("buffered_bytes")).toBe(0);
  });

  test("also if its request has ended with the upload still open", async () => {
    const { gate, inUse } = await startWhole();
    const session = await deafSession(gate);
    await once(session.request({ ":method": "PUT", ":path": "/" }), "response");
    await expect.poll(() => [inUse("requests"), inUse("buffered_bytes")]).toEqual([0, SIZE - FLOWING_BYTES]);
    session.destroy();
    await expect.poll(() => inUse("buffered_bytes")).toBe(0);
  });

  test("reaches a client that reads although there is no room", async () => {
    const { read } = await startWhole(room(SIZE - KIB));
    for (const h2 of [false, true]) expect((await read(GREEDY, { h2 })).text).toBe("a".repeat(SIZE));
  });

  test("is charged once while its request waits", async () => {
    const body = { content: Buffer.alloc(SIZE) };
    const { gate, inUse } = await startCrowd([], { sizes: room(SIZE + KIB) });
    const [first, second] = [0, 1].map(() => new HeldBody(gate.plane.limits, "a"));
    const exchange = { body, headers: [], inform() {}, cancellation: {} };
    expect([first.takeArrived(exchange), inUse("buffered_bytes")]).toEqual([undefined, SIZE]);
    expect([await first.read(exchange), inUse("buffered_bytes")]).toEqual([undefined, SIZE]);
    expect(second.takeArrived(exchange)).toMatchObject({ detail: "buffered_bytes" });
    first.release();
  });
});

test("uploads that an origin does not read are cut once they fill their sandbox's room", async () => {
  const options = { answer: () => {}, originOptions: { streaming: true }, sizes: room(MIB) };
  const { gate, inUse, refusals } = await startCrowd(openShop(), options);
  const session = await openHttp2(gate, "api.shop.test");
  for (let count = 0; count < 8; count++)
    session
      .request({ ":method": "PUT", ":path": "/file" })
      .on("error", () => {})
      .write(Buffer.alloc(MIB));
  await expect.poll(async () => (await refusals())["buffered_bytes sandbox"]).toBeGreaterThanOrEqual(5);
  await expect.poll(() => inUse("requests")).toBeLessThanOrEqual(3);
});

test("a response's decoder is charged while it runs", async () => {
  const answer = ({ url }, response) => {
    response.writeHead(200, { "Content-Encoding": "gzip" }).write(gzipSync("ok"));
    if (!url.includes("hold")) response.end();
  };
  const { gate, read, inUse } = await startCrowd(openShop(), { answer, sizes: room(512 * KIB) });
  const session = await openHttp2(gate, "api.shop.test");
  const hold = () => session.request({ ":path": "/hold" }).on("error", () => {});
  hold();
  expect(gunzipSync((await read(GREEDY)).body).toString()).toBe("ok");
  hold();
  await expect.poll(() => [inUse("buffered_bytes"), inUse("requests")]).toEqual([512 * KIB, 2]);
  const withheld = await send(gate, "https://api.shop.test/hold");
  expect(withheld).toMatchObject({ status: 502, error: "upstream_error" });
  expect(withheld.text).toMatch(/waiting in the gate's memory.*was carried out/);
});

test("a response may decompress to so many bytes and 250 times its size, and is cut beyond that", async () => {
  const member = gzipSync(Buffer.alloc(MIB));
  const answer = ({ url }, response) =>
    response
      .writeHead(200, { "Content-Encoding": "gzip" })
      .end(Buffer.concat(Array(Number(url.slice(1))).fill(member)));
  const { gate, refusals } = await startCrowd(openShop(), { answer, sizes: { decodedBytes: 2 * MIB } });
  const most = Math.floor((2 * MIB) / (MIB - 250 * member.length));
  expect(gunzipSync((await send(gate, `https://api.shop.test/${most}`)).body)).toHaveLength(most * MIB);
  await expect(send(gate, `https://api.shop.test/${most + 1}`)).rejects.toThrow();
  expect(await refusals()).toEqual({ "decompressed_size sandbox": 1 });
});

test("a list of tools is charged", async () => {
  const list = (bytes) => '{"id":1,"result":{"tools":[]}}'.padEnd(bytes);
  const answer = ({ headers }, response) => response.writeHead(200, JSON_TYPE).end(list(Number(headers.size)));
  const { gate, inUse } = await startCrowd(crm(), { answer, sizes: room(10 * KIB) });
  const json = { jsonrpc: "2.0", id: 1, method: "tools/list" };
  const ask = (size) => send(gate, "https://mcp.crm.test/mcp", { method: "POST", json, headers: { size } });
  expect((await ask(`${9 * KIB}`)).status).toBe(200);
  expect(await ask(`${10 * KIB}`)).toMatchObject({ status: 502, error: "upstream_error" });
  await expect.poll(() => inUse("buffered_bytes")).toBe(0);
});

test("a body that is held is charged once, also while it waits in the socket of an origin that does not read", async () => {
  const origin = await startRawOrigin((socket) => socket.pause(), { tls: true });
  const { gate, inUse } = await startCrowd(JUDGED, { origins: { "api.shop.test": origin } });
  const sweeps = vi.fn(() => 0);
  onTestFinished(gate.plane.limits.backlogs.watch({ sandboxUid: "", bytes: sweeps }));
  const swept = (count) => expect.poll(() => sweeps.mock.calls.length).toBeGreaterThan(count);
  const { request } = await dribble(gate, 16 * MIB);
  await expect.poll(() => inUse("buffered_bytes")).toBeGreaterThan(16 * MIB);
  await swept(sweeps.mock.calls.length + 1);
  const held = inUse("buffered_bytes");
  request.end(" ");
  await expect.poll(() => origin.connections, { timeout: 10_000 }).toBe(1);
  await swept(sweeps.mock.calls.length + 2);
  expect(inUse("buffered_bytes") - held).toBeLessThan(16 * KIB);
});

test("a sweep of many streams lets the event loop turn, and charges all that have not ended meanwhile", async () => {
  const { gate, inUse } = await startCrowd(JUDGED);
  const seen = [];
  let turned = false;
  const bytes = () => {
    if (seen.push(turned) === 1)
      setImmediate(() => {
        turned = true;
        ends.at(-1)();
      });
    return FLOWING_BYTES + 1;
  };
  const ends = Array.from({ length: 5000 }, () => gate.plane.limits.backlogs.watch({ sandboxUid: "", bytes }));
  await expect.poll(() => inUse("buffered_bytes")).toBe(4999);
  expect([seen[0], seen[4998]]).toEqual([false, true]);
  for (const end of ends) end();
  expect(inUse("buffered_bytes")).toBe(0);
});

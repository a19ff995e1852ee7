// What an origin provably did not process arrives exactly once, and nothing else is repeated.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { constants, createSecureServer } from "node:http2";
import { buffer } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { Cancellation } from "../../../dataplane/exchange/cancellation.ts";
import { Unprocessed } from "../../../dataplane/exchange/failure.ts";
import { OriginConnection } from "../../../dataplane/relay/origin-http1.ts";
import { pairs } from "../../../lib/http/headers.ts";
import { closed, dial, openHttp2, overHttp2, send } from "../../support/client.ts";
import { openShop, policy, shop, startGate } from "../../support/gate.ts";
import { originLeaf, serve, startRawOrigin } from "../../support/origin.ts";
import { KIB, MIB } from "../limits/crowd.ts";
import { begin, HOST, SHOP } from "./open-shop.ts";

const { NGHTTP2_NO_ERROR, NGHTTP2_INTERNAL_ERROR, NGHTTP2_REFUSED_STREAM } = constants;

const refuse = (stream) => stream.close(NGHTTP2_REFUSED_STREAM);
const goAwayBefore = (code) => (stream) => stream.session.goaway(code, stream.id - 2);
const afterReading = (bytes, act) => (stream) => {
  let left = bytes;
  stream.on("data", ({ length }) => {
    if (left > 0 && left <= length) act(stream);
    left -= length;
  });
};

/** The origin treats the first streams to other paths than /warm with `turns`, and carries out the rest. */
async function setUp(turns, { resources = openShop(), settings, ...options } = {}) {
  const origin = await serve(createSecureServer({ ...originLeaf, settings }));
  const seen = { offered: 0, done: [] };
  origin.server.on("stream", async (stream, head) => {
    stream.on("error", () => {});
    const path = head[":path"];
    const turn = !path.endsWith("/warm") && turns[seen.offered++];
    if (turn) return turn(stream);
    let trailers = [];
    stream.once("trailers", (_fields, _flags, raw) => (trailers = pairs(raw)));
    const chunks = [];
    await new Promise((ended) => stream.on("data", (chunk) => chunks.push(chunk)).once("end", ended));
    if (!path.endsWith("/warm")) seen.done.push({ path, body: Buffer.concat(chunks).toString("base64"), trailers });
    if (!stream.closed) stream.respond({ ":status": 200 }, { endStream: true });
  });
  const gate = await startGate(resources, { origins: { [HOST]: origin }, ...options });
  // From here on the connection is a reused one, and a GOAWAY has a stream to name.
  await send(gate, `${SHOP}/v1/files/warm`, { h2: true });
  return { gate, origin, seen, buffered: () => gate.plane.limits.held.buffered_bytes.total };
}

describe.each([
  ["REFUSED_STREAM", refuse],
  ["a graceful GOAWAY", goAwayBefore(NGHTTP2_NO_ERROR)],
  ["a GOAWAY with an error", goAwayBefore(NGHTTP2_INTERNAL_ERROR)],
])("after %s", (_, turnAway) => {
  test.each([
    ["a DELETE without a body", "DELETE", undefined, 0, true],
    ["a POST that has been sent whole", "POST", 100, 100, true],
    ["a POST that is still being sent", "POST", 3 * MIB, 200 * KIB, true],
    ["a small POST in HTTP/1.1", "POST", 100, 0, false],
    ["a large POST in HTTP/1.1", "POST", 3 * MIB, 200 * KIB, false],
  ])("%s arrives once", async (_, method, bytes, read, h2) => {
    const { gate, seen, buffered } = await setUp([read ? afterReading(read, turnAway) : turnAway]);
    if (!h2) await send(gate, `${SHOP}/warm`);
    const body = bytes && randomBytes(bytes);
    expect((await send(gate, `${SHOP}/a`, { method, body, h2 })).status).toBe(200);
    expect(seen).toEqual({ offered: 2, done: [{ path: "/a", body: body?.toString("base64") ?? "", trailers: [] }] });
    await expect.poll(buffered).toBe(0);
  });

  test("an approved request arrives once, on its one approval", async () => {
    const { gate, seen } = await setUp([turnAway], { resources: shop(), asks: true });
    const reply = send(gate, `${SHOP}/v1/orders/7/refund`, { method: "POST", json: { amount: 5 }, h2: true });
    await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
    await gate.decide((await gate.approvals())[0], { decision: "APPROVED" });
    expect((await reply).status).toBe(200);
    expect(seen).toMatchObject({ offered: 2, done: [{ body: btoa('{"amount":5}') }] });
    expect(await gate.approvals()).toHaveLength(1);
  });
});

test.each([10, 2 * MIB])("a body of %i bytes keeps its order and trailers through several refusals", async (bytes) => {
  const turns = [500 * KIB, 1, 100 * KIB].map((read) => afterReading(Math.min(read, bytes), refuse));
  const { gate, seen } = await setUp(turns);
  const [body, trailers] = [randomBytes(bytes), [["x-sum", "7"]]];
  const reply = await overHttp2(await openHttp2(gate, HOST), { method: "POST", path: "/a", body, trailers });
  expect(reply.status).toBe(200);
  expect(seen).toEqual({ offered: 4, done: [{ path: "/a", body: body.toString("base64"), trailers }] });
});

test("a burst gets through an origin that takes two streams on a connection", async () => {
  const { gate, seen } = await setUp([], { settings: { maxConcurrentStreams: 2 } });
  const session = await openHttp2(gate, HOST);
  const paths = Array.from({ length: 40 }, (_, index) => `/${index}`);
  const replies = await Promise.all(paths.map((path) => overHttp2(session, { method: "POST", path, body: "x" })));
  expect(replies.map(({ status }) => status)).toEqual(paths.map(() => 200));
  expect(seen.done.map(({ path }) => path).sort()).toEqual(paths.sort());
});

const dropConnection = (stream) => stream.session.destroy();
const goAwayAfter = (code) => (stream) => {
  const { session } = stream;
  session.goaway(code, stream.id);
  setImmediate(() => session.destroy());
};

describe.each(["GET", "POST"])("a %s that may have been processed is not repeated", (method) => {
  test.each([
    ["another reset", (stream) => stream.close(NGHTTP2_INTERNAL_ERROR)],
    ["a GOAWAY that covers it", goAwayAfter(NGHTTP2_NO_ERROR)],
    ["a GOAWAY that covers it and has the code REFUSED_STREAM", goAwayAfter(NGHTTP2_REFUSED_STREAM)],
    [
      "an interim response and then REFUSED_STREAM",
      (stream) => {
        stream.additionalHeaders({ ":status": 103 });
        stream.session.ping(() => refuse(stream));
      },
    ],
    ["a closed session", dropConnection],
  ])("after %s", async (_, turn) => {
    const { gate, seen } = await setUp([turn]);
    const reply = await send(gate, `${SHOP}/a`, { method, h2: true, body: method === "POST" ? "x" : undefined });
    expect([reply.status, reply.json().message]).toEqual([502, expect.stringContaining("may have been carried out")]);
    expect(seen).toEqual({ offered: 1, done: [] });
  });
});

test.each([
  ["GET", 200, 2],
  ["PUT", 502, 1],
  ["DELETE", 502, 1],
  ["POST", 502, 1],
])("a %s on a connection that breaks without a word gets %i", async (method, status, offered) => {
  const { gate, origin, seen } = await setUp([() => [...origin.sockets][0].destroy()]);
  expect([(await send(gate, `${SHOP}/a`, { method, h2: true })).status, seen.offered]).toEqual([status, offered]);
});

test("an approved GET on a connection that breaks is not repeated", async () => {
  const resources = [...shop(), policy([{ action: "orders.read", policy: "ASK" }])];
  const { gate, origin, seen } = await setUp([() => [...origin.sockets][0].destroy()], { resources, asks: true });
  const reply = send(gate, `${SHOP}/v1/orders/7`, { h2: true });
  await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
  await gate.decide((await gate.approvals())[0], { decision: "APPROVED" });
  expect([(await reply).status, seen.offered]).toEqual([502, 1]);
});

test("an origin that refuses everything is given up, and the client hears that a repeat is safe", async () => {
  const { gate, seen } = await setUp(Array(20).fill(refuse));
  const reply = await send(gate, `${SHOP}/a`, { method: "POST", body: "x", h2: true });
  expect([reply.status, reply.json().message]).toEqual([502, expect.stringContaining("safe to send it again")]);
  expect(seen).toEqual({ offered: 9, done: [] });
  await expect.poll(() => gate.records().at(-1).detail).toBe("not_processed");
});

test("a request that the policy no longer allows is not sent again", async () => {
  const deny = (stream) => {
    refuse(stream);
    gate.apply([...shop({ urls: [`${SHOP}/*`], actions: [] }), policy([{ action: "*", policy: "DENY" }])]);
  };
  const { gate, seen } = await setUp([deny]);
  expect((await send(gate, `${SHOP}/a`, { method: "POST", body: "x", h2: true })).status).toBe(502);
  expect(seen).toEqual({ offered: 1, done: [] });
});

describe("the copy of a streamed body", () => {
  async function upload(bytes, options) {
    const streams = [];
    const world = await setUp([afterReading(bytes, (stream) => streams.push(stream))], options);
    const { sink, response } = await begin(world.gate, true, { method: "POST" });
    sink.write(Buffer.alloc(bytes));
    await expect.poll(() => streams).toHaveLength(1);
    return { ...world, stream: streams[0], response };
  }

  test("is charged until the origin responds", async () => {
    const { buffered, stream, response } = await upload(500 * KIB);
    expect(buffered()).toBeGreaterThanOrEqual(500 * KIB);
    stream.respond({ ":status": 200 });
    await response;
    await expect.poll(buffered).toBe(0);
  });

  test.each([
    ["past the origin's window", 2 * MIB, {}],
    ["past its own limit", 17 * MIB, { settings: { initialWindowSize: 2 ** 30 } }],
    [
      "when the sandbox is short of room",
      600 * KIB,
      { sizes: { buffered_bytes: { sandbox: MIB, process: 64 * MIB } } },
    ],
  ])("is given up %s, and then no part of the body is sent again", async (_, bytes, options) => {
    const { buffered, stream, response, seen } = await upload(bytes, options);
    await expect.poll(buffered).toBe(0);
    refuse(stream);
    const { status, body } = await response;
    expect([status, `${(await once(body, "data"))[0]}`]).toEqual([502, expect.stringContaining("not carried out")]);
    expect(seen).toEqual({ offered: 1, done: [] });
  });
});

test("an HTTP/1.1 request whose connection ends before it is written counts as unprocessed", async () => {
  let received: Promise<Buffer>;
  const origin = await startRawOrigin((socket) => (received = buffer(socket)));
  const socket = await dial(origin.port);
  await expect.poll(() => origin.connections).toBe(1);
  const connection = new OriginConnection(socket, { idle: [] });
  const body = { content: Buffer.from("{}"), trailers: () => [] };
  const request = { method: "POST", target: "/", headers: [["Content-Length", "2"]] };
  const sending = connection.send({ request, body, cancellation: new Cancellation() }, false);
  connection.onEnd();
  await expect(sending).rejects.toSatisfy((error) => error instanceof Unprocessed && error.body === body);
  await closed(socket);
  expect(await received).toHaveLength(0);
});

// How long connections live, on both sides, and what one connection may do.
import { once } from "node:events";
import { constants } from "node:http2";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { closed, dial, openHttp2, openTls, readUntil, send, tunnel } from "../../support/client.ts";
import { openShop, sandbox, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin, startRawOrigin } from "../../support/origin.ts";

const HOST = "api.shop.test";
const SHOP = `https://${HOST}`;
const GET = `GET / HTTP/1.1\r\nHost: ${HOST}\r\n\r\n`;
const gateFor = (origin, options) => startGate(openShop(), { origins: { [HOST]: origin }, ...options });

function ownClock() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
}

/** Answers each request with the same bytes, in one write. */
const answering = (bytes) => startRawOrigin((socket) => socket.on("data", () => socket.write(bytes)), { tls: true });

describe("a client's connection", () => {
  test("may take 30 seconds over a head, however it dribbles", async () => {
    const gate = await gateFor(await startOrigin());
    ownClock();
    const socket = await openTls(gate, HOST);
    // An answer on another connection shows that the gate has read what was sent before.
    const dribble = (text) => socket.write(text) && send(gate, `${SHOP}/`);
    await dribble("GET / HTTP/1.1\r\n");
    vi.advanceTimersByTime(29_999);
    await dribble(`Host: ${HOST}\r\n`);
    expect(gate.records().filter(({ event }) => event === "egress_block")).toEqual([]);
    vi.advanceTimersByTime(1);
    expect(await readUntil(socket)).toMatch(/^HTTP\/1.1 400 .*took more than 30 seconds/s);
    expect(gate.records()).toContainEqual(expect.objectContaining({ host: HOST, detail: "headers_too_slow" }));
  });

  test("is closed after two idle minutes, but not while it waits for an answer", async () => {
    const origin = await startOrigin(() => {});
    const gate = await gateFor(origin);
    ownClock();
    const [busy, silent] = [await openTls(gate, HOST), await dial(gate.port)];
    busy.write(GET);
    const [, response] = await once(origin.server, "request");
    vi.advanceTimersByTime(600_000);
    await closed(silent.resume());
    response.end("late");
    expect(await readUntil(busy, /late/)).toMatch(/^HTTP\/1.1 200/);
    await send(gate, "http://tidegate.internal/");
    vi.advanceTimersByTime(120_000);
    await closed(busy.resume());
  });

  test.each([
    ["its first bytes", ""],
    ["its TLS handshake", "\x16\x03\x01"],
  ])("may take 30 seconds over %s in a tunnel", async (_, bytes) => {
    const gate = await gateFor(await startOrigin());
    await send(gate, `${SHOP}/`);
    ownClock();
    const { socket } = await tunnel(gate, `${HOST}:443`);
    socket.write(bytes, "latin1");
    await send(gate, `${SHOP}/`);
    vi.advanceTimersByTime(30_000);
    expect(await readUntil(socket)).toBe("");
  });

  test("may send 64 KiB of head, and no byte more", async () => {
    const gate = await gateFor(await startOrigin(undefined, { protocol: "https" }));
    const ask = async (size) => {
      const socket = await openTls(gate, HOST);
      socket.write(GET.replace(/\r\n$/, `A: ${"a".repeat(size - GET.length - 5)}\r\n\r\n`));
      return readUntil(socket, /ok$/);
    };
    expect(await ask(65_536)).toMatch(/^HTTP\/1.1 200/);
    expect(await ask(65_537)).toMatch(/^HTTP\/1.1 400 .*over 64 KiB/s);
  });

  test("gets the answers to pipelined requests in their order", async () => {
    const gate = await gateFor(await startOrigin(({ url, body }, response) => response.end(`<${url}${body}>`)));
    const socket = await openTls(gate, HOST);
    const post = (path) => `POST ${path} HTTP/1.1\r\nHost: ${HOST}\r\nContent-Length: 1\r\n\r\n!\r\n`;
    socket.write(post("/1") + post("/2") + GET);
    expect((await readUntil(socket, /<\/>/)).match(/<.*?>/g)).toEqual(["</1!>", "</2!>", "</>"]);
  });

  test("has 256 HTTP/2 streams at once, and is ended if it resets them in a flood", async () => {
    const origin = await startOrigin(() => {});
    const gate = await gateFor(origin);
    const session = await openHttp2(gate, HOST);
    expect((await once(session, "remoteSettings"))[0].maxConcurrentStreams).toBe(256);
    let resets = 0;
    for (; !session.closed && !session.destroyed && resets < 20_000; resets += 50) {
      const streams = Array.from({ length: 50 }, () => session.request({ ":path": "/" }).on("error", () => {}));
      await new Promise((resolve) => session.ping(resolve));
      for (const stream of streams) stream.close(constants.NGHTTP2_CANCEL);
    }
    expect(resets).toBeGreaterThanOrEqual(1000);
    expect(resets).toBeLessThan(20_000);
    expect((await send(gate, "http://tidegate.internal/")).status).toBe(200);
  });
});

describe("a connection to an origin", () => {
  const OK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n";

  test.each([
    ["a plain answer", `${OK}\r\nok`, 1],
    ["Connection: close", `${OK}Connection: close\r\n\r\nok`, 2],
    ["HTTP/1.0", `${OK.replace("1.1", "1.0")}\r\nok`, 2],
    ["a keep-alive time of a second", `${OK}Keep-Alive: timeout=1\r\n\r\nok`, 2],
    ["bytes past the answer", `${OK}\r\nok${OK}\r\nno`, 2],
  ])("after %s, two requests take as many connections as they must", async (_, bytes, connections) => {
    const origin = await answering(bytes);
    const gate = await gateFor(origin);
    for (const _ of [1, 2]) expect((await send(gate, `${SHOP}/`)).text).toBe("ok");
    expect(origin.connections).toBe(connections);
  });

  test("is closed within an idle minute, and the next resumes its TLS session, for that sandbox only", async () => {
    const origin = await startOrigin(({ request }, response) => response.end(`${request.socket.isSessionReused()}`));
    const gate = await gateFor(origin);
    gate.sandboxes.put(sandbox({ id: "other", addresses: ["127.0.0.2"] }));
    ownClock();
    expect((await send(gate, `${SHOP}/`)).text).toBe("false");
    const [first] = origin.sockets;
    vi.advanceTimersByTime(55_000);
    await closed(first);
    expect((await send(gate, `${SHOP}/`)).text).toBe("true");
    expect((await send(gate, `${SHOP}/`, { from: "127.0.0.2" })).text).toBe("false");
  });

  /** Sends each request after its pause, and gives the number of connections that the origin has had by then. */
  async function afterPauses(origin, gate, steps) {
    const counts = [];
    for (const [seconds, method] of steps) {
      vi.advanceTimersByTime(seconds * 1000);
      expect((await send(gate, `${SHOP}/`, { method })).text).toBe("ok");
      counts.push(origin.connections);
    }
    return counts;
  }

  test("outlasts a pause, and takes a POST once its origin has been seen to wait longer", async () => {
    const origin = await answering(`${OK}\r\nok`);
    const gate = await gateFor(origin);
    ownClock();
    const steps = [
      [0, "GET"],
      [30, "GET"],
      [3, "POST"],
      [30, "POST"],
      [28, "POST"],
      [30, "POST"],
    ];
    expect(await afterPauses(origin, gate, steps)).toEqual([1, 1, 1, 2, 2, 3]);
  });

  test("takes no POST around the time at which its origin has hung up before", async () => {
    const origin = await answering(`${OK}\r\nok`);
    const gate = await gateFor(origin);
    const descriptors = () => gate.plane.limits.held.descriptors.total;
    ownClock();
    expect(
      await afterPauses(origin, gate, [
        [0, "POST"],
        [50, "POST"],
        [20, "POST"],
      ]),
    ).toEqual([1, 2, 2]);
    vi.advanceTimersByTime(10_000);
    for (const socket of origin.sockets) socket.end();
    await expect.poll(descriptors).toBe(0);
    expect(
      await afterPauses(origin, gate, [
        [0, "POST"],
        [8, "POST"],
        [9.9, "POST"],
      ]),
    ).toEqual([3, 3, 4]);
  });

  test.each([
    ["its origin's keep-alive time", `${OK}Keep-Alive: timeout=20\r\n\r\nok`, {}, 19],
    [
      "four seconds, if its sandbox is short of sockets",
      `${OK}\r\nok`,
      { descriptors: { sandbox: 100, process: 100 } },
      4,
    ],
  ])("is closed within %s", async (_, bytes, sizes, seconds) => {
    const origin = await answering(bytes);
    const gate = await gateFor(origin, { sizes });
    if (sizes.descriptors) gate.plane.limits.held.descriptors.charge(gate.sandbox.uid, 40);
    ownClock();
    expect(
      await afterPauses(origin, gate, [
        [0, "GET"],
        [seconds - 0.5, "GET"],
        [seconds, "GET"],
      ]),
    ).toEqual([1, 1, 2]);
  });
});

describe("a compressed answer that has come whole", () => {
  const fetchOf = async (body) => {
    const head = `HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: ${body.length}\r\n\r\n`;
    return send(await gateFor(await answering(Buffer.concat([Buffer.from(head), body]))), `${SHOP}/`);
  };

  test("passes as it is if it holds no secret", async () => {
    const body = gzipSync("harmless ".repeat(100), { level: 9 });
    expect((await fetchOf(body)).body).toEqual(body);
  });

  test.each([
    ["in its text", gzipSync(`${TOKEN} `.repeat(20))],
    ["in a second member", Buffer.concat([gzipSync("one"), gzipSync(`${TOKEN} `.repeat(20))])],
    [
      "in the file's name",
      Buffer.concat([Buffer.from(`\x1f\x8b\b\b\0\0\0\0\0\x03${TOKEN}\0`, "latin1"), gzipSync("x").subarray(10)]),
    ],
  ])("loses a secret %s", async (_, body) => {
    const { body: seen } = await fetchOf(body);
    expect(`${seen}${gunzipSync(seen)}`).not.toContain(TOKEN);
  });
});

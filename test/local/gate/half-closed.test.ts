// A splice or a WebSocket in which one side has ended.
import { once } from "node:events";
import { createServer } from "node:tls";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { closed, openTls, readUntil, tunnel } from "../../support/client.ts";
import { egress, startGate } from "../../support/gate.ts";
import { originLeaf, serve, startRawOrigin } from "../../support/origin.ts";
import { gateFor, HOST } from "./open-shop.ts";

const FIVE_MINUTES = 5 * 60_000;

async function splice() {
  const origin = await startRawOrigin((socket) => socket.write("hello"));
  const accepted = once(origin.server, "connection");
  const gate = await startGate([egress({ allow: [{ host: "*", ports: [22], tcp: true }] })], {
    origins: { "a.test": origin },
  });
  const { socket } = await tunnel(gate, "a.test:22", { allowHalfOpen: true });
  await readUntil(socket, /hello/);
  return { gate, client: socket, origin: (await accepted)[0] };
}

async function webSocket() {
  const server = await serve(createServer({ ...originLeaf, allowHalfOpen: true }));
  const gate = await gateFor(server);
  const client = await openTls(gate, HOST, { allowHalfOpen: true });
  client.write(`GET / HTTP/1.1\r\nHost: ${HOST}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n`);
  const [origin] = await once(server.server, "secureConnection");
  await readUntil(
    origin.on("error", () => {}),
    /\r\n\r\n/,
  );
  origin.write("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n");
  await readUntil(client, /\r\n\r\n/);
  return { gate, client, origin };
}

/** A whole binary frame of a WebSocket, which to a splice is just bytes. */
const MESSAGE = "\x82\x04more";

async function passes(from, to) {
  from.write(MESSAGE, "latin1");
  expect(await readUntil(to, /more/)).toBe(MESSAGE);
}

describe.each([
  ["a splice that its client has ended", splice, "client", "origin"],
  ["a splice that its origin has ended", splice, "origin", "client"],
  ["a WebSocket that its client has ended", webSocket, "client", "origin"],
])("%s", (_, open, first, second) => {
  test("carries a slow answer, and gives its descriptors back after five silent minutes", async () => {
    const { gate, [first]: ended, [second]: other } = await open();
    const { descriptors } = gate.plane.limits.held;
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    ended.end();
    await once(other.resume(), "end");
    for (let round = 0; round < 3; round++) {
      vi.advanceTimersByTime(FIVE_MINUTES - 1);
      await passes(other, ended);
    }
    expect(descriptors.total).toBe(2);
    vi.advanceTimersByTime(FIVE_MINUTES);
    vi.useRealTimers();
    await expect.poll(() => descriptors.total).toBe(0);
    await closed(ended.resume());
    // The silence is a failure, so it must not look like the end of the answer.
    if (open === splice) expect(ended.errored?.code).toBe("ECONNRESET");
    await expect.poll(gate.records).toHaveLength(1);
  });
});

test("a splice that neither side has ended may be silent for any time", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { client, origin } = await splice();
  vi.advanceTimersByTime(100 * FIVE_MINUTES);
  await passes(client, origin);
});

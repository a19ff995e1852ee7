// What crosses the wire of a WebSocket that the gate reads: echoes, extensions, sizes and malformed frames.
import { once } from "node:events";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Receiver, Sender } from "ws";
import { formatFrames } from "../../../dataplane/protocols/websocket/frames.ts";
import { MessageReader } from "../../../dataplane/protocols/websocket/reader.ts";
import { egress, openShop, resource, secret, shop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const URL_ = "https://api.shop.test/v1/live";
const JUDGED = shop({ actions: [{ id: "live", default: "ALWAYS", match: [{ path: "/v1/live", websocket: {} }] }] });
const MASK = "*".repeat(TOKEN.length);
const MIB = 1024 * 1024;

async function setUp(resources, options = {}) {
  const origin = echoing(await startOrigin(undefined, { protocol: "https" }));
  const gate = await startGate(resources, { origins: { "api.shop.test": origin }, ...options });
  const opened = await openWebSocket(gate, URL_);
  const held = () => gate.plane.limits.held.buffered_bytes.total;
  return { origin, gate, held, peer: origin.peers[0], ...opened };
}

const frame = (payload, options) =>
  Buffer.concat(Sender.frame(Buffer.from(payload), { fin: true, opcode: 1, mask: true, ...options }));

describe.each([
  ["judged", JUDGED],
  ["only scrubbed", openShop()],
])("on a socket that is %s", (_, resources) => {
  test.each([
    ["text", (peer) => peer.send(`a ${TOKEN} z`)],
    ["binary", (peer) => peer.send(Buffer.from(`a ${TOKEN} z`))],
    ["a message that the origin would compress", (peer) => peer.send(`a ${TOKEN} z`, { compress: true })],
    [
      "fragments with pings between them",
      (peer) => {
        for (const character of `a ${TOKEN} `) {
          peer.send(character, { fin: false });
          peer.ping();
        }
        peer.send("z");
      },
    ],
  ])("the credential is removed from %s", async (_, send) => {
    const { peer, next } = await setUp(resources);
    send(peer);
    expect(await next()).toBe(`a ${MASK} z`);
  });

  test("and from a ping, a pong and a close reason", async () => {
    const { peer, client, next } = await setUp(resources);
    const controls = Promise.all([once(client, "ping"), once(client, "pong")]);
    peer.ping(TOKEN);
    peer.pong(TOKEN);
    peer.close(4001, `bad key ${TOKEN}`);
    expect((await controls).map(String)).toEqual([MASK, MASK]);
    expect(await next()).toEqual({ code: 4001, reason: `bad key ${MASK}` });
  });

  test("every length of message arrives as it was, with its type, and nothing stays charged", async () => {
    const { client, held } = await setUp(resources);
    for (const length of [0, 1, 125, 126, 65_535, 65_536, 5 * MIB]) {
      for (const binary of [false, true]) {
        const sent = Buffer.alloc(length, binary ? "\xff\x00a" : "abc", "latin1");
        client.send(sent, { binary });
        const [data, isBinary] = await once(client, "message");
        expect([data.equals(sent), isBinary]).toEqual([true, binary]);
      }
    }
    await expect.poll(held).toBe(0);
  });

  test("a message of the origin's that is too large ends the socket unread", async () => {
    const { peer, next, held } = await setUp(resources);
    peer.send(Buffer.alloc(32 * MIB + 1));
    expect((await next()).reason).toMatch(/^upstream_error/);
    await expect.poll(held).toBe(0);
  });

  test("what a client does not read is charged, and holds the origin back", async () => {
    const { peer, client, held, next } = await setUp(resources);
    client.pause();
    for (let count = 0; count < 4; count++) peer.send(Buffer.alloc(16 * MIB));
    await expect.poll(held).toBeGreaterThan(16 * MIB);
    expect([held() < 33 * MIB, peer.bufferedAmount > 0]).toEqual([true, true]);
    client.resume();
    for (let count = 0; count < 4; count++) expect((await next()).length).toBe(16 * MIB);
  });

  test("an origin that compresses unasked is not heard", async () => {
    const origin = await startOrigin(undefined, { protocol: "https" });
    const head = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Extensions: permessage-deflate";
    origin.server.on("upgrade", (_, socket) => socket.write(`HTTP/1.1 101 OK\r\n${head}\r\n\r\n`));
    const gate = await startGate(resources, { origins: { "api.shop.test": origin } });
    expect((await openWebSocket(gate, URL_)).error).toBe("upstream_error");
    await expect.poll(() => gate.plane.limits.held.requests.total).toBe(0);
  });
});

test("a provider's masked fields are masked in a message", async () => {
  const spec = { provider: "github", urls: ["https://api.shop.test/*"], credentials: { secretRef: { name: "shop" } } };
  const { peer, next } = await setUp([
    secret("shop", { access_token: TOKEN }),
    resource("ExternalApp", "shop", { ...spec, actions: JUDGED[1].spec.actions }),
  ]);
  peer.send('{"temp_clone_token":"abcd"}');
  expect(await next()).toBe('{"temp_clone_token":"****"}');
});

test("a socket that needs neither judging nor scrubbing is a plain copy, with its compression", async () => {
  const { client, ask, signer } = await setUp([egress({ allow: [{ host: "*", intercept: "Always" }] })]);
  const sent = "x".repeat(33 * MIB);
  expect([signer, client.extensions, (await ask(sent)) === sent]).toEqual(["gate", "permessage-deflate", true]);
});

describe("a judged socket closes, and the origin gets nothing of", () => {
  const announcing = (length) => {
    const head = Buffer.from([0x81, 0xff, ...Array(12).fill(0)]);
    head.writeBigUInt64BE(BigInt(length), 2);
    return head;
  };
  const START = frame("a", { fin: false });

  test.each([
    ["an unmasked frame", frame("a", { mask: false }), 1002],
    ["a compressed frame", frame("a", { rsv1: true }), 1002],
    ["an unknown opcode", frame("a", { opcode: 3 }), 1002],
    ["a continuation of nothing", frame("a", { opcode: 0 }), 1002],
    ["a message inside another", Buffer.concat([START, frame("b")]), 1002],
    ["a fragmented ping", frame("a", { opcode: 9, fin: false }), 1002],
    ["a long ping", frame("a".repeat(126), { opcode: 9 }), 1002],
    ["a message over 32 MiB", announcing(32 * MIB + 1), 1009],
    ["the longest frame there is", announcing(2n ** 64n - 1n), 1009],
    ["fragments over 32 MiB", Buffer.concat([START, announcing(32 * MIB).fill(0x80, 0, 1)]), 1009],
    ["a message beyond the sandbox's share", announcing(2 * MIB), 1008],
    [
      "endless empty fragments",
      Buffer.concat([START, ...Array(5000).fill(frame("", { opcode: 0, fin: false }))]),
      1008,
    ],
  ])("%s", async (_, bytes, code) => {
    const sizes = { buffered_bytes: { sandbox: MIB, process: 64 * MIB } };
    const { origin, socket, next, held, gate } = await setUp(JUDGED, { sizes });
    socket.write(Buffer.concat([bytes, frame("after")]));
    expect((await next()).code).toBe(code);
    await expect.poll(gate.records).toMatchObject([{ status: 101, detail: expect.stringMatching(/frame|size|bytes/) }]);
    await expect.poll(held).toBe(0);
    expect(origin.messages).toEqual([]);
  });

  test("a message that is never finished", async () => {
    const { origin, socket, next } = await setUp(JUDGED, { sizes: { bodyMs: 1 } });
    socket.write(START);
    expect([(await next()).reason, origin.messages]).toEqual([expect.stringMatching(/^bad_request/), []]);
  });
});

test("the reader and the writer agree with ws, however a stream is cut", () => {
  const fragments = fc.array(fc.uint8Array({ maxLength: 300, size: "max" }), { minLength: 1, maxLength: 3 });
  const cuts = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });
  fc.assert(
    fc.property(fc.array(fragments), cuts, fc.boolean(), (messages, sizes, mask) => {
      const frames = messages.flatMap((parts) =>
        parts.map((part, at) => frame(part, { mask, opcode: at === 0 ? 2 : 0, fin: at === parts.length - 1 })),
      );
      const wire = Buffer.concat(frames);
      const reader = new MessageReader({ charge: () => undefined, refund: () => {} }, mask);
      const read = [];
      for (let at = 0, turn = 0; at < wire.length; turn++) {
        const end = at + sizes[turn % sizes.length];
        read.push(...reader.read(wire.subarray(at, end)));
        at = end;
      }
      const received = [];
      new Receiver({ isServer: mask }).on("message", (data) => received.push(data)).write(formatFrames(read, mask));
      const hex = (bytes) => Buffer.from(bytes).toString("hex");
      expect(received.map(hex)).toEqual(messages.map((parts) => parts.map(hex).join("")));
    }),
    { numRuns: 500 },
  );
});

// GraphQL and git's commands over real sockets, in the framings that the real clients do not send.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { command, forge, forgePolicy, fourRules, graphqlShop, NEW, packets } from "../../support/apps.ts";
import { openTls, send, start } from "../../support/client.ts";
import { zstdFrame } from "../../support/codings.ts";
import { runs } from "../../support/fuzz.ts";
import { policy, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const GRAPHQL = "https://api.shop.test/v1/graphql";
const PUSH = "/acme/app.git/git-receive-pack";
/** It makes a new branch, but for main. */
const commandFor = (ref) => (ref.endsWith("/main") ? command(ref) : `${"0".repeat(40)} ${NEW} ${ref}`);
const pushTo = (ref, pack = randomBytes(300_000)) =>
  Buffer.concat([packets(`${commandFor(ref)}\0report-status`, null), Buffer.from("PACK"), pack]);

async function setUp({ more = [], asks = false, ...options } = {}) {
  const origin = await startOrigin(undefined, options);
  const resources = [...graphqlShop(), ...forge(), forgePolicy(fourRules()), ...more];
  const gate = await startGate(resources, { origins: { "api.shop.test": origin, "git.test": origin }, asks });
  const push = (body, more) => send(gate, `https://git.test${PUSH}`, { method: "POST", body, ...more });
  return { origin, gate, push };
}

test.each([
  ["identity", (same) => same],
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["deflate", deflateRawSync],
  ["br", brotliCompressSync],
  ["zstd", zstdFrame],
])("a push and a mutation in %s are judged decompressed, and forwarded as sent", async (coding, encode) => {
  const { origin, gate, push } = await setUp();
  for (const [h2, framing] of [[true], [false], [false, { "Transfer-Encoding": "chunked" }]]) {
    const headers = { "Content-Encoding": coding, "Content-Type": "application/json", ...framing };
    const query = encode(Buffer.from('{"query":"mutation { deleteOrder }"}'));
    expect((await send(gate, GRAPHQL, { method: "POST", headers, body: query, h2 })).json().message).toContain(
      '"orders.delete" on ExternalApp "shop" is denied by policy (deleteOrder)',
    );
    const small = Buffer.alloc(8);
    expect(await push(encode(pushTo("refs/heads/main", small)), { headers, h2 })).toMatchObject({ status: 403 });
    for (const plain of [pushTo("refs/heads/agent/a"), pushTo("refs/heads/agent/a", small), packets(null)]) {
      const body = encode(plain);
      expect((await push(body, { headers, h2 })).status).toBe(200);
      expect(origin.requests.pop().body.equals(body)).toBe(true);
    }
  }
  expect(origin.requests).toEqual([]);
});

test("a push whose commands cannot be reached is refused", async () => {
  const { origin, push } = await setUp();
  const headers = { "Content-Encoding": "gzip" };
  const emptyBlocks = Buffer.concat([gzipSync("").subarray(0, 10), Buffer.alloc(5e6, Buffer.of(0, 0, 0, 255, 255))]);
  const replies = [
    await push(pushTo("refs/heads/agent/a", Buffer.alloc(0)), { headers }),
    await push(emptyBlocks, { headers, h2: true }),
    await push("{}"),
  ];
  expect(replies.map((reply) => reply.json().message)).toEqual(
    ["Content-Encoding says", "too long", "not a git push"].map((why) => expect.stringContaining(why)),
  );
  expect(origin.connections).toBe(0);
});

test("a push that expects 100 gets it, and its pack reaches the origin before it ends", async () => {
  const { origin, gate } = await setUp({ streaming: true });
  const headers = { Expect: "100-continue", "Transfer-Encoding": "chunked" };
  const { request, whole } = start(await openTls(gate, "git.test"), {
    method: "POST",
    path: PUSH,
    host: "git.test",
    headers,
  });
  request.flushHeaders();
  await once(request, "continue");
  request.write(pushTo("refs/heads/agent/a", Buffer.alloc(8)));
  await expect.poll(() => origin.requests).toHaveLength(1);
  request.end("the rest");
  expect((await whole()).status).toBe(200);
});

test("a WebSocket at the GraphQL path might be any of its actions", async () => {
  const { origin, gate } = await setUp();
  const headers = {
    Connection: "Upgrade",
    Upgrade: "websocket",
    "Sec-WebSocket-Key": "a2V5",
    "Sec-WebSocket-Version": "13",
  };
  expect((await send(gate, `${GRAPHQL}?query={order}`, { headers })).json().message).toMatch(
    /opens a WebSocket.* might be the action "orders.delete"/,
  );
  expect(origin.connections).toBe(0);
});

test("a grant for unspecified covers the same GraphQL fields, and nothing unreadable", async () => {
  const { gate } = await setUp({ asks: true, more: [policy([{ action: "orders.delete", policy: "ASK" }])] });
  const post = (json) => send(gate, GRAPHQL, { method: "POST", json });
  const asked = async (json) => {
    const reply = post(json);
    await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
    return { reply, approval: (await gate.approvals("pending"))[0] };
  };
  const first = await asked({ query: "{ coupons staff }" });
  await gate.decide(first.approval, "session-grant");
  expect((await first.reply).status).toBe(200);
  expect((await post({ query: "{ a: staff(first: 1) order }" })).status).toBe(200);

  for (const json of [
    { query: "{ staff salaries }" },
    { query: "mutation { staff }" },
    { query: "{ staff }", id: "1" },
  ]) {
    const { reply, approval } = await asked(json);
    expect(approval.grantable).toBe(json.id === undefined);
    await gate.decide(approval, { decision: "REJECTED" });
    expect((await reply).error).toBe("user_rejected");
  }
});

test("no compression or framing of a denied body reaches the origin", async () => {
  const { origin, gate } = await setUp({ more: [policy([{ action: "unspecified", policy: "ALWAYS" }])] });
  const denied = fc.constantFrom(
    [GRAPHQL, Buffer.from('{"query":"mutation { deleteOrder }"}')],
    [`https://git.test${PUSH}`, pushTo("refs/heads/main", Buffer.alloc(8))],
  );
  const inMembers = (body, cut) => Buffer.concat([gzipSync(body.subarray(0, cut)), gzipSync(body.subarray(cut))]);
  const encoding = fc.constantFrom(
    ["gzip", inMembers],
    ["X-GZIP", inMembers],
    ["identity, gzip", (body) => gzipSync(body)],
    ["identity", (body) => gzipSync(body)],
    ["gzip, gzip", (body) => gzipSync(gzipSync(body))],
    ["gzip", (body) => body],
    ["deflate", (body) => deflateRawSync(body)],
    ["deflate", (body, cut) => Buffer.concat([deflateSync(body.subarray(0, cut)), deflateSync(body.subarray(cut))])],
    ["br", (body) => brotliCompressSync(body)],
    ["zstd", (body) => body],
    ["zstd", (body, cut) => Buffer.concat([zstdFrame(body.subarray(0, cut)), zstdFrame(body.subarray(cut))])],
  );
  const framing = fc.constantFrom({ h2: true }, {}, { headers: { "Transfer-Encoding": "chunked" } });
  const property = fc.asyncProperty(
    denied,
    encoding,
    fc.integer({ min: 1, max: 30 }),
    framing,
    async ([url, body], [coding, encode], cut, more) => {
      const headers = { "Content-Type": "application/json", "Content-Encoding": coding, ...more.headers };
      const { error } = await send(gate, url, { ...more, method: "POST", headers, body: encode(body, cut) });
      expect(["policy_denied", "bad_request"]).toContain(error);
    },
  );
  await fc.assert(property, runs(60));
  expect(origin.connections).toBe(0);
});

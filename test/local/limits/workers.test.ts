import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { INLINE } from "../../../dataplane/workers/jobs.ts";
import { FairQueue } from "../../../lib/async/fair-queue.ts";
import { leniently } from "../../../lib/policy/cel/comparison.ts";
import { parseCondition } from "../../../lib/policy/cel/condition.ts";
import { within } from "../../../lib/step-budget.ts";
import { openTls, readUntil, send } from "../../support/client.ts";
import { crm, policy, shop } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";
import { GREEDY, KIB, LIMITED, MIB, NEIGHBOUR, SIBLING, startCrowd } from "./crowd.ts";

const refundsIf = (when, otherwise = "DENY") => [
  ...shop(),
  policy([
    { action: "orders.refund", policy: "ALWAYS", when },
    { action: "orders.refund", policy: otherwise },
  ]),
];
const SMALL_REFUNDS = refundsIf("body.amount <= 20");
const NOTE = "x".repeat(100 * KIB);
/** Only a worker judges a body with this in it. */
const LONG = "x".repeat(INLINE.jsonBytes);
const REFUND = "https://api.shop.test/v1/orders/1/refund";
const refund = (gate, json, from = GREEDY) => send(gate, REFUND, { method: "POST", json, from });
const numbers = (length) => Array.from({ length }, (_, index) => index);

test("namespaces take turns, and so do their sandboxes, and a namespace runs one job at a time", async () => {
  const order = async (slots) => {
    const queue = new FairQueue(slots, 1);
    const log = [];
    const run = (name) => queue.take(name[0], undefined, async () => log.push(name), name.slice(0, 2));
    await Promise.all(["ax1", "ax2", "ax3", "ax4", "ay1", "bz1", "bz2"].map(run));
    return log.join(" ");
  };
  expect(await order(1)).toBe("ax1 bz1 ay1 bz2 ax2 ax3 ax4");
  expect(await order(2)).toBe("ax1 bz1 ay1 bz2 ax2 ax3 ax4");
});

test("while a large body is being judged, small ones pass, and so do another tenant's large ones", async () => {
  const sizes = { worker_jobs: { sandbox: 2, process: 100 }, jobMs: 600_000 };
  const { gate, inUse } = await startCrowd(SMALL_REFUNDS, { sizes });
  const { workers } = gate.plane;
  expect((await refund(gate, { amount: 1 })).text).toBe("ok");
  expect(workers.pids).toEqual([]);
  expect((await refund(gate, { amount: 1, note: LONG })).text).toBe("ok");

  // A stopped worker stands for a job of any length.
  const [busy] = workers.pids;
  process.kill(busy, "SIGSTOP");
  const large = [refund(gate, { amount: 1, note: LONG }), refund(gate, { amount: 21, note: LONG })];
  await expect.poll(() => inUse("worker_jobs")).toBe(2);
  expect(await refund(gate, { amount: 1, note: LONG })).toMatchObject(LIMITED);
  for (const from of [GREEDY, SIBLING]) expect((await refund(gate, { amount: 1 }, from)).text).toBe("ok");
  expect((await refund(gate, { amount: 1, note: LONG }, NEIGHBOUR)).text).toBe("ok");
  expect(inUse("worker_jobs")).toBe(2);

  process.kill(busy, "SIGCONT");
  expect((await Promise.all(large)).map(({ status }) => status)).toEqual([200, 403]);
  await expect.poll(() => inUse("buffered_bytes")).toBe(0);
});

test("a long conversation is judged without a worker, unless a condition reads all of it", async () => {
  const { gate } = await startCrowd(refundsIf("body.amount <= 20 || size(body.turns) < 0"));
  const turns = numbers(500).map(() => ({ role: "user", text: 'a "line"\n'.repeat(150) }));
  const post = (body) => send(gate, REFUND, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  expect((await refund(gate, { amount: 1, history: turns })).text).toBe("ok");
  const repeated = JSON.stringify({ amount: 1, history: turns }).replace(/}$/, ',"\\u0061mount":1}');
  for (const body of [repeated, JSON.stringify({ amount: 21, history: turns })])
    expect((await post(body)).error).toBe("policy_denied");
  expect(gate.plane.workers.pids).toEqual([]);
  expect((await refund(gate, { amount: 1, turns })).text).toBe("ok");
  expect(gate.plane.workers.pids).toHaveLength(1);
});

test("a policy that changes during a job is the one that holds", async () => {
  const { gate, origin, inUse } = await startCrowd(SMALL_REFUNDS, { sizes: { jobMs: 600_000 } });
  await refund(gate, { amount: 21, note: LONG });
  const [busy] = gate.plane.workers.pids;
  process.kill(busy, "SIGSTOP");
  const reply = refund(gate, { amount: 10, note: LONG });
  await expect.poll(() => inUse("worker_jobs")).toBe(1);
  gate.apply(refundsIf("body.amount <= 5"));
  process.kill(busy, "SIGCONT");
  expect([(await reply).error, origin.requests]).toEqual(["policy_denied", []]);
});

test("a job past its deadline or its heap refuses its request, and the next gets a new worker", async () => {
  const { gate, origin, refusals } = await startCrowd(SMALL_REFUNDS, { sizes: { workerHeapMib: 40 } });
  const { sizes } = gate.plane.limits;
  const heavy = await refund(gate, { amount: 1, items: numbers(120_000).map((id) => ({ [id]: 0 })) });
  expect(heavy).toMatchObject({ status: 403, error: "body_too_large" });
  sizes.jobMs = 1;
  expect((await refund(gate, { amount: 1, note: LONG })).text).toContain("too much time or memory");
  sizes.jobMs = 600_000;
  expect([origin.requests, await refusals()]).toEqual([[], { "worker_failed sandbox": 2 }]);
  expect((await refund(gate, { amount: 1, note: LONG })).text).toBe("ok");
});

test("a large call is shown, joined by its retry and released, and a large list of tools is filtered", async () => {
  const tools = [{ name: "delete_all" }, { name: "find", description: NOTE }];
  const answer = ({ body, headers }, response) => {
    const reply = JSON.stringify({ id: 1, result: body.includes("tools/list") ? { tools } : { content: [] } });
    response.writeHead(200, { "Content-Type": headers.accept ?? "application/json" });
    response.end(headers.accept ? `data: ${reply}\n\n` : reply);
  };
  const { gate, origin, inUse } = await startCrowd(crm([{ action: "delete_*", policy: "DENY" }]), {
    answer,
    asks: true,
  });
  const post = (json, headers) => send(gate, "https://mcp.crm.test/mcp", { method: "POST", json, headers });
  const call = (id, name) => ({
    jsonrpc: "2.0",
    id,
    method: "tools/call",
    params: { name, arguments: { to: "ada", NOTE } },
  });
  expect((await post(call(7, "delete_all"))).json()).toMatchObject({ id: 7, result: { isError: true } });

  const first = post(call(1, "mail"));
  await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
  const cancel = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } };
  await post(cancel);
  await first;
  const retry = post(call(2, "mail"));
  await expect.poll(() => inUse("parked_requests")).toBe(1);
  const [approval] = await gate.approvals("pending");
  expect(approval.card.sections[0].fields[0]).toEqual({ key: "to", value: "ada" });
  expect(approval.request.body.sha256).toBe(
    createHash("sha256")
      .update(JSON.stringify(call(1, "mail")))
      .digest("hex"),
  );
  await gate.decide(approval, { decision: "APPROVED" });
  expect((await retry).error).toBeUndefined();
  expect(origin.requests.at(-1).body.toString()).toBe(JSON.stringify(call(2, "mail")));

  for (const headers of [{}, { Accept: "text/event-stream" }]) {
    const { text } = await post({ jsonrpc: "2.0", id: 1, method: "tools/list" }, headers);
    expect(JSON.parse(/{.*}/.exec(text)[0]).result.tools).toEqual(tools.slice(1));
  }
});

describe("conditions", () => {
  const DISTINCT = "body.ids.all(id, body.ids.exists_one(other, other == id))";
  const doubled = (seed, rounds, last) =>
    numbers(rounds).reduceRight((inner) => `cel.bind(v, ${seed === "[1]" ? "[v, v]" : "v + v"}, ${inner})`, last);

  test("nested macros over a small body go to a worker, and give the same verdict", async () => {
    const { gate } = await startCrowd(refundsIf(DISTINCT));
    expect((await refund(gate, { ids: numbers(10) })).text).toBe("ok");
    expect(gate.plane.workers.pids).toEqual([]);
    expect((await refund(gate, { ids: numbers(300) })).text).toBe("ok");
    expect((await refund(gate, { ids: [...numbers(300), 299] })).error).toBe("policy_denied");
    expect(gate.plane.workers.pids).toHaveLength(1);
  });

  test("an open WebSocket closes when its verdict becomes too costly to reach on the spot", async () => {
    const { gate, origin } = await startCrowd(shop(), { originOptions: { protocol: "https" } });
    const upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n";
    origin.server.on("upgrade", (_, socket) => socket.write(`HTTP/1.1 101 OK\r\n${upgrade}`) && socket.pipe(socket));
    const socket = await openTls(gate, "api.shop.test");
    socket.write(`GET /v1/files/a HTTP/1.1\r\nHost: api.shop.test\r\n${upgrade}`);
    expect(await readUntil(socket, /\r\n\r\n/)).toMatch(/^HTTP\/1.1 101/);
    const echoUnder = (length) => {
      const when = `cel.bind(v, [${numbers(length)}], v.all(a, v.all(b, a + b >= 0)))`;
      gate.apply([...shop(), policy([{ action: "files", policy: "ALWAYS", when }])]);
      socket.write("\x81\x04ping", "latin1");
      return readUntil(socket, /ping/);
    };
    expect([await echoUnder(10), await echoUnder(200)]).toEqual(["\x81\x04ping", ""]);
  });

  test.each([
    ["a search in a loop", "body.ids.all(id, !(-1.0 in body.ids))", { ids: numbers(6000) }],
    ["one that a true alternative would hide", "body.ids.all(id, !(-1.0 in body.ids)) || true", { ids: numbers(6000) }],
    ["a text that doubles", `cel.bind(v, "x", ${doubled("x", 28, 'v.contains("y")')})`, {}],
    ["a list that doubles", `cel.bind(v, [1, 2], ${doubled("x", 28, "size(v) > 0")})`, {}],
    ["a tree that doubles", `cel.bind(v, [1], ${doubled("[1]", 28, "v == v")})`, {}],
    ["a join", 'body.names.join(body.gap) == ""', { names: Array(20_000).fill(""), gap: NOTE }],
    ["a split", 'size(body.text.split("")) > 0', { text: "x".repeat(26 * MIB) }],
    ["a pattern", 'body.text.matches("[a-z]{1000}y")', { text: "x".repeat(MIB) }],
  ])("too costly: %s", (_, when, json) => {
    expect(judgeUnder(refundsIf(when))("POST", REFUND, { json })).toMatchObject({
      kind: "malformed",
      reason: "too_costly",
    });
  });

  test("a text is paid for each time that it is held against a constant", () => {
    const { comparisons } = parseCondition(`body.text in ${JSON.stringify(numbers(100).map(String))}`);
    const compare = (text) =>
      within(INLINE.steps, () => leniently(new Map([["body", new Map([["text", text]])]]), comparisons));
    expect([compare("x"), compare(NOTE)]).toEqual([expect.any(Map), undefined]);
  });

  test("one pass over the largest body is not too costly", () => {
    const judge = judgeUnder(refundsIf('body.ids.all(id, id >= 0) && !body.text.matches("^password")'));
    expect(brief(judge("POST", REFUND, { json: { ids: numbers(249_000), text: NOTE } }))).toMatch(/^ALWAYS/);
  });

  test("a condition is 64 deep at most, and a pattern 4,096 long", () => {
    const nested = (depth) => parseCondition(`${"(".repeat(depth - 1)}true${")".repeat(depth - 1)}`);
    expect([typeof nested(64), nested(65)]).toEqual(["object", expect.stringContaining("maxDepth")]);
    const repeats = (last) => parseCondition(`user.matches("${"a{1000}".repeat(4)}a{${last}}")`);
    expect([typeof repeats(94), repeats(95)]).toEqual(["object", expect.stringContaining("longer than 4096")]);
  });
});

test("an MCP message's id has 1,024 characters at most, since a refusal repeats it", () => {
  const ping = (length) => ({ json: { id: "x".repeat(length - 2), method: "ping" } });
  const judge = (length) => brief(judgeUnder(crm())("POST", "https://mcp.crm.test/mcp", ping(length)));
  expect([judge(1024), judge(1025)]).toEqual(["ALWAYS", "malformed"]);
});

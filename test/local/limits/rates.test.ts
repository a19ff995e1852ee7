import fc from "fast-check";
import { expect, test } from "vitest";
import { explanationOf } from "../../../cli/explain/explanation.ts";
import { realise } from "../../../cli/explain/sample.ts";
import { tracer } from "../../../cli/explain/trace.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { INLINE } from "../../../dataplane/workers/jobs.ts";
import { added, downTo } from "../../../lib/leases/buckets.ts";
import { pktLine } from "../../../lib/policy/protocols/git/pkt-line.ts";
import { openTls, send, start } from "../../support/client.ts";
import { runs } from "../../support/fuzz.ts";
import { compile, crm, policy, sandbox, shop } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";
import { forBothTeams, GREEDY, LIMITED, NEIGHBOUR, SIBLING, startCrowd } from "./crowd.ts";

const hourly = (action, requests, { per, ...rule } = {}) => ({
  action,
  policy: "ALWAYS",
  rateLimit: { requests, perSeconds: 3600, per },
  ...rule,
});
const REFUND = "https://api.shop.test/v1/orders/1/refund";
const manifestsOf = (resources) =>
  parseManifests([{ name: "all.yaml", text: resources.map((any) => JSON.stringify(any)).join("\n---\n") }]);

test.each([
  [undefined, [200, 200, 200]],
  ["User", [429, 200, 200]],
  ["Namespace", [429, 429, 200]],
])("a rule's limit per %s", async (per, others) => {
  const { gate, origin, read } = await startCrowd([...shop(), policy([hourly("orders.*", 2, { per })])]);
  gate.sandboxes.put(sandbox({ id: "other", user: "grace@example.com", addresses: ["127.0.0.4"] }));
  expect([(await read(GREEDY)).status, (await read(GREEDY)).status]).toEqual([200, 200]);
  const refused = await read(GREEDY);
  expect([refused, origin.requests.length]).toMatchObject([LIMITED, 2]);
  expect(Number(refused.headers["retry-after"])).toSatisfy((seconds) => seconds > 3400 && seconds <= 3601);
  expect(refused.json().message).toContain('limits "orders.*" on ExternalApp "shop" to 2 in 3600 s');
  await expect.poll(() => gate.records()[2]).toMatchObject({ event: "egress_block", detail: "rule", rule: "shop#1" });
  const statuses = [];
  for (const from of [SIBLING, "127.0.0.4", NEIGHBOUR]) statuses.push((await read(from)).status);
  expect(statuses).toEqual(others);
});

test("no window holds more than the limit, and none is kept a bucket longer than it must", () => {
  const steps = fc.array(fc.tuple(fc.nat(20_000), fc.integer({ min: 1, max: 5 })), { maxLength: 60, size: "max" });
  fc.assert(
    fc.property(steps, (events) => {
      let [now, buckets] = [0, []];
      const passed = [];
      const within = (ms) => passed.filter((time) => time > now - ms).length;
      for (const [pause, amount] of events) {
        now += pause;
        const roomAt = downTo(buckets, 5 - amount);
        if (roomAt > now) expect(within(33_000) + amount).toBeGreaterThan(5);
        now = Math.max(now, roomAt);
        buckets = added([...buckets, [now + 32_000, amount]], 32_000);
        passed.push(...Array(amount).fill(now));
        expect(within(32_000)).toBeLessThanOrEqual(5);
      }
    }),
    runs(100),
  );
});

test("a count outlasts a recompile, a moved rule and a new number", async () => {
  const { gate, read } = await startCrowd([...shop(), policy([hourly("orders.read", 1)])]);
  await read(GREEDY);
  const edit = (requests) =>
    gate.apply(
      forBothTeams([...shop(), policy([{ action: "files", policy: "DENY" }, hourly("orders.read", requests)])]),
    );
  edit(1);
  expect(await read(GREEDY)).toMatchObject(LIMITED);
  edit(2);
  expect([(await read(GREEDY)).status, (await read(GREEDY)).status]).toEqual([200, 429]);
});

test("a request counts once however often it is judged, and not at all if it is denied or another limit refuses it", async () => {
  const rules = [
    hourly("orders.refund", 2, { when: "body.amount <= 20" }),
    { action: "orders.refund", policy: "DENY" },
  ];
  const { gate, read } = await startCrowd([...shop(), policy(rules), policy([hourly("orders.*", 3)], {}, "all")]);
  const statuses = [];
  for (const json of [{ amount: 21 }, { amount: 1, note: "x".repeat(INLINE.jsonBytes) }, { amount: 1 }, { amount: 1 }])
    statuses.push((await send(gate, REFUND, { method: "POST", json })).status);
  expect([...statuses, (await read(GREEDY)).status, (await read(GREEDY)).status]).toEqual([
    403, 200, 200, 429, 200, 429,
  ]);
});

test("the limit comes before the question, and the retry of a client that left counts in its place", async () => {
  const resources = [...shop(), policy([hourly("orders.refund", 1, { policy: "ASK" })])];
  const { gate, inUse } = await startCrowd(resources, { asks: true });
  const park = async () => {
    const head = {
      method: "POST",
      path: "/v1/orders/1/refund",
      host: "api.shop.test",
      headers: { "Content-Length": "0" },
    };
    const sending = start(await openTls(gate, "api.shop.test"), head);
    sending.request.end();
    await expect.poll(async () => [(await gate.approvals("pending")).length, inUse("parked_requests")]).toEqual([1, 1]);
    return sending;
  };
  const impatient = await park();
  const another = () => send(gate, REFUND.replace("/1/", "/2/"), { method: "POST" });
  expect(await another()).toMatchObject(LIMITED);
  impatient.request.destroy();
  await expect.poll(() => inUse("requests")).toBe(0);
  const retry = await park();
  await gate.decide((await gate.approvals("pending"))[0], { decision: "APPROVED" });
  expect([(await retry.whole()).text, (await another()).status]).toEqual(["ok", 429]);
  expect(await gate.approvals()).toHaveLength(1);
});

test("each call of an MCP batch counts, in any case of its name, and the refusal is a tool's result", async () => {
  const { gate, origin } = await startCrowd(crm([hourly("mail", 3), { action: "*", policy: "ALWAYS" }]));
  const post = (...names) => {
    const json = names.map((name, id) => ({ jsonrpc: "2.0", id, method: "tools/call", params: { name } }));
    return send(gate, "https://mcp.crm.test/mcp", { method: "POST", json });
  };
  const hopeless = await post("mail", "mail", "mail", "mail");
  expect([hopeless.text, hopeless.headers["retry-after"]]).toEqual([
    expect.stringContaining("alone holds 4"),
    undefined,
  ]);
  expect((await post("mail", "find", "MAIL")).text).toBe("ok");
  const refused = await post("mail", "mail");
  expect(refused).toMatchObject({ status: 200, error: "rate_limited", headers: { "retry-after": expect.any(String) } });
  expect(refused.json()).toMatchObject([0, 1].map((id) => ({ id, result: { isError: true } })));
  expect([(await post("mail")).text, (await post("Mail")).error, origin.requests.length]).toEqual([
    "ok",
    "rate_limited",
    2,
  ]);
});

test("each GraphQL field and each ref counts, but not each reading of a path", () => {
  const actions = [
    { id: "star", match: [{ path: "/v1/graphql", graphql: { operation: "mutation", field: "star" } }] },
    { id: "push", match: [{ path: "/v1/{repository}", git: "push" }] },
    { id: "read", match: [{ methods: ["GET"], path: "/v1/files/{path...}" }] },
    { id: "batch", match: [{ path: "/v1/batch", batch: true }] },
  ];
  const judge = judgeUnder([...shop({ actions }), policy(["star", "push", "read"].map((action) => hourly(action, 9)))]);
  const counts = (...request) => [...judge(...request).rated].map(([rule, { size }]) => `${rule} ${size}`);
  const query = "mutation { a: star b: star }";
  expect(counts("POST", "/v1//graphql", { json: [{ query }, { query }] })).toEqual(["shop#1 4"]);
  const commands = ["a\0report-status", "b"].map((ref) =>
    pktLine(`${"0".repeat(40)} ${"1".repeat(40)} refs/heads/${ref}`),
  );
  expect(counts("POST", "/v1/app/git-receive-pack", { body: `${commands.join("")}0000` })).toEqual(["shop#2 2"]);
  expect(counts("GET", "/v1/files/a//b/%2e/c")).toEqual(["shop#3 1"]);
  expect(counts("POST", "/v1/batch")).toEqual(["shop#1 1", "shop#2 1", "shop#3 1"]);
});

test("check refuses a limit that means nothing, and explain shows one that counts", () => {
  const faults = (rule) => manifestsOf([...shop(), policy([rule])]).errors.map(({ message }) => message);
  expect(faults(hourly("files", 1, { policy: "DENY" }))).toEqual([expect.stringContaining("ALWAYS or ASK")]);
  expect(faults(hourly("files", 0))).toEqual(["must be at least 1"]);
  expect(faults(hourly("files", 1, { per: "Pod" }))).toEqual([expect.stringContaining("Namespace")]);
  const trial = [...shop(), policy([hourly("files", 1)], { mode: "Audit" })];
  expect(JSON.stringify(compile(trial).diagnostics)).toContain("neither counts nor limits");
  expect(judgeUnder(trial)("GET", "/v1/files/a").rated).toBeUndefined();

  const manifests = manifestsOf([...shop(), policy([hourly("orders.refund", 5)])]);
  const trace = tracer(manifests)(realise({ method: "POST", url: REFUND }), {});
  expect(explanationOf(manifests, trace).rateLimits).toEqual([
    { rule: "shop#1", requests: 5, perSeconds: 3600, per: "Sandbox", counts: 1 },
  ]);
});

test("a client that leaves gets no count back, so a limit bounds the cards", async () => {
  const resources = [...shop(), policy([hourly("orders.refund", 2, { policy: "ASK" })])];
  const { gate, inUse, refusals } = await startCrowd(resources, { asks: true });
  for (const order of [1, 2]) {
    const socket = await openTls(gate, "api.shop.test");
    start(socket, { method: "POST", path: `/v1/orders/${order}/refund`, host: "api.shop.test" }).request.end();
    await expect.poll(() => gate.approvals("pending")).toHaveLength(order);
    socket.destroy();
    await expect.poll(() => inUse("parked_requests")).toBe(0);
  }
  expect(await send(gate, "https://api.shop.test/v1/orders/3/refund", { method: "POST" })).toMatchObject(LIMITED);
  expect([(await gate.approvals()).length, await refusals()]).toEqual([2, { "rule sandbox": 1 }]);
});

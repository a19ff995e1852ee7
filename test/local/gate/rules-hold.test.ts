// Nested targets, policies in Audit mode and conditions that fail, over real sockets.
import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { INLINE } from "../../../dataplane/workers/jobs.ts";
import { send } from "../../support/client.ts";
import { compile, crm, policy, resource, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const API = "https://api.shop.test";
const JSON_TYPE = { "Content-Type": "application/json" };
const FORM_TYPE = { "Content-Type": "application/x-www-form-urlencoded" };
const REFUND = "/v1/orders/7/refund";

async function setUp(resources, options) {
  const origin = await startOrigin();
  const gate = await startGate(resources, { origins: { "api.shop.test": origin }, ...options });
  const post = (path, body, headers = JSON_TYPE) => send(gate, API + path, { method: "POST", body, headers });
  const record = (index) => vi.waitUntil(() => gate.records()[index], { timeout: 10_000 });
  const card = () => vi.waitUntil(async () => (await gate.approvals("pending"))[0], { timeout: 10_000 });
  return { origin, gate, post, record, card };
}

/** An app inside the shop's URL that allows everything. */
const inner = (id = "anything", urls = [`${API}/v1/orders/*`, `${API}/v1/new/*`]) =>
  resource("ExternalApp", "inner", {
    urls,
    actions: [{ id, default: "ALWAYS", match: [{ path: "/v1/{rest...}" }] }],
  });

test.each([
  ["a default", [], "DELETE", "/v1/orders/7", { action: "orders.delete", rule: "default" }],
  ["a method override", [], "POST", "/v1/orders/7?_method=DELETE", { action: "orders.delete" }],
  ["a rule", [policy([{ action: "orders.read", policy: "DENY" }])], "GET", "/v1/orders/7", { rule: "shop#1" }],
  ["a rule on unspecified", [policy([{ action: "unspecified", policy: "DENY" }])], "GET", "/v1/new/a", {}],
  ["a fault", [policy([{ action: "oders", policy: "ASK" }])], "GET", "/v1/new/a", { detail: "target_closed" }],
])("a wider app's DENY by %s holds, and is named", async (_, policies, method, path, logged) => {
  const { origin, gate, record } = await setUp([...shop(), inner(), ...policies]);
  const reply = await send(gate, API + path, { method });
  expect([reply.status, reply.json().message]).toEqual([403, expect.stringContaining('ExternalApp "shop"')]);
  expect(await record(0)).toMatchObject({ target: "shop", owner: "inner", policy: "DENY", ...logged });
  expect(origin.requests).toEqual([]);
});

test("a wider app's conditions hold on the spot and in a worker, and its credential stays at home", async () => {
  const rules = [
    { action: "orders.refund", policy: "DENY", when: "body.amount > 20" },
    { action: "orders.refund", policy: "ALWAYS" },
  ];
  const { origin, post, record } = await setUp([...shop(), inner(), policy(rules)]);
  for (const note of ["", "x".repeat(200_000), "x".repeat(INLINE.jsonBytes)]) {
    const denied = await post(REFUND, JSON.stringify({ amount: 21, note }));
    expect(denied.json().message).toContain('"orders.refund" on ExternalApp "shop" is denied by policy.');
    expect((await post(REFUND, JSON.stringify({ amount: 20, note }))).status).toBe(200);
  }
  expect([await record(2), await record(3)]).toMatchObject([{ target: "shop" }, { target: "inner" }]);
  expect(JSON.stringify(origin.requests.map(({ headers }) => headers))).not.toMatch(/authorization/i);
});

test("a wider app's DENY holds for an MCP server, and for a method in the body", async () => {
  const server = crm([{ action: "*", policy: "ALWAYS" }], { url: `${API}/v1/mcp` });
  const { origin, post } = await setUp([
    ...shop(),
    inner(),
    ...server,
    policy([{ action: "unspecified", policy: "DENY" }]),
  ]);
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "find" } };
  expect((await post("/v1/mcp", JSON.stringify(call))).json().result).toMatchObject({
    isError: true,
    content: [{ text: expect.stringMatching(/ExternalApp ..shop.. is denied/) }],
  });
  const plain = await setUp([...shop(), inner()]);
  expect((await plain.post("/v1/orders/7", "_method=DELETE", FORM_TYPE)).status).toBe(403);
  expect([...origin.requests, ...plain.origin.requests]).toEqual([]);
});

test("a wider app does not ask for what it does not know, nor for an action that the inner one has decided", async () => {
  const { post, record } = await setUp([...shop(), inner("orders.refund")]);
  expect([(await post("/v1/new/a", "{}")).status, (await post(REFUND, "{}")).status]).toEqual([200, 200]);
  expect(await record(0)).toMatchObject({ target: "inner", policy: "ALWAYS" });
});

test.each([
  ["default", inner(), [], []],
  [
    "shop#1",
    inner("orders.refund"),
    [policy([{ action: "*", policy: "ASK", approvers: { users: ["grace"] } }])],
    [{ users: ["grace"] }],
  ],
])("a wider app's ASK by %s holds, with its approvers", async (rule, app, policies, approvers) => {
  const { origin, gate, post, card } = await setUp([...shop(), app, ...policies], { asks: true });
  const reply = post(REFUND, JSON.stringify({ note: "x".repeat(100_000) }));
  const approval = await card();
  expect(approval.actions[0]).toMatchObject({ id: "orders.refund", rule, approvers, target: { name: "shop" } });
  expect(approval.card.notes).toContain('ExternalApp "shop" also covers this URL, and asks for this approval.');
  expect(origin.requests).toEqual([]);
  await gate.decide(approval, { decision: "APPROVED" });
  expect((await reply).status).toBe(200);
});

test("a wider app's rate limit counts the inner app's requests with its own", async () => {
  const limited = policy([{ action: "*", policy: "ALWAYS", rateLimit: { requests: 2, perSeconds: 3600 } }]);
  const { post } = await setUp([...shop(), inner(), limited]);
  const replies = [await post("/v1/files/a", "{}"), await post(REFUND, "{}"), await post(REFUND, "{}")];
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 429]);
  expect(replies[2].json().message).toContain('ExternalApp "shop"');
});

test("the compiler warns of a URL inside another target's, and of no other", () => {
  const overlaps = (urls) =>
    compile([...shop(), inner("anything", urls)]).diagnostics.filter(({ reason }) => reason === "UrlOverlap");
  expect(overlaps([`${API}/v1/wipe*`])).toMatchObject([
    { severity: "warning", resource: "ExternalApp team-a/inner", message: expect.stringContaining('"shop"') },
  ]);
  expect(overlaps([`${API}/v2/*`, `${API}/v2/a/*`, "https://other.test/v1/a"])).toEqual([]);
});

const trial = (rules, name = "trial") => policy(rules, { mode: "Audit" }, name);
const denyFiles = (when) => ({ action: "files", policy: "DENY", when });
const manyConditions = Array.from({ length: 5 }, (_, index) =>
  trial(Array(500).fill(denyFiles("body.a")), `trial${index}`),
);

test.each([
  ["UnknownAction", [trial([{ action: "flies", policy: "DENY" }])]],
  ["InvalidCondition", [trial([denyFiles("body.a ===")])]],
  ["PastedText", [trial([{ action: "“files”", policy: "DENY" }])]],
  ["ConfigurationTooLarge", manyConditions],
])("a policy in Audit mode with %s is reported, and closes nothing", async (reason, policies) => {
  const resources = [...shop(), ...policies, policy([{ action: "orders.refund", policy: "DENY" }])];
  const errors = compile(resources).diagnostics.filter(({ severity }) => severity === "error");
  expect(errors).toContainEqual(expect.objectContaining({ reason }));
  for (const error of errors)
    expect(error).toMatchObject({ auditOnly: true, resource: expect.stringMatching(/trial/) });
  const { post } = await setUp(resources);
  expect([(await post("/v1/files/a", "{}")).status, (await post(REFUND, "{}")).status]).toEqual([200, 403]);
});

test("a costly condition in Audit mode is given up, whether the body is streamed, held or judged in a worker", async () => {
  const when = "body.list.all(a, body.list.all(b, body.list.all(c, a + b + c >= 0.0)))";
  const enforced = policy([{ action: "orders.refund", policy: "ALWAYS", when: "has(body.list)" }]);
  const { post, record } = await setUp([...shop(), enforced, trial([{ action: "*", policy: "DENY", when }])]);
  const list = Array(1000).fill(1);
  for (const [index, [path, note]] of [["/v1/files/a"], [REFUND], [REFUND, "x".repeat(200_000)]].entries()) {
    expect((await post(path, JSON.stringify({ list, note }))).status).toBe(200);
    expect((await record(index)).auditSkipped).toEqual({ policies: ["trial"], reason: "too_costly" });
  }
});

test("a policy in Audit mode sees a small body as it passes, and no body is refused for its sake", async () => {
  const { origin, post, record } = await setUp([...shop(), trial([denyFiles("body.secret")])]);
  const gzip = { ...JSON_TYPE, "Content-Encoding": "gzip" };
  const denies = { audit: { action: "files", policy: "DENY", rule: "trial#1" } };
  const skipped = { auditSkipped: { policies: ["trial"], reason: "body_not_read" } };
  const cases = [
    ['{"secret":true}', JSON_TYPE, denies],
    ['{"secret":true}', { ...JSON_TYPE, "Transfer-Encoding": "chunked" }, denies],
    [gzipSync('{"secret":true}'), gzip, denies],
    ['{"secret":false}', JSON_TYPE, {}],
    ["not gzip", { ...gzip, "Content-Type": "application/octet-stream" }, skipped],
    [JSON.stringify({ secret: true, note: "x".repeat(100_000) }), JSON_TYPE, skipped],
  ];
  for (const [index, [body, headers, logged]] of cases.entries()) {
    expect((await post("/v1/files/a", body, headers)).status).toBe(200);
    expect(origin.requests[index].body.equals(Buffer.from(body))).toBe(true);
    const { audit, auditSkipped } = await record(index);
    expect({ audit, auditSkipped }).toEqual(logged);
  }
});

const OVER_20 = "int(body.amount) > 20";
const denyOr = (when, otherwise = "ALWAYS") =>
  policy([
    { action: "orders.refund", policy: "DENY", when },
    { action: "orders.refund", policy: otherwise },
  ]);

test.each([
  [OVER_20, '{"amount":1}', FORM_TYPE, "looks like JSON, but its Content-Type is application/x-www-form-urlencoded"],
  [OVER_20, '{"amount":1}', { "Content-Type": "text/plain" }, "Content-Type is neither application/json nor a form"],
  [OVER_20, '{"amount":1}', {}, "the body has no Content-Type"],
  [OVER_20, "{amount:1}", JSON_TYPE, "not strict JSON"],
  [OVER_20, '{"total":1}', JSON_TYPE, "body.amount is missing"],
  [OVER_20, '{"amount":"one"}', JSON_TYPE, "body.amount is a string"],
  [OVER_20, '{"amount":[1]}', JSON_TYPE, "body.amount is a list"],
  [OVER_20, '{"amount":1,"amount":1}', JSON_TYPE, 'the field "amount" is repeated'],
  ["body.order.amount > 20", '{"order":{"amount":null}}', JSON_TYPE, "body.order.amount is null"],
  ["body.amount > 20", "amount=1", FORM_TYPE, "body.amount is a string"],
  ['body.to == "hidden20"', '{"to":"HIDDEN20"}', JSON_TYPE, "an origin may read body.to as another value"],
  ['body.limits["hidden20"] > 1', '{"limits":{}}', JSON_TYPE, "body.limits[…] is missing"],
  ['"hidden20" in body', '{"HIDDEN20":1}', JSON_TYPE, "a field that it reads is repeated"],
  ["has(body.force)", "[]", JSON_TYPE, "body is a list"],
])("under DENY when %s, the refusal of %s names its cause, and no value", async (when, body, headers, cause) => {
  const { post, record } = await setUp([...shop(), denyOr(when)]);
  const { message } = (await post(REFUND, body, headers)).json();
  expect(message).toContain("because a condition could not be evaluated");
  expect(message).toContain(cause);
  expect(message).not.toContain("20");
  expect(await record(0)).toMatchObject({ reason: "policy_denied", detail: "condition_failed", rule: "shop#1" });
});

test("a failed condition is blamed only if it made a difference, also where it would have allowed", async () => {
  const allows = policy([
    { action: "orders.refund", policy: "ALWAYS", when: "body.amount <= 20" },
    { action: "orders.refund", policy: "DENY" },
  ]);
  const { gate, post } = await setUp([...shop(), allows]);
  const message = async (body) => (await post(REFUND, body)).json().message;
  expect(await message("{}")).toContain("body.amount is missing");
  expect(await message('{"amount":21}')).toContain("is denied by policy. Nothing was sent. Do not retry");
  for (const policies of [[denyOr(OVER_20, "DENY")], [allows, policy([{ action: "*", policy: "DENY" }], {}, "all")]]) {
    gate.apply([...shop(), ...policies]);
    expect(await message("{}")).not.toContain("condition");
  }
});

test("a card says which cause made a condition fail, in a rule or in a route", async () => {
  const small = { id: "small", default: "ALWAYS", match: [{ path: "/v1/pay", when: "body.sum < 5" }] };
  const cases = [
    [[...shop(), policy([{ action: "*", policy: "ALWAYS", when: "body.sum < 5" }])], REFUND],
    [shop({ actions: [small] }), "/v1/pay"],
  ];
  for (const [resources, path] of cases) {
    const { gate, post, card } = await setUp(resources, { asks: true });
    const reply = post(path, "{}");
    const approval = await card();
    expect(approval.card.notes).toEqual([
      "This is asked because a condition could not be evaluated: body.sum is missing.",
    ]);
    await gate.decide(approval, { decision: "REJECTED" });
    expect((await reply).status).toBe(403);
  }
});

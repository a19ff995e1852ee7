import { describe, expect, test } from "vitest";
import { explanationOf } from "../../../cli/explain/explanation.ts";
import { realise } from "../../../cli/explain/sample.ts";
import { tracer } from "../../../cli/explain/trace.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { INLINE } from "../../../dataplane/workers/jobs.ts";
import { memoryCounts } from "../../../lib/leases/memory-counts.ts";
import { totalOf } from "../../../lib/policy/rules/rate-limit.ts";
import { DatabaseDown } from "../../../lib/store/database-down.ts";
import { send } from "../../support/client.ts";
import { compile, crm, floor, policy, sandbox, shop } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";
import { forBothTeams, LIMITED, NEIGHBOUR, startCrowd, times } from "./crowd.ts";

const REFUND = "https://api.shop.test/v1/orders/1/refund";
const daily = (limit, rule = {}) => ({
  action: "orders.refund",
  policy: "ALWAYS",
  rateLimit: { perSeconds: 86_400, ...limit },
  ...rule,
});
const AMOUNT = { amount: 100, of: "body.amount" };
const under = (...rules) => [...shop(), policy(rules)];
const refund = (gate, amount, more = {}) => send(gate, REFUND, { method: "POST", json: { amount, ...more } });
const manifestsOf = (resources) =>
  parseManifests([{ name: "all.yaml", text: resources.map((any) => JSON.stringify(any)).join("\n---\n") }]);

async function pending(gate) {
  await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
  return (await gate.approvals("pending"))[0];
}

test("three replicas let exactly five through, under two limits at once, and a restart adds none", async () => {
  const resources = [...under(daily({ requests: 5 })), policy([daily(AMOUNT)], {}, "money")];
  const { gate } = await startCrowd(resources, { asks: true });
  const another = async () => (await startCrowd(resources, { asks: true, twin: gate })).gate;
  const gates = [gate, await another(), await another()];
  const answers = await times(18, (index) => refund(gates[index % 3], 10));
  expect(answers.map(({ status }) => status).sort()).toEqual([...Array(5).fill(200), ...Array(13).fill(429)]);
  for (const { plane } of gates) await plane.drain(0);
  const restarted = await another();
  expect(await refund(restarted, 10)).toMatchObject(LIMITED);
  // What one limit refused has taken nothing of the other.
  restarted.apply(forBothTeams([...shop(), policy([daily(AMOUNT)], {}, "money")]));
  expect((await refund(restarted, 51)).json().message).toContain("needs 51 where 50 is left");
  expect((await refund(restarted, 50)).status).toBe(200);
});

test("without its database a replica spends what it holds, and then says why not", async () => {
  const real = memoryCounts();
  let down = false;
  const counts = { ...real, read: (ids) => (down ? Promise.reject(new DatabaseDown("gone")) : real.read(ids)) };
  const { gate, origin } = await startCrowd(under(daily({ requests: 1000 })), { counts });
  await refund(gate, 1);
  down = true;
  let answer = await refund(gate, 1);
  while (answer.status === 200) answer = await refund(gate, 1);
  expect(answer).toMatchObject({ status: 503, text: expect.stringContaining("its database does not answer") });
  expect(origin.requests.length).toSatisfy((count) => count > 1 && count <= 1000 / 16);
  expect((await send(gate, "https://api.shop.test/v1/orders/1")).status).toBe(200);
  const page = async () => (await send(gate, "http://tidegate.internal/")).text;
  await expect.poll(page).toContain("an unknown part left of 1000 requests");
  down = false;
  expect((await refund(gate, 1)).status).toBe(200);
});

test("a user's name that no database can store has a count like any other", async () => {
  const { gate } = await startCrowd(under(daily({ requests: 1, per: "User" })), { asks: true });
  gate.sandboxes.put(sandbox({ id: "odd", user: `\0\ud800${"x".repeat(9000)}`, addresses: ["127.0.0.4"] }));
  const post = async () => (await send(gate, REFUND, { method: "POST", from: "127.0.0.4" })).status;
  expect([await post(), await post()]).toEqual([200, 429]);
});

test("a container that restarts gets no new budget", async () => {
  const { gate } = await startCrowd(under(daily({ requests: 1 })));
  function startAs(lastingUid) {
    for (const { uid } of gate.sandboxes.all()) gate.sandboxes.remove(uid);
    gate.sandboxes.put(sandbox({ lastingUid }));
    return refund(gate, 1);
  }
  expect((await startAs("one")).status).toBe(200);
  expect(await startAs("one")).toMatchObject(LIMITED);
  expect((await startAs("another")).status).toBe(200);
});

test("tidegate.internal says what is left of the limits that apply to this sandbox", async () => {
  const { gate } = await startCrowd([
    ...under(daily({ ...AMOUNT, per: "User", over: "ASK" }, { when: 'user != "hidden"' })),
    policy([daily({ requests: 7 })], { mode: "Audit" }, "trial"),
    policy([daily({ requests: 8 })], { users: ["grace@example.com"] }, "hers"),
  ]);
  await refund(gate, 30);
  const { text } = await send(gate, "http://tidegate.internal/");
  expect(/## Budgets\n(.*?)\n\n/s.exec(text)[1]).toBe(
    "- some of orders.refund on shop: 70 left of 100 (body.amount) in any 86400 s, shared with your user's other sandboxes; beyond that a person is asked",
  );
  const json = await send(gate, "http://tidegate.internal/", { headers: { Accept: "application/json" } });
  expect(json.json().budgets).toMatchObject([{ action: "orders.refund", unit: "amount", limit: 100, left: 70 }]);
  expect(json.text).not.toContain("hidden");
});

describe("an amount", () => {
  const JSON_TYPE = { "Content-Type": "application/json" };
  const FORM = { "Content-Type": "application/x-www-form-urlencoded" };
  const judge = (of) => judgeUnder(under(daily({ ...AMOUNT, of })));
  const counted = (body, headers = JSON_TYPE, of = "body.amount", query = "") => {
    const total = totalOf(judge(of)("POST", `/v1/orders/1/refund${query}`, { body, headers }).rated.get("shop#1"));
    return total.cause ?? total;
  };

  test.each([
    ['{"amount": 20}', 20],
    ['{"amount": 0}', 0],
    ['{"amount": 0.001}', 1],
    ['{"amount": "19.5"}', 20],
    ['{"amount": 1e999}', Number.POSITIVE_INFINITY],
    ['{"amount": -1}', /negative/],
    ['{"amount": -0.5}', /negative/],
    ["{}", /missing/],
    ["", /missing/],
    ['{"amount": 1, "amount": 99}', /repeated/],
    ['{"amount": 1, "Amount": 99}', /spelt/],
    ['{"amount": 1', /not strict JSON/],
    ...["null", "true", "[5]", '{"value": 5}', '""', '"-5"', '"1e3"', '"010"', '"0x10"', '" 5"', '"1,000"'].map(
      (value) => [`{"amount": ${value}}`, /not a plain number/],
    ),
  ])("in %s counts as %s", (body, expected) => {
    expect(counted(body)).toEqual(typeof expected === "number" ? expected : expect.stringMatching(expected));
  });

  test("is read from a form and computed, but not taken from a joined text or beside a rival", () => {
    expect(counted("amount=30", FORM)).toBe(30);
    expect(counted("amount=3&amount=30", FORM)).toContain("repeated");
    expect(counted("amount=3", FORM, "body.amount", "?amount=30")).toContain("in the query");
    expect(counted("a=1.0&b=900", FORM, "body.a + body.b")).toContain("not a plain number");
    expect(counted("a=2&b=9", FORM, "int(body.a) * int(body.b)")).toBe(18);
    expect(counted('{"to": [1, 2, 3]}', JSON_TYPE, "uint(size(body.to))")).toBe(3);
  });

  test("adds up to the limit and no further, also in a body that a worker reads", async () => {
    const { gate, origin } = await startCrowd(under(daily(AMOUNT)));
    const statuses = [];
    for (const amount of [60, -60, 41, 101, 39.5, 1]) statuses.push((await refund(gate, amount)).status);
    statuses.push((await refund(gate, 1, { note: "x".repeat(INLINE.jsonBytes) })).status);
    expect([statuses, origin.requests.length]).toEqual([[200, 403, 429, 429, 200, 429, 429], 2]);
    expect((await refund(gate, null)).json().message).toContain("what this request counts is not known");
  });

  test("counts for each call of a batch", async () => {
    const { gate } = await startCrowd(crm([daily({ amount: 100, of: "args.cents" }, { action: "pay" })]));
    const pay = async (...amounts) => {
      const call = (cents, id) => ({
        jsonrpc: "2.0",
        id,
        method: "tools/call",
        params: { name: "pay", arguments: { cents } },
      });
      return (await send(gate, "https://mcp.crm.test/mcp", { method: "POST", json: amounts.map(call) })).error;
    };
    const errors = [await pay(90, -90), await pay(30, 30, 30), await pay(5, 6), await pay(5, 5)];
    expect(errors).toEqual(["policy_denied", undefined, "rate_limited", undefined]);
  });
});

describe("over: ASK", () => {
  test("asks about each request that would go over, says why, and counts it only if it is sent", async () => {
    const rule = daily({ ...AMOUNT, over: "ASK" }, { approvers: { users: ["grace"] } });
    const { gate, origin } = await startCrowd(under(rule), { asks: true });
    expect((await refund(gate, 60)).status).toBe(200);
    const rejected = refund(gate, 50);
    const card = await pending(gate);
    expect(card.card.notes[0]).toMatch(
      /100 of body.amount in 86400 s .* needs 50 where 40 is left\. A yes lets this one/,
    );
    expect(card.actions).toMatchObject([{ rule: "shop#1", grantable: false, approvers: [{ users: ["grace"] }] }]);
    expect(await gate.decide(card, "session-grant")).toMatchObject({ outcome: "not_grantable" });
    await gate.decide(card, { decision: "REJECTED" });
    expect([(await rejected).error, (await refund(gate, 30)).status]).toEqual(["user_rejected", 200]);

    for (const amount of [50, 1, "some"]) {
      const approved = refund(gate, amount);
      await gate.decide(await pending(gate), { decision: "APPROVED" });
      expect((await approved).status).toBe(200);
    }
    expect(origin.requests).toHaveLength(5);
    await expect.poll(() => gate.records().at(-1)).toMatchObject({ policy: "ASK", reason: "approved", rule: "shop#1" });
  });

  test("of the platform's floor holds over a tenant's ALWAYS, for each namespace by itself", async () => {
    const rule = daily(
      { ...AMOUNT, per: "Namespace", over: "ASK" },
      { action: "*", approvers: { groups: ["platform"] } },
    );
    const platform = floor([rule], { provider: "github", urls: ["https://api.shop.test/*"] });
    const { gate } = await startCrowd([...under({ action: "*", policy: "ALWAYS" }), platform], { asks: true });
    const next = await send(gate, REFUND, { method: "POST", json: { amount: 80 }, from: NEIGHBOUR });
    expect([next.status, (await refund(gate, 80)).status]).toEqual([200, 200]);
    expect((await send(gate, "http://tidegate.internal/")).text).toContain("* on floor: 20 left of 100");
    const over = refund(gate, 80);
    const card = await pending(gate);
    expect(card.card.notes[0]).toContain('ClusterActionPolicy "floor"');
    await gate.decide(card, { decision: "APPROVED" });
    expect(await gate.approvals("pending")).toHaveLength(1);
    await gate.decide(card, { decision: "APPROVED" }, { name: "lin", groups: ["platform"] });
    expect((await over).status).toBe(200);
  });

  test("ends what a grant lets through, and does not lift another limit", async () => {
    const resources = [
      ...under(daily({ requests: 2, over: "ASK" }, { policy: "ASK" })),
      policy([daily({ requests: 3 })], {}, "hard"),
    ];
    const { gate } = await startCrowd(resources, { asks: true });
    const first = refund(gate, 1);
    await gate.decide(await pending(gate), "session-grant");
    expect([(await first).status, (await refund(gate, 2)).status]).toEqual([200, 200]);
    const third = refund(gate, 3);
    const card = await pending(gate);
    expect(card.card.notes).toEqual([expect.stringContaining("used up")]);
    await gate.decide(card, { decision: "APPROVED" });
    expect([(await third).status, (await refund(gate, 4)).error]).toEqual([200, "rate_limited"]);
    expect(await gate.approvals("pending")).toEqual([]);
  });
});

test("check knows what a budget needs, and explain what a request counts", () => {
  const faults = (limit, rule) => {
    const { errors } = manifestsOf(under(daily(limit, rule)));
    const all = errors.length > 0 ? errors : compile(under(daily(limit, rule))).diagnostics;
    return all.map(({ message }) => message).join();
  };
  expect(faults({ ...AMOUNT, perSeconds: 31 * 86_400, over: "ASK" }, { approvers: { users: ["grace"] } })).toBe("");
  expect(faults({ ...AMOUNT, perSeconds: 31 * 86_400 + 1 })).toContain("at most");
  expect(faults({})).toContain("exactly one");
  expect(faults({ ...AMOUNT, requests: 1 })).toContain("exactly one");
  expect(faults({ amount: 1 })).toContain("belong together");
  expect(faults(AMOUNT, { approvers: { users: ["grace"] } })).toContain("nobody is ever asked");
  expect(faults({ amount: 1, of: "body.amount > 1" })).toContain("must be a number");
  expect(faults({ amount: 1, of: "args.amount" })).toContain("has no args");
  expect(compile(under(daily(AMOUNT))).namespaces[0].needsVersion).toBe(2);

  const explain = (limit, amount) => {
    const manifests = manifestsOf(under(daily(limit)));
    return explanationOf(manifests, tracer(manifests)(realise({ method: "POST", url: REFUND, json: { amount } }), {}));
  };
  expect(explain(AMOUNT, 70)).toMatchObject({ policy: "ALWAYS", rateLimits: [{ ...AMOUNT, counts: 70 }] });
  expect(explain(AMOUNT, 700)).toMatchObject({ policy: "DENY", error: "rate_limited" });
  expect(explain({ ...AMOUNT, over: "ASK" }, 700)).toMatchObject({
    policy: "ASK",
    why: expect.stringContaining("alone holds 700"),
  });
});

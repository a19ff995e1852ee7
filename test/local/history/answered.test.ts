// The rules of a run's summary are applied as they say, and the request is judged again.
import { expect, test } from "vitest";
import { askedActions } from "../../../dataplane/assess/approval.ts";
import { suggestFromAnswers } from "../../../lib/history/suggest-answered.ts";
import { pushBody } from "../../../lib/policy/protocols/git/push.ts";
import { forge, forgePolicy, fourRules, graphqlShop } from "../../support/apps.ts";
import { compile, crm, policy, resource, shop } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";

const refund = (id, json = { amount: 90 }) => ["POST", `/v1/orders/${id}/refund`, { json }];
const push = (change, repo = "app") => [
  "POST",
  `https://git.test/acme/${repo}.git/git-receive-pack`,
  { body: pushBody([{ ref: "refs/heads/fix", ...change }]) },
];
const FORCED = { force: true };
const tool = (name) => [
  "POST",
  "https://mcp.crm.test/mcp",
  { json: { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name } } },
];
const asks = (more) => ({ action: "orders.refund", policy: "ASK", ...more });

function suggest(resources, request, answers = ["approved"]) {
  const verdict = judgeUnder(resources)(...request);
  expect(verdict.policy).toBe("ASK");
  const actions = askedActions(verdict, { origin: { scheme: "https", host: "a.test", port: 443 }, target: "/" });
  const { cluster, namespaces } = compile(resources);
  const answered = answers.map((answer) => ({ target: verdict.target, actions, details: verdict.details, answer }));
  return suggestFromAnswers(cluster, namespaces[0], answered);
}

function applied(resources, { policies }) {
  const next = structuredClone(resources);
  for (const { targetRef, policy: name, before, rules } of policies) {
    const known = next.find(({ kind, metadata }) => kind === "GatedActionPolicy" && metadata.name === name);
    if (before) known.spec.rules.splice(before - 1, 0, ...rules);
    else next.push(resource("GatedActionPolicy", name, { targetRef, rules }));
  }
  return next;
}

test.each([
  ["a default", shop(), refund(7), [refund(8)]],
  ["a written rule", [...shop(), policy([asks(), { action: "*", policy: "DENY" }])], refund(7), [refund(8)]],
  ["two policies", [...shop(), policy([asks()]), policy([asks()], {}, "second")], refund(7), [refund(8)]],
  [
    "a rule with a condition, before a DENY",
    [...shop(), policy([asks({ when: "body.amount < 100" }), asks({ policy: "DENY" })])],
    refund(7),
    [refund(7, { amount: 500 })],
  ],
  [
    "a new branch",
    [...forge(), forgePolicy(fourRules())],
    push(),
    [push({ ref: "refs/heads/other" }), push({}, "site"), push(FORCED), push({ delete: true })],
  ],
  ["a force push", forge(), push(FORCED), [push({ delete: true }), push({ ref: "refs/tags/v1", ...FORCED })]],
  [
    "a force push that an ALWAYS does not name",
    [...forge(), forgePolicy([{ action: "git.push", policy: "ALWAYS" }])],
    push(FORCED),
    [push({ ref: "refs/heads/main", ...FORCED })],
  ],
  ["an MCP tool", crm(), tool("send_email"), [tool("delete_contact")]],
])("under %s, the rule saves the question and changes no other verdict", (_, resources, request, others) => {
  const [before, after] = [resources, applied(resources, suggest(resources, request))].map(judgeUnder);
  expect(after(...request).policy).toBe("ALWAYS");
  for (const other of others) {
    expect(before(...other).policy).not.toBe("ALWAYS");
    expect(after(...other).policy).toBe(before(...other).policy);
  }
});

const FAILING = asks({ when: "body.missing == 1" });

test.each([
  ["any request", shop(), ["POST", "/v1/other"]],
  ["any request", graphqlShop(), ["POST", "/v1/graphql", { json: { query: "mutation { addStar }" } }]],
  ["an approval of its own", [...shop(), policy([asks({ grantable: false })])], refund(7)],
  ["an approval of its own", [...shop(), policy([asks({ approvers: { users: ["lin"] } })])], refund(7)],
  ["could not evaluate", [...shop(), policy([FAILING])], refund(7)],
  ["could not evaluate", [...shop(), policy([FAILING, asks()])], refund(7)],
  ["could not evaluate", [...shop(), policy([FAILING, asks({ policy: "ALWAYS" })])], refund(7)],
  ["no plain name", shop(), refund(encodeURIComponent('7" || true || "'))],
  ["not a plain one", crm(), tool("*")],
  ["also rejected", shop(), refund(7), ["approved", "rejected"]],
])("there is no rule, for the reason: %s", (why, resources, request, answers) => {
  const { policies, declined } = suggest(resources, request, answers);
  expect([policies, declined]).toMatchObject([[], [{ why: expect.stringContaining(why) }]]);
});

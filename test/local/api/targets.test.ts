import { expect, test } from "vitest";
import { effectivePolicy } from "../../../lib/policy/effective/effective.ts";
import { indexTargets, prepare } from "../../../lib/policy/match/policy-set.ts";
import { compile, crm, policy, shop, TOKEN } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";

function effective(resources, user?: string) {
  const { targets } = compile(resources).namespaces.find(({ name }) => name === "team-a");
  return effectivePolicy(indexTargets(targets), prepare(targets[0]), { user });
}
const outcomes = (resources, user?: string) =>
  Object.fromEntries(effective(resources, user).actions.map(({ id, outcomes }) => [id, outcomes.join()]));

const RESOURCES = [
  ...shop(),
  policy([
    { action: "orders.refund", policy: "ALWAYS", when: "body.amount <= 20" },
    { action: "orders.delete", policy: "ALWAYS" },
    { action: "orders.delete", policy: "DENY" },
  ]),
  policy([{ action: "orders.*", policy: "DENY" }], { users: ["intern"] }, "interns"),
  policy([{ action: "*", policy: "DENY" }], { mode: "Audit" }, "trial"),
];

test("the effective policy lists what the gate can answer, for one user or for any", () => {
  const judge = judgeUnder(RESOURCES);
  for (const user of ["ada", "intern"]) {
    const got = (method, path, ...amounts) =>
      [...new Set(amounts.map((amount) => judge(method, path, { user, json: { amount } }).policy))].join();
    expect(outcomes(RESOURCES, user)).toEqual({
      "orders.read": got("GET", "/v1/orders/1", 1),
      "orders.refund": got("POST", "/v1/orders/1/refund", 5, 500),
      "orders.delete": got("DELETE", "/v1/orders/1", 1),
      files: got("GET", "/v1/files/a", 1),
      unspecified: got("GET", "/v1/other", 1),
    });
  }
  expect(outcomes(RESOURCES)).toMatchObject({ "orders.refund": "ALWAYS,ASK,DENY", files: "ALWAYS" });
  expect(JSON.stringify(effective(RESOURCES))).not.toContain(TOKEN);
});

test("an MCP server shows its rules' patterns, and a closed target denies everything", () => {
  const server = crm([{ action: "find_*", policy: "ALWAYS" }], { users: ["ada"] });
  expect(outcomes(server, "ada")).toEqual({ "find_*": "ALWAYS", "*": "ASK" });
  expect(outcomes(server, "bob")).toEqual({ "find_*": "DENY", "*": "DENY" });
  expect(new Set(Object.values(outcomes(shop({ requiredPolicies: ["absent"] }))))).toEqual(new Set(["DENY"]));
});

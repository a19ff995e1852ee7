// These resources are JSON, which passes the check on YAML's plain values, as one from a cluster does.
import { expect, test } from "vitest";
import { compile, crm, policy, shop } from "../../support/gate.ts";

const deny = (action) => [{ action, policy: "DENY" }];
const route = (path, description) => shop({ actions: [{ id: "a", description, match: [{ path }] }] });

test.each([
  ["spec.rules[0].action", crm(deny("“delete_*”"))],
  ["spec.rules[0].action", crm(deny("drop\u200B"))],
  ["spec.users[1]", [...shop(), policy(deny("*"), { users: ["ada@example.com", "\u00A0lin@example.com"] })]],
  ["spec.actions[0].match[0].path", route("/v1/refund\u00A0")],
])("pasted text in %s closes the target", (field, resources) => {
  const { diagnostics, namespaces } = compile(resources);
  expect(diagnostics).toContainEqual(expect.objectContaining({ reason: "PastedText", field }));
  expect(namespaces[0].targets[0].closed).toMatch(/invalid/);
});

test("a description may be a quotation", () => {
  expect(compile(route("/v1/refund", "“Refund”")).diagnostics).toEqual([]);
});

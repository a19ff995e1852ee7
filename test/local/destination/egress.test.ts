import { expect, test } from "vitest";
import { matchEgress, selectEgress } from "../../../lib/policy/match/egress.ts";
import { compile, egress } from "../../support/gate.ts";

const policyOf = (spec) => compile([egress(spec)]).cluster.egressPolicies[0];

test.each([
  ["other.test", 22, "*"],
  ["a.shop.test", 443, "*.shop.test"],
  ["a.shop.test", 80, "port_not_allowed"],
  ["a.eu.shop.test", 80, "*.eu.shop.test"],
  ["api.shop.test", 8443, "api.shop.test"],
  ["api.shop.test", 443, "port_not_allowed"],
  ["x.paste.test", 443, "host_denied"],
  ["db.shop.test", 5432, "db.shop.test"],
  ["db.shop.test", 5433, "port_not_allowed"],
])("%s:%d is decided by %s", (host, port, expected) => {
  const allow = [
    { host: "*" },
    { host: "*.shop.test", ports: [443] },
    { host: "*.eu.shop.test" },
    { host: "API.shop.test.", ports: [8443] },
    { host: "x.paste.test" },
  ];
  const internal = [
    { host: "db.shop.test", port: 5432 },
    { host: "x.paste.test", port: 443 },
  ];
  const egressMatch = matchEgress(policyOf({ deny: ["*.paste.test"], allow, internal }), { host, port });
  expect(egressMatch.reason ?? egressMatch.rules[0].host).toBe(expected);
});

test("what is not listed is refused, and a broken policy allows nothing", () => {
  expect(matchEgress(policyOf({}), { host: "a.test", port: 443 }).reason).toBe("host_not_allowed");
  expect(
    matchEgress(policyOf({ deny: ["https://paste.test"], allow: [{ host: "*" }] }), { host: "a.test", port: 443 })
      .reason,
  ).toBe("egress_policy_invalid");
});

test("one policy applies: the highest priority, then the first by name, even if it is broken", () => {
  const { cluster } = compile([
    egress({ priority: -5 }, "a-default"),
    egress({ namespaceSelector: { matchLabels: { team: "x" } } }, "m-team"),
    egress({ podSelector: { matchExpressions: [{ key: "tier", operator: "In", values: ["web"] }] } }, "b-web"),
    egress(
      {
        priority: 9,
        podSelector: { matchExpressions: [{ key: "constructor", operator: "Exists" }] },
        deny: ["bad host"],
      },
      "z-broken",
    ),
  ]);
  const chosen = (namespace, pod) => selectEgress(cluster, namespace, pod).name;
  expect([
    chosen({}, {}),
    chosen({ team: "x" }, {}),
    chosen({ team: "x" }, { tier: "web" }),
    chosen({}, { tier: "web", constructor: "" }),
  ]).toEqual(["a-default", "m-team", "b-web", "z-broken"]);
});

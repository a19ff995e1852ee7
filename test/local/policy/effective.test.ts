// The listing of what a request may get, held against what `judge` gives real requests.
import fc from "fast-check";
import { expect, test } from "vitest";
import { effectivePolicy } from "../../../lib/policy/effective/effective.ts";
import { POLICIES } from "../../../lib/policy/effective/outcomes.ts";
import { CATALOGS } from "../../../lib/policy/match/catalog.ts";
import { indexTargets, prepare } from "../../../lib/policy/match/policy-set.ts";
import { within } from "../../../lib/step-budget.ts";
import { forge, forgePolicy, NEW, OLD, packets } from "../../support/apps.ts";
import { runs } from "../../support/fuzz.ts";
import { compile, crm, policy, resource, shop } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";

function listing(resources, name, asked = {}) {
  const { targets } = compile(resources).namespaces.find((any) => any.name === "team-a");
  const { actions } = effectivePolicy(indexTargets(targets), prepare(targets.find((any) => any.name === name)), asked);
  return Object.fromEntries(actions.map((action) => [action.id, action]));
}

const inOrder = (policies) => POLICIES.filter((any) => policies.includes(any));
const forApp = (name, rules, spec = {}, own = name) =>
  policy(rules, { targetRef: { kind: "ExternalApp", name }, ...spec }, own);

const anyPolicy = fc.constantFrom(...POLICIES);
const anyRule = (actions) =>
  fc.record({ action: fc.constantFrom(...actions), policy: anyPolicy, when: fc.constantFrom("", "open", "user") });
const anyPolicies = (actions, maxLength) =>
  fc.array(
    fc.record({
      rules: fc.array(anyRule(actions), { minLength: 1, maxLength: 2 }),
      spec: fc.constantFrom({}, {}, { users: ["ada"] }, { users: ["bob"] }, { mode: "Audit" }, "selector"),
    }),
    { maxLength },
  );

/** Each open condition and each selector reads a flag of its own, so that every combination is some request's. */
function withFlags(flags, app, policies) {
  const flag = () => flags[flags.push(`f${flags.length}`) - 1];
  const conditions = { "": () => undefined, open: () => `query.${flag()} == "1"`, user: () => 'user == "ada"' };
  return policies.map(({ rules, spec }, index) =>
    forApp(
      app,
      rules.map((rule) => ({ ...rule, when: conditions[rule.when]() })),
      spec === "selector" ? { podSelector: { matchLabels: { [flag()]: "1" } } } : spec,
      `${app}-${index}`,
    ),
  );
}

const settingsOf = (flags) =>
  Array.from({ length: 2 ** flags.length }, (_, bits) =>
    Object.fromEntries(flags.map((flag, index) => [flag, `${(bits >> index) & 1}`])),
  );

const WIDER_ROUTES = [
  { id: "orders.refund", match: [{ methods: ["POST"], path: "/v1/orders/{id}/refund" }] },
  { id: "writes", match: [{ methods: ["POST", "DELETE"], path: "/{path...}" }] },
  { id: "vip", match: [{ path: "/v1/orders/vip" }] },
  { id: "elsewhere", match: [{ path: "/v2/{path...}" }] },
];

const REQUESTS = {
  "orders.read": ["GET /v1/orders/1", "GET /v1/orders/vip"],
  "orders.refund": ["POST /v1/orders/1/refund", "POST /v1/orders/vip/refund"],
  "orders.delete": ["DELETE /v1/orders/1", "DELETE /v1/orders/vip"],
  files: ["GET /v1/files/a", "POST /v1/files/a/b"],
  unspecified: ["GET /v1/other", "POST /v1/other", "PUT /v1/orders/vip", "POST /v1/orders/vip"],
};

test("under any rules, an action's outcomes are exactly the verdicts that its requests get", () => {
  const wider = fc.record({
    actions: fc.subarray(WIDER_ROUTES),
    defaults: fc.array(anyPolicy, { minLength: 4, maxLength: 4 }),
    policies: anyPolicies(["*", "unspecified", "*s"], 1),
  });
  const own = anyPolicies(["*", "orders.*", "orders.refund", "unspecified"], 2);
  const property = fc.property(own, fc.option(wider, { freq: 2 }), fc.boolean(), (policies, outer, perUser) => {
    const flags = [];
    const app = shop(perUser ? { credentials: undefined, perUser } : {});
    const resources = [...app, ...withFlags(flags, "shop", policies)];
    if (outer) {
      const actions = outer.actions.map((action, index) => ({ ...action, default: outer.defaults[index] }));
      actions.push({ id: "others", match: [{ path: "/v3" }] });
      resources.push(resource("ExternalApp", "all", { urls: ["https://api.shop.test/*"], actions }));
      resources.push(...withFlags(flags, "all", outer.policies));
    }
    fc.pre(flags.length <= 5);
    const judge = judgeUnder(resources);
    const settings = settingsOf(flags);
    const [ada, anyone] = [listing(resources, "shop", { user: "ada" }), listing(resources, "shop")];
    for (const [id, requests] of Object.entries(REQUESTS)) {
      const verdicts = (user) =>
        inOrder(
          requests.flatMap((line) => {
            const [method, path] = line.split(" ");
            return settings.map(
              (labels) => judge(method, `${path}?${new URLSearchParams(labels)}`, { user, labels }).policy,
            );
          }),
        );
      const listed = (actions) => actions[id].notConnected ?? actions[id].outcomes;
      expect([id, listed(ada)]).toEqual([id, verdicts("ada")]);
      expect(listed(anyone)).toEqual(expect.arrayContaining([...verdicts("ada"), ...verdicts("bob")]));
    }
  });
  fc.assert(property, runs(40));
});

test("an action whose DENY gives way only to its name is listed with exactly its verdicts, and its default", () => {
  const id = "shop.tokens.create";
  const actions = [{ id, default: "DENY", match: [{ path: "/v1/keys" }] }];
  const property = fc.property(anyPolicies(["*", "*.tokens.*"], 3), (policies) => {
    const flags = [];
    const resources = [...shop({ actions }), ...withFlags(flags, "shop", policies)];
    fc.pre(flags.length <= 5);
    const judge = judgeUnder(resources);
    const verdicts = settingsOf(flags).map(
      (labels) => judge("POST", `/v1/keys?${new URLSearchParams(labels)}`, { user: "ada", labels }).actions[0],
    );
    expect(listing(resources, "shop", { user: "ada" })[id]).toMatchObject({
      outcomes: inOrder(verdicts.map(({ policy }) => policy)),
      defaulted: verdicts.some(({ defaulted }) => defaulted),
    });
  });
  const only = (action, policy, when) => ({ rules: [{ action, policy, when }], spec: {} });
  const examples = [
    [[{ ...only("*.tokens.*", "ALWAYS", ""), spec: "selector" }, only("*", "ASK", "open")]],
    [[only("*.tokens.*", "ALWAYS", ""), only("*", "ASK", "open")]],
    [[only("*", "ALWAYS", "")]],
  ];
  fc.assert(property, { ...runs(60), examples });
});

test("under any rules, each kind of push is listed with exactly the verdicts that such pushes get", () => {
  const ZERO = "0".repeat(40);
  const commits = { ordinary: `${ZERO} ${NEW}`, force: `${OLD} ${NEW}`, deletion: `${OLD} ${ZERO}` };
  const named = fc.constantFrom("", "", "git.force", "!git.force", "git.delete", "git.force && !git.delete");
  const rule = fc.record({ policy: fc.oneof(fc.constant("ALWAYS"), anyPolicy), named, open: fc.boolean() });
  const property = fc.property(fc.array(rule, { minLength: 1, maxLength: 4 }), (drawn) => {
    const rules = drawn.map(({ policy, named, open }, index) => {
      const when = [named, open && `git.ref.contains("${index}")`].filter(Boolean).join(" && ");
      return { action: "git.push", policy, when: when || undefined };
    });
    const resources = [...forge(), forgePolicy(rules)];
    const judge = judgeUnder(resources);
    const refs = Array.from(
      { length: 16 },
      (_, bits) => `refs/tags/v${[0, 1, 2, 3].filter((n) => (bits >> n) & 1).join("")}`,
    );
    const { outcomes, pushes } = listing(resources, "forge")["git.push"];
    for (const [kind, ids] of Object.entries(commits)) {
      const push = (ref) => ({ body: packets(`${ids} ${ref}\0report-status`, null) });
      const verdicts = refs.map(
        (ref) => judge("POST", "https://git.test/acme/app.git/git-receive-pack", push(ref)).policy,
      );
      expect([kind, pushes?.[kind] ?? outcomes]).toEqual([kind, inOrder(verdicts)]);
    }
  });
  fc.assert(property, runs(40));
});

test("a wider target's rule, its closure and a tie are each named", () => {
  const all = (spec) => resource("ExternalApp", "all", { urls: ["https://api.shop.test/*"], ...spec });
  for (const [others, wider] of [
    [[all(), forApp("all", [{ action: "*", policy: "DENY" }])], { rules: [{ label: "all#1" }] }],
    [[all({ requiredPolicies: ["absent"] })], { closed: expect.stringContaining("absent") }],
    [[all({ urls: ["https://api.shop.test/v1/*"] })], { closed: expect.stringContaining("same URL") }],
  ]) {
    const resources = [...shop(), ...others];
    const { kind, policy } = judgeUnder(resources)("GET", "/v1/orders/1");
    expect(kind === "contested" ? "DENY" : policy).toBe("DENY");
    expect(listing(resources, "shop")["orders.read"]).toMatchObject({
      outcomes: ["DENY"],
      wider: [{ target: { name: "all" }, ...wider }],
    });
  }
});

test("a catalog inside the same catalog gets the outer one's rules for the same action, and for no other", () => {
  const github = (name, spec) => resource("ExternalApp", name, { provider: "github", ...spec });
  const inner = github("acme", { urls: ["https://api.github.com/repos/acme/*"] });
  const merge = judgeUnder([inner])("PUT", "https://api.github.com/repos/acme/a/pulls/1/merge").actions[0].id;
  // A deployment may merge on the side.
  const deploy = "github.deployments.write";
  const resources = [inner, github("all"), forApp("all", [{ action: merge, policy: "DENY" }])];
  const [alone, nested] = [listing([inner], "acme"), listing(resources, "acme")];
  expect(judgeUnder(resources)("PUT", "https://api.github.com/repos/acme/a/pulls/1/merge").policy).toBe("DENY");
  expect(Object.keys(alone).filter((id) => `${alone[id].outcomes}` !== `${nested[id].outcomes}`)).toEqual([
    merge,
    deploy,
  ]);
  expect(nested[deploy].outcomes).toEqual(["ASK", "DENY"]);
  expect(nested[merge].outcomes).toEqual(["DENY"]);
});

test("a tool gets what the gate gives it, also where patterns overlap or differ in case", () => {
  const resources = crm([
    { action: "Find_secret", policy: "DENY" },
    { action: "*_all", policy: "ASK" },
    { action: "find_*", policy: "ALWAYS" },
  ]);
  const tools = ["find_one", "find_all", "find_secret", "FIND_ONE", "other"];
  const call = (name) => ({ json: { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: {} } } });
  const verdicts = tools.map((name) => [judgeUnder(resources)("POST", "https://mcp.crm.test/mcp", call(name)).policy]);
  expect(verdicts.flat()).toEqual(["ALWAYS", "ASK", "DENY", "ASK", "ASK"]);
  expect(Object.values(listing(resources, "crm", { tools })).map(({ outcomes }) => outcomes)).toEqual(verdicts);
});

test("every catalog at once, under 512 rules each, fits the steps of a sandbox's listing", () => {
  const resources = [...CATALOGS].flatMap(([provider, { actions }]) => {
    const ids = Object.keys(actions);
    const rules = Array.from({ length: 512 }, (_, n) => ({ action: ids[n % ids.length], policy: POLICIES[n % 3] }));
    const parameters = provider === "zendesk" ? { subdomain: "acme" } : undefined;
    return [resource("ExternalApp", provider, { provider, parameters }), forApp(provider, rules)];
  });
  const { targets } = compile(resources).namespaces.find((any) => any.name === "team-a");
  const [claims, prepared] = [indexTargets(targets), targets.map(prepare)];
  const listed = within(500_000, () =>
    prepared.map((any) => effectivePolicy(claims, any, { user: "ada", labels: {} })),
  );
  expect(listed?.map(({ closed }) => closed)).toEqual([...CATALOGS].map(() => undefined));
});

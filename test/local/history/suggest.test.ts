import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { manifestsOf } from "../../../cli/suggest/manifests.ts";
import { noteVerdict } from "../../../dataplane/gate/record.ts";
import { suggest } from "../../../lib/history/suggest.ts";
import { addTallies, COUNTS, MAX_NAMES, readTallies, TallySheet } from "../../../lib/history/tallies.ts";
import { TallyWriter } from "../../../lib/history/tally-writer.ts";
import { keepHouse } from "../../../lib/maintenance/housekeeping.ts";
import { selectEgress } from "../../../lib/policy/match/egress.ts";
import { parseRegistry } from "../../../lib/policy/match/url-pattern.ts";
import { runs } from "../../support/fuzz.ts";
import { compile, crm, egress, policy, secret, shop } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { action, createWorld } from "../approvals/suite/world.ts";

const backend = pgliteBackend();
const DAY = new Date("2030-01-31T12:00:00Z");
const [SHOP, CRM] = ["ExternalApp/shop", "MCPServer/crm"];

function suggested(resources, history, compiled = compile(resources)) {
  const sheet = new TallySheet();
  for (const [scope, name, counts] of history) Object.assign(sheet.row("uid", scope, name, DAY), counts);
  const suggestions = suggest(
    () => compiled.cluster,
    compiled.namespaces.find(({ name }) => name === "team-a"),
    sheet.rows(),
    5,
  );
  const yaml = manifestsOf([suggestions]);
  const documents = [...parseAllDocuments(yaml, { version: "1.1" })].flatMap((document) => document.toJS() ?? []);
  const errors = () => compile([...resources, ...documents]).diagnostics.filter(({ severity }) => severity === "error");
  return { ...suggestions, yaml, documents, errors };
}

const asks = (more) => [{ action: "orders.refund", policy: "ASK", ...more }];

test.each([
  ["orders.refund", { approved: 5 }, [], "ALWAYS", "NEW: people have approved it"],
  ["orders.refund", { approved: 5 }, asks(), "ALWAYS", "The stricter shop#1 wins"],
  ["orders.refund", { approved: 4, granted: 900, expired: 9 }, [], "ASK", "ALWAYS takes 5"],
  ["orders.refund", { approved: 900, rejected: 1 }, [], "ASK", "has been rejected"],
  ["orders.refund", { approved: 900, denied: 1 }, [], "ASK", "has been denied"],
  ["orders.refund", { rejected: 5 }, [], "DENY", "only ever rejected"],
  ["orders.refund", { approved: 9 }, asks({ grantable: false }), null, "left to shop#1"],
  ["orders.refund", { approved: 9 }, asks({ approvers: { groups: ["finance"] } }), null, "left to shop#1"],
  [
    "orders.refund",
    { allowed: 900, approved: 9 },
    asks({ policy: "ALWAYS", when: "body.amount < 20" }),
    null,
    "left to shop#1",
  ],
  ["orders.read", { allowed: 1 }, [], "ALWAYS", "allowed now"],
  ["orders.read", { allowed: 900, denied: 1 }, [], "ASK", "has been denied"],
  ["orders.delete", { approved: 900 }, [], "DENY", "denied now"],
  ["orders.gone", { approved: 900 }, [], null, "does not list"],
  ["unspecified", { approved: 900 }, [], "ASK", "any request"],
  ["unspecified", { allowed: 900 }, [{ action: "*", policy: "ALWAYS" }], "ASK", "any request"],
])("%s with %j under %j gets %s", (name, counts, rules, verdict, why) => {
  const { policies, yaml, errors } = suggested(
    [...shop(), ...(rules.length > 0 ? [policy(rules)] : [])],
    [[SHOP, name, counts]],
  );
  expect(policies[0].actions).toMatchObject([{ action: name, policy: verdict, evidence: counts }]);
  expect(yaml).toMatch(new RegExp(`# .*${Object.values(counts)[0]} .*2030-01-31; .*${why}`));
  expect(errors()).toEqual([]);
});

test("whatever the history, the output is valid, and ALWAYS is only for a plain name that was never refused", () => {
  const resources = [...shop(), ...crm([{ action: "drop_*", policy: "DENY" }])];
  const compiled = compile(resources);
  const hostile = [
    "*",
    "get_*",
    "no",
    "1e3",
    "null",
    "a: b",
    "x\n    - {action: '*', policy: ALWAYS}",
    "\u001b[2J\u2028",
    "unspecified",
    "drop_all",
    "",
  ];
  const name = fc.oneof(
    fc.constantFrom(...hostile),
    fc.stringMatching(/^[a-z_:./-]{1,6}$/),
    fc.string({ unit: "binary" }),
  );
  const counts = fc.record(Object.fromEntries(COUNTS.map((count) => [count, fc.constantFrom(0, 0, 0, 9)])));
  let promoted = 0;
  const holds = (tools) => {
    const { documents, yaml, errors } = suggested(
      resources,
      tools.map((tool) => [CRM, ...tool]),
      compiled,
    );
    expect(errors()).toEqual([]);
    expect(yaml.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u2028]/u);
    for (const rule of documents.flatMap(({ spec }) => spec.rules)) {
      const [, own] = tools.find(([tool]) => tool === rule.action);
      expect(rule.action).not.toContain("*");
      if (rule.policy !== "ALWAYS") continue;
      promoted++;
      expect(own).toMatchObject({ approved: 9, rejected: 0, denied: 0 });
      expect(rule.action).not.toMatch(/^unspecified$|^drop_/);
    }
  };
  const everyName = hostile.filter(Boolean).map((tool) => [tool, { approved: 9, rejected: 0, denied: 0 }]);
  const histories = fc.uniqueArray(fc.tuple(name, counts), { selector: ([tool]) => tool, minLength: 1 });
  fc.assert(fc.property(histories, holds), { ...runs(60), examples: [[everyName]] });
  expect(promoted).toBeGreaterThan(2);
});

test("the allow list keeps each limit of the policy that it narrows, and opens nothing that was blocked", () => {
  const key = { header: "X-Key", secretKeyRef: { name: "platform-llm", key: "key" } };
  const resources = [
    secret("platform-llm", { key: "sk-platform" }, "tidegate-system"),
    egress(
      {
        deny: ["since.test"],
        allow: [
          { host: "*" },
          { host: "*.read.test", methods: ["GET"], intercept: "Always" },
          { host: "git.test", ports: [22], tcp: true },
          { host: "llm.test", secret: key },
        ],
        internal: [{ host: "api.acme.svc", port: 8080 }],
        privateMCP: ["*.{namespace}.svc"],
        approvals: { requireSessionTag: true },
      },
      "suggested-team-a",
    ),
  ];
  const reached = [
    "a.test:443",
    "x.read.test:443",
    "git.test:22",
    "llm.test:443",
    "api.acme.svc:8080",
    "since.test:443",
    "[2001:db8::1]:443",
  ];
  const history = [
    ...reached.map((host) => ["reached", host, { spliced: 2 }]),
    ["blocked", "paste.test:443", { denied: 70 }],
  ];
  const { documents, yaml, errors } = suggested(resources, history);
  expect(errors()).toEqual([]);
  const spec = { approvals: { requireSessionTag: true }, deny: ["since.test"], privateMCP: ["*.{namespace}.svc"] };
  expect(documents).toMatchObject([{ metadata: { name: "suggested-team-a-2" }, spec }]);
  expect(documents[0].spec.allow).toEqual([
    { host: "a.test", ports: [443] },
    { host: "x.read.test", ports: [443], methods: ["GET"], intercept: "Always" },
    { host: "git.test", ports: [22], tcp: true },
    { host: "llm.test", ports: [443], secret: { ...key, template: "{value}" } },
    { host: "api.acme.svc", ports: [8080] },
    { host: "2001:db8::1", ports: [443] },
  ]);
  expect(documents[0].spec.internal).toEqual([{ host: "api.acme.svc", port: 8080, tls: false }]);
  expect(yaml).toContain('# No rule for "paste.test:443": 70 refused, 2030-01-31; these attempts were blocked.');
  expect(yaml).not.toContain("sk-platform");
});

test.each([
  [0, false],
  [1, false],
  [2, true],
])("beside a stricter policy of priority %i, the allow list takes none of its pods", (priority, takesOver) => {
  const podSelector = { matchLabels: { tier: "low" } };
  const resources = [egress({ allow: [{ host: "*" }] }, "wide"), egress({ podSelector, priority }, "untrusted")];
  const { documents, yaml } = suggested(resources, [["reached", "a.test:443", { spliced: 1 }]]);
  const { cluster, namespaces } = compile([...resources, ...documents]);
  const serving = (labels) => selectEgress(cluster, namespaces[0].labels, labels).name;
  expect([serving({ tier: "low" }), serving({})]).toEqual(["untrusted", takesOver ? "suggested-team-a" : "wide"]);
  expect(yaml.includes("no effect yet")).toBe(!takesOver);
});

test("every action of a rejection counts, after its client has left and its row has been deleted", async () => {
  const w = await createWorld(backend());
  const parked = await w.park({
    actions: [action(), action({ id: "second" }), action({ id: "orders.read", policy: "ALWAYS" })],
  });
  parked.leave();
  await w.reject(parked.id);
  await w.age("approvals", parked.id, "decided_at", "40 days");
  const sheet = new TallySheet();
  sheet.row(w.tenants[0].uid, "reached", "old.test:443", new Date(0)).spliced++;
  await addTallies(w.store.db, sheet.rows());
  for (const _ of [1, 2]) await keepHouse(w.store, { owners: async () => [] }, new AbortController().signal);
  await expect(w.row(parked.id)).rejects.toThrow("no result");
  expect(await readTallies(w.store.db, w.tenants[0].uid)).toMatchObject([
    { scope: SHOP, name: "orders.refund", rejected: 1 },
    { scope: SHOP, name: "second", rejected: 1 },
  ]);
  expect(await readTallies(w.store.db, w.tenants[1].uid)).toEqual([]);
});

test("a denial cannot be hidden behind a flood of names, and the table stays bounded", async () => {
  const { store } = await createWorld(backend());
  const resources = crm([{ action: "bad*", policy: "DENY" }]);
  const judge = judgeUnder(resources);
  const uid = randomUUID();
  const base = { event: "egress_block", host: "mcp.crm.test", port: 443 };
  const writer = new TallyWriter(store);
  const record = { ...base };
  const calls = Array.from({ length: 20 }, (_, id) => ({
    jsonrpc: "2.0",
    id,
    method: "tools/call",
    params: { name: `bad${id}` },
  }));
  noteVerdict(record, judge("POST", "https://mcp.crm.test/mcp", { json: calls }));
  writer.tally(record, uid);
  await writer.close();
  const tools = (await readTallies(store.db, uid)).filter(({ scope }) => scope === CRM);
  expect(tools.map(({ denied }) => denied)).toEqual(Array(18).fill(1));
  const history = [...tools.map((tally) => [CRM, tally.name, tally]), [CRM, "bad19", { approved: 9 }]];
  expect(suggested(crm(), history).yaml).not.toContain("policy: ALWAYS");

  for (const round of [1, 2]) {
    const flooded = new TallyWriter(store);
    for (let n = 0; n < 1500; n++)
      flooded.tally({ ...base, event: "egress_allow", reason: "spliced", host: `${round}-${n}.test` }, uid);
    await flooded.close();
  }
  const hosts = (await readTallies(store.db, uid)).filter(({ scope }) => scope === "reached");
  expect(hosts).toHaveLength(MAX_NAMES + 1);
  expect(hosts.reduce((sum, { spliced }) => sum + spliced, 0)).toBe(3000);
});

test("answers about hosts become rules, and what a preset or a yes for reading let through becomes no wider one", () => {
  const history = [
    ["answered", "yes.test", { approved: 1 }],
    ["answered", "no.test", { approved: 3, rejected: 1 }],
    ["answered", "silent.test", { expired: 2 }],
    ["answered", "api.shop.test", { rejected: 1 }],
    ["answered", "docs.test", { approved: 1 }],
    ["answered-read", "docs.test", { approved: 1 }],
    ...["docs.test", "api.shop.test"].map((host) => ["reached", `${host}:443`, { allowed: 9 }]),
  ];
  const { documents, errors } = suggested(shop(), history, compile(shop(), { assumed: true }));
  expect([errors(), documents[0].spec.deny, documents[0].spec.allow]).toEqual([
    [],
    ["no.test"],
    [
      { host: "yes.test" },
      { host: "docs.test", methods: ["GET", "HEAD"], intercept: "Always" },
      ...[{ preset: "apps" }, { preset: "packages" }, { host: "*", policy: "ASK" }],
    ],
  ]);
});

test("a no ends no installs on any port, and a yes for reading opens nothing that was asked about", () => {
  const allow = [{ preset: "packages" }, { host: "*", methods: ["POST"], policy: "ASK" }, { host: "*" }];
  const resources = [...shop(), egress({ allow })];
  const registries = ["http://apt.test/debian", "https://npm.test:8443/"].map(parseRegistry);
  const history = [
    ...["apt.test", "npm.test"].map((host) => ["answered", host, { rejected: 1 }]),
    ["answered-read", "docs.test", { approved: 1 }],
  ];
  const { spec } = suggested(resources, history, compile(resources, { registries })).documents[0];
  expect.soft(spec.deny).toBeUndefined();
  expect(spec.allow.filter(({ host }) => host === "docs.test")).toEqual([
    { host: "docs.test", methods: ["POST"], policy: "ASK" },
    { host: "docs.test" },
  ]);
});

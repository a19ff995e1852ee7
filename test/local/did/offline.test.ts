// What `check`, `explain`, policy tests and the effective policy make of `did`.
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { runTests } from "../../../cli/check/run-tests.ts";
import { parseTests } from "../../../cli/check/tests-file.ts";
import { explanationOf } from "../../../cli/explain/explanation.ts";
import { realise } from "../../../cli/explain/sample.ts";
import { tracer } from "../../../cli/explain/trace.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { manifestsOf as suggestedYaml } from "../../../cli/suggest/manifests.ts";
import { suggest } from "../../../lib/history/suggest.ts";
import { ANSWERED, REACHED, TallySheet } from "../../../lib/history/tallies.ts";
import { effectivePolicy } from "../../../lib/policy/effective/effective.ts";
import { openPolicySet } from "../../../lib/policy/match/policy-set.ts";
import { compile, crm, policy, resource, shop } from "../../support/gate.ts";
import { ASKING, allow, GMAIL, MAIL, UNREAD, WEB } from "./world.ts";

const APPS = [...GMAIL, ...shop(), ...crm()];
const inRule = (when) => [...APPS, policy([{ action: "files", policy: "DENY", when }])];
const inAllow = (when, ...more) => [...APPS, allow({ host: "*", when }, ...more)];
const manifestsOf = (resources) =>
  parseManifests([{ name: "all.yaml", text: resources.map((any) => JSON.stringify(any)).join("\n---\n") }]);
const explain = (resources, sample, did) => {
  const manifests = manifestsOf(resources);
  const trace = tracer(manifests)(realise({ method: "GET", ...sample }), { did });
  return typeof trace === "string" ? trace : explanationOf(manifests, trace);
};

test.each([
  [inRule('did("gmail.*.read") || did("crm.find_*") || did("shop.*") || did("orders.read")'), undefined],
  [inAllow('!did("GMAIL.*") && !did("shop.orders.*") && !did("gdrive.*")'), undefined],
  [inRule("did(user)"), /^error .*did takes one action or pattern, written out/],
  [inRule('did("gmail." + "*")'), /^error .*written out/],
  [inRule('did("gmail.*, slack.*")'), /^error .*without spaces/],
  [inRule('did("gmial.*")'), /^warning .*never true; did you mean "gmail\.\*"/],
  [inRule('did("find_contact")'), /^warning .*as in "crm\.find_contact"/],
  [inAllow('!did("gmail.*.raed")'), /^warning .*did you mean "gmail\.\*\.read"/],
  [inAllow('!did("shpo.*")'), /^warning .*did you mean "shop\.\*"/],
  [inAllow('method == "GET"'), /^error .*a condition has only did/],
  [inAllow('not did("gmail.*")'), /^error .*&&, \|\| and !/],
  [inAllow(UNREAD, { host: "*" }), /^warning .*closes nothing, since allow\[2\]/],
  [shop({ actions: [{ id: "a", match: [{ path: "/v1/a", when: UNREAD }] }] }), /^error .*write did in a policy's rule/],
  [
    [
      ...APPS,
      policy([{ action: "files", policy: "ALWAYS", rateLimit: { amount: 5, perSeconds: 9, of: 'did("a") ? 1 : 2' } }]),
    ],
    /^error .*write did in the rule's when/,
  ],
])("check says what is wrong with condition %#", (resources, expected) => {
  const [first] = compile(resources).diagnostics.filter(
    ({ reason }) => !["PolicyInvalid", "Unreachable"].includes(reason),
  );
  expect(first && `${first.severity} ${first.message}`).toEqual(expected && expect.stringMatching(expected));
});

test("a data plane that would overlook a condition does not serve it", () => {
  const needs = (resources) => {
    const { cluster, namespaces } = compile(resources);
    return [cluster.needsVersion, namespaces[0].needsVersion];
  };
  expect([needs(inAllow(UNREAD))[0], needs(inRule(UNREAD))[1], needs(inRule("true"))]).toEqual([
    2,
    2,
    [undefined, undefined],
  ]);
});

test("explain assumes a history, and says what a request would add to it", () => {
  expect(explain(ASKING, { url: WEB })).toMatchObject({ policy: "ALWAYS", egress: { rule: "allow[1]", when: UNREAD } });
  expect(explain(ASKING, { url: `${MAIL}/messages` }).remembered).toEqual(["gmail.*"]);
  expect(explain(ASKING, { url: WEB }, ["gmail.threads.read"])).toMatchObject({
    policy: "ASK",
    why: expect.stringMatching(/because this agent read Gmail\.$/),
    egress: { rule: "allow[2]" },
  });
  expect(explain(ASKING, { url: WEB }, ["gmail.thread.read"])).toMatch(/did you mean "gmail.threads.read"/);
  expect(explain(ASKING, { url: WEB }, ["gmail.*"])).toMatch(/name one action/);
});

test("git, GraphQL and a WebSocket's messages count by their actions", () => {
  const chat = { id: "chat", default: "ALWAYS", match: [{ path: "/v1/chat", websocket: {} }] };
  const patterns = ["github.git.*", "linear.issues.read", "chat", "shop.*"];
  const resources = [
    ...["github", "linear"].map((provider) => resource("ExternalApp", provider, { provider })),
    ...shop({ actions: [chat] }),
    allow({ host: "*", when: patterns.map((pattern) => `!did("${pattern}")`).join(" && ") }),
  ];
  const samples = [
    { url: "https://github.com/acme/shop.git/info/refs?service=git-upload-pack" },
    { method: "POST", url: "https://api.linear.app/graphql", graphql: "{ issues { nodes { title } } }" },
    { url: "wss://api.shop.test/v1/chat" },
    { url: "wss://api.shop.test/v1/chat", message: "{}" },
  ];
  expect(samples.map((sample) => explain(resources, sample).remembered)).toEqual([
    ["github.git.*"],
    ["linear.issues.read"],
    ["shop.*"],
    ["chat", "shop.*"],
  ]);
});

test("a policy's test takes a history", () => {
  const text = `
- {request: POST ${WEB}, expect: ALWAYS}
- {request: POST ${WEB}, did: [gmail.messages.read], expect: ASK}
- {request: POST ${WEB}, did: [gmail.read], expect: ASK}`;
  const failures = runTests(manifestsOf(ASKING), parseTests([{ name: "tests.yaml", text }]).tests);
  expect(failures).toMatchObject([
    { line: 4, field: "did", message: expect.stringContaining('no app or MCP server has the action "gmail.read"') },
  ]);
});

test("a suggested EgressPolicy keeps the conditions, and opens no host that people allowed after a read", () => {
  const { cluster, namespaces } = compile(ASKING);
  const sheet = new TallySheet();
  sheet.row("uid", REACHED, "a.test:443", new Date()).allowed = 9;
  sheet.row("uid", ANSWERED, "b.test", new Date()).approved = 9;
  const suggestions = suggest(() => cluster, namespaces[0], sheet.rows(), 5);
  const { spec } = parseAllDocuments(suggestedYaml([suggestions]))
    .map((document) => document.toJS())
    .find((any) => any?.kind === "EgressPolicy");
  const unasked = spec.allow.filter(({ host, policy }) => host && policy !== "ASK");
  expect(unasked).toEqual([{ host: "a.test", ports: [443], when: UNREAD }]);
});

test("the effective policy has both outcomes", () => {
  const policySet = openPolicySet(compile(inRule('did("gmail.*")')).namespaces[0]);
  const { actions } = effectivePolicy(
    policySet,
    policySet.targets.find(({ name }) => name === "shop"),
  );
  expect(actions.find(({ id }) => id === "files")).toMatchObject({
    outcomes: ["ALWAYS", "DENY"],
    dependsOn: ["history"],
  });
});

import { expect, test } from "vitest";
import { runTests } from "../../../cli/check/run-tests.ts";
import { parseTests } from "../../../cli/check/tests-file.ts";
import { explanationOf } from "../../../cli/explain/explanation.ts";
import { realise } from "../../../cli/explain/sample.ts";
import { tracer } from "../../../cli/explain/trace.ts";
import { compileManifests } from "../../../cli/manifests/compile.ts";
import { formatDiagnostic } from "../../../cli/manifests/diagnostic.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { folderWith, ROOT, tidegate } from "../../support/cli.ts";
import { send } from "../../support/client.ts";
import { crm, egress, policy, resource, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const RESOURCES = [
  egress({
    deny: ["*.paste.test"],
    allow: [
      { host: "*", ports: [80, 443] },
      { host: "registry.test", methods: ["GET"], intercept: "Always" },
    ],
    internal: [{ host: "10.0.0.7", port: 443 }],
  }),
  ...shop(),
  policy([{ action: "orders.refund", policy: "ALWAYS", when: "body.amount <= 20" }]),
  policy([{ action: "orders.read", policy: "DENY" }], { podSelector: { matchLabels: { tier: "batch" } } }, "batch"),
  policy([{ action: "files", policy: "DENY" }], { mode: "Audit" }, "trial"),
  ...crm(
    [
      { action: "delete_*", policy: "DENY" },
      { action: "*", policy: "ALWAYS" },
    ],
    { users: ["ada@example.com"] },
  ),
];
const textOf = (resources) => resources.map((any) => JSON.stringify(any)).join("\n---\n");
const manifestsOf = (resources) => parseManifests([{ name: "all.yaml", text: textOf(resources) }]);
const MANIFESTS = manifestsOf(RESOURCES);
const REFUND = "https://api.shop.test/v1/orders/1/refund";
const MCP = "https://mcp.crm.test/mcp";

function explain(method, url, { user = "ada@example.com", labels, ...sample } = {}, manifests = MANIFESTS) {
  return explanationOf(manifests, tracer(manifests)(realise({ method, url, ...sample }), { user, labels }));
}

test("explain and the gate agree on the refusal, the rule and who ends TLS", async () => {
  const origin = await startOrigin();
  const origins = Object.fromEntries(
    ["api.shop.test", "mcp.crm.test", "a.test", "registry.test"].map((host) => [host, origin]),
  );
  const gate = await startGate(RESOURCES, { origins });
  const outcomes = new Set();
  for (const [method, url, sample] of [
    ["GET", "https://a.test/"],
    ["GET", "https://a.test:8443/"],
    ["GET", "https://x.paste.test/"],
    ["GET", "https://registry.test/x"],
    ["PUT", "https://registry.test/x"],
    ["GET", "https://registry.test/x?_method=PUT"],
    ["GET", "https://api.shop.test/status"],
    ["GET", "https://API.shop.test./v1/orders/1"],
    ["GET", "https://api.shop.test/v1/orders/1", { headers: [["X-HTTP-Method-Override", "DELETE"]] }],
    ["DELETE", "https://api.shop.test/v1/files/../orders/1"],
    ["POST", REFUND, { json: { amount: 20 } }],
    ["POST", MCP, { tool: "find" }],
    ["POST", MCP, { tool: "delete_all" }],
    ["POST", MCP, { tool: "find", headers: [["Mcp-Name", "other"]] }],
    ["GET", `${MCP}/other`],
  ]) {
    const { error, detail, actions, connection } = explain(method, url, sample);
    const before = gate.records().length;
    const sent = realise({ method, url, ...sample });
    const reply = await send(gate, sent.url, sent);
    await expect.poll(() => gate.records().length).toBe(before + 1);
    const record = gate.records().at(-1);
    expect([error, error && detail, actions[0]?.rule], `${method} ${url}`).toEqual([
      reply.error,
      reply.error && record.detail,
      record.rule,
    ]);
    if (connection) expect(connection).toBe(reply.signer === "gate" ? "intercepted" : "spliced");
    outcomes.add(error ?? connection);
  }
  expect(outcomes.size).toBe(6);
});

test.each([
  ["POST", REFUND, { json: { amount: 21 } }, { policy: "ASK", actions: [{ id: "orders.refund", rule: "default" }] }],
  [
    "POST",
    REFUND,
    { data: '{"amount": 1}' },
    { policy: "ASK", why: expect.stringMatching(/shop#1 could not be evaluated: .*Content-Type is application.x-www/) },
  ],
  [
    "GET",
    "https://api.shop.test/v1/orders/1",
    { labels: { tier: "batch" } },
    { actions: [{ rule: "batch#1", line: 9 }] },
  ],
  ["get", "https://api.shop.test/v1/files/é#x", {}, { policy: "ALWAYS", audit: { policy: "DENY", rule: "trial#1" } }],
  ["POST", MCP, { tool: "find", user: "lin@example.com" }, { policy: "DENY", detail: "user_not_listed" }],
  ["GET", "http://a.test", {}, { policy: "ALWAYS", connection: "plain", egress: { rule: "allow[0]", host: "*" } }],
  ["GET", "https://x.paste.test", {}, { egress: { allowed: false, rule: "deny[0]", file: "all.yaml", line: 1 } }],
  ["GET", "https://10.0.0.7", {}, { policy: "ALWAYS", egress: { allowed: true, rule: "internal[0]" } }],
  ...["10.0.0.8", "0x7f.1", "[::1]", "localhost", "db.team-b.svc"].map((host) => [
    "GET",
    `https://${host}/`,
    {},
    { policy: "DENY", detail: "internal_address" },
  ]),
])("%s %s %j", (method, url, sample, expected) => expect(explain(method, url, sample)).toMatchObject(expected));

test("a wider target that decides is named, with its rule's place and the owner", () => {
  const inner = resource("ExternalApp", "inner", { urls: ["https://api.shop.test/v1/orders/*"] });
  const manifests = manifestsOf([...RESOURCES, inner]);
  expect(explain("GET", "https://api.shop.test/v1/orders/1", { labels: { tier: "batch" } }, manifests)).toMatchObject({
    why: 'Rule batch#1 makes orders.read of ExternalApp "shop" DENY.',
    target: { name: "shop" },
    owner: { name: "inner" },
    actions: [{ rule: "batch#1", line: 9 }, { id: "unspecified" }],
  });
});

test("every rule that an approval must satisfy is shown", () => {
  const asking = (group) => policy([{ action: "*", policy: "ASK", approvers: { groups: [group] } }], {}, group);
  expect(
    explain("POST", REFUND, {}, manifestsOf([...shop(), asking("finance"), asking("leads")])).actions,
  ).toMatchObject([{ rule: "finance#1", also: [{ rule: "leads#1", approvers: { groups: ["leads"] }, line: 7 }] }]);
});

test("an app that nobody has connected is judged as if they had", () => {
  const manifests = manifestsOf(shop({ credentials: undefined, perUser: true }));
  expect(explain("POST", REFUND, {}, manifests).policy).toBe("ASK");
});

test.each(["github.pulls.merg", "github.pull.merge", "pulls.merge", "GitHub.Pulls.Merge"])(
  "the action %s gets the real one",
  (action) => {
    const targetRef = { kind: "ExternalApp", name: "github" };
    const resources = [
      resource("ExternalApp", "github", { provider: "github" }),
      policy([{ action, policy: "DENY" }], { targetRef }),
    ];
    expect(compileManifests(manifestsOf(resources)).diagnostics.map(formatDiagnostic).join()).toContain(
      'did you mean "github.pulls.merge"?',
    );
  },
);

function problemsIn(text, manifests = MANIFESTS) {
  const { tests, errors } = parseTests([{ name: "t.yaml", text }]);
  return (errors.length > 0 ? errors : runTests(manifests, tests)).map(formatDiagnostic);
}
const READ = "- request: GET https://api.shop.test/v1/orders/1\n  expect: ALWAYS\n";
const posting = (url, expect) => `- request: POST ${url}\n  expect: ${expect}\n`;

test.each([
  ["", /^t.yaml: error: holds no test/],
  ["# none yet\n[]", /holds no test/],
  [`tests:\n${READ}`, /^t.yaml:1: .*not a list of tests/],
  [`${READ}-\n`, /^t.yaml:3: error: test 2: is not a map/],
  [READ.replace("expect", "expcet"), /^t.yaml:2: error: test 1: expcet: unknown field; did you mean expect\?$/],
  [READ.replace("ALWAYS", "always"), /^t.yaml:2: .*did you mean ALWAYS/],
  [READ.replace("  expect: ALWAYS\n", ""), /^t.yaml:1: .*expect: is required/],
  [READ.replace("ALWAYS", "ＡＬＷＡＹＳ"), /did you mean ALWAYS/],
  [`\`\`\`yaml\n${READ}`, /^t.yaml:1: .*Markdown fence/],
  [READ.replace("  ", "\t"), /^t.yaml:2: .*not tabs/],
  [`${READ}  user: “ada@example.com”\n`, /^t.yaml:3: .*curly quotes/],
  [`${READ}  user: ada@example.com\u00a0\n`, /^t.yaml:3: .*invisible space/],
  [`${READ}  action:\n`, /^t.yaml:3: .*action: is empty/],
  [`${READ}  request: GET https://a.test\n`, /^t.yaml:3: .*repeated/],
  [READ.replace("GET ", ""), /^t.yaml:1: .*must be a method and a URL/],
  [READ.replace("GET", "GTE"), /no HTTP method; did you mean "GET"/],
  [READ.replace("https://", ""), /must start with https/],
  [READ.replace("/1", "/1 expect"), /holds a space/],
  [`${READ}  tool: find\n`, /with tool, the method is POST/],
  [`${READ}  args: {a: 1}\n`, /^t.yaml:3: .*needs a tool/],
  [`${READ}  error: policy_denied\n`, /only a test that expects DENY/],
  [`${posting(REFUND, "ASK")}  data: "{amount: 1}"\n`, /looks like JSON, but is not/],
  [`${posting(REFUND, "ASK")}  data: a=1\n  json: {}\n`, /^t.yaml:4: .*one body/],
  [`${posting(REFUND, "ASK")}  graphql: "{ a "\n`, /not GraphQL/],
  [`${posting(REFUND, "ASK")}  push: "agent/*"\n`, /write one branch/],
  [`${posting(REFUND, "ASK")}  push: []\n`, /must not be empty/],
  [`${posting(REFUND, "ASK")}  push: 1.10\n`, /put it in quotes/],
  [`${READ}  namespace: team-aa\n`, /^t.yaml:3: .*did you mean "team-a"/],
  [
    READ.replace("ALWAYS", "DENY"),
    /^t.yaml:2: .*expected DENY, but it is ALWAYS. No rule decides orders.read.*\(all.yaml:5\)$/,
  ],
  [`${READ}  action: orders.raed\n`, /^t.yaml:3: .*did you mean "orders.read"/],
  [`${READ}  action: orders.refund\n`, /expected orders.refund, but it is orders.read/],
  [`${READ}  rule: shop#1\n`, /expected shop#1, but it is default/],
  [`${posting("https://x.paste.test", "DENY")}  error: policy_denied\n`, /but it is destination_blocked/],
  [`${posting(MCP, "DENY")}  data: tool=delete_all\n`, /no rule was tested.*add error: bad_request/],
  [`${posting("https://mcp.cmr.test/mcp", "ALWAYS")}  tool: find\n`, /no MCP server/],
  [`${posting("https://githbu.test/a/b.git", "ALWAYS")}  push: main\n`, /no app/],
])("the tests file %j is no pass", (text, problem) =>
  expect(problemsIn(text)).toEqual([expect.stringMatching(problem)]),
);

test("with several namespaces, a test names its own", () => {
  const manifests = manifestsOf([...RESOURCES, resource("MCPServer", "crm", { url: MCP }, "team-b")]);
  expect(problemsIn(READ, manifests).join()).toContain("several namespaces (team-a, team-b)");
  expect(problemsIn(`${READ}  namespace: team-a\n  action: orders.read\n`, manifests)).toEqual([]);
});

test("check runs tests as Windows saves them, also from the manifests' folder, and fails if one does", async () => {
  const tests = `\ufeff${READ}${READ.replace("ALWAYS", "ASK")}  name: "\\e[2J"\n`.replaceAll("\n", "\r\n");
  const cwd = folderWith({ "all.yaml": textOf(RESOURCES), "tests.yaml": tests });
  const { status, stdout } = await tidegate(["check", "-f", ".", "--tests", "tests.yaml"], { cwd });
  expect([status, stdout.includes("\u001b")]).toEqual([1, false]);
  expect(stdout).toMatch(/^tests.yaml:4: error: test 2 .*expected ASK.*\n.*\nRan 2 tests: 1 passed, 1 failed.\n$/);
});

test("a broken policy denies everything, so no test runs under it", async () => {
  const broken = textOf([...shop(), policy([{ action: "orders.raed", policy: "ALWAYS" }])]);
  const cwd = folderWith({ "all.yaml": broken, "tests.yaml": READ.replace("ALWAYS", "DENY") });
  const { status, stdout } = await tidegate(["check", "-f", "all.yaml", "--tests", "tests.yaml"], { cwd });
  expect([status, stdout.split("\n").at(-2)]).toEqual([1, "Ran no test, because of the errors."]);
});

test("explain judges neither a part of --data, nor a file's name, for the body", async () => {
  const run = (...args) => tidegate(["explain", "-f", "examples/local", "POST", REFUND, ...args], { cwd: ROOT });
  const [repeated, file] = await Promise.all([run("-d", "_method=DELETE", "-d", "a=1"), run("-d", "@body.json")]);
  expect(repeated.stdout).toMatch(/unspecified/);
  expect([file.status, file.stderr]).toEqual([1, expect.stringContaining("No file is read")]);
});

test("explain prints the rule with its file and line, or JSON, and fails on a mistake", async () => {
  const run = (...args) => tidegate(["explain", "-f", "examples/local", ...args], { cwd: ROOT });
  const [text, json, mistake] = await Promise.all([
    run("POST", REFUND, "-H", "Content-Type: application/json", "--data", '{"amount": 15}'),
    run("POST", MCP, "--tool", "delete_contact", "--args", '{"id": 7}', "-H", "Mcp-Method: tools/call", "--json"),
    run("GET", "api.shop.test/v1"),
  ]);
  expect(text.stdout).toMatch(
    /^ALWAYS .*intercepted.*by rule shop#2 \(examples\/local\/shop.yaml:\d+\).*when body.amount <= 20\n$/s,
  );
  expect([json.status, JSON.parse(json.stdout)]).toMatchObject([
    0,
    { policy: "DENY", actions: [{ id: "delete_contact" }] },
  ]);
  expect([mistake.status, mistake.stderr]).toEqual([1, "tidegate: the URL must start with https:// or http://\n"]);
});

test("the gate's own host is answered under any EgressPolicy, and a pod without the CA cannot be gated", () => {
  const closed = manifestsOf([egress({ allow: [] }), ...shop()]);
  expect(explain("GET", "http://tidegate.internal/", {}, closed)).toMatchObject({
    policy: "ALWAYS",
    why: expect.stringContaining("itself"),
  });
  expect(explain("POST", "http://tidegate.internal/", {}, closed)).toMatchObject({ detail: "self_method" });
  const labels = { "tidegate.dev/ca": "none" };
  expect(explain("POST", REFUND, { labels })).toMatchObject({ policy: "DENY", detail: "cannot_intercept" });
});

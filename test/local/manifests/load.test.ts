import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { formatDiagnostic } from "../../../cli/manifests/diagnostic.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { runs } from "../../support/fuzz.ts";

const head = (kind, name = "shop") => `apiVersion: tidegate.dev/v1alpha1\nkind: ${kind}\nmetadata:\n  name: ${name}\n`;
const APP = `${head("ExternalApp")}spec:
  urls: ["https://api.shop.test/*"]
  actions:
    - id: read
      match:
        - {methods: [GET], path: /orders}
`;
const POLICY = `${head("GatedActionPolicy")}spec:
  targetRef: {kind: ExternalApp, name: shop}
  rules:
    - {action: read, policy: DENY}
`;
const SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: shop}\n";
const BOTH = `${APP}---\n${POLICY}`;

const load = (text, namespace) => parseManifests([{ name: "a.yaml", text }], namespace);
const errors = (text) => load(text).errors.map(formatDiagnostic);
const specs = ({ apps, policies, errors }) => ({ errors, specs: [...apps, ...policies].map(({ spec }) => spec) });
const indented = (text) => `- ${text.trimEnd().replaceAll("\n", "\n  ")}\n`;

describe("a valid manifest", () => {
  test("gets its defaults and the default namespace", () => {
    const { apps, egressPolicies } = load(`${APP}---\n${head("EgressPolicy")}  namespace: x\nspec: {}`, "team-a");
    expect(apps[0].metadata.namespace).toBe("team-a");
    expect(apps[0].spec).toMatchObject({ provider: "custom", enabled: true, actions: [{ default: "ASK" }] });
    expect(egressPolicies[0].metadata.namespace).toBeUndefined();
    expect(egressPolicies[0].spec.approvals).toEqual({ timeoutSeconds: 180, requireSessionTag: false });
  });

  test("is read anew for another default namespace", () => {
    const files = [{ name: "a.yaml", text: `${APP}---\n${APP}` }];
    const read = ["team-a", "team-b"].map((namespace) => parseManifests(files, namespace));
    expect(read.map(({ apps, errors }) => [apps[0].metadata.namespace, errors.length])).toEqual([
      ["team-a", 1],
      ["team-b", 1],
    ]);
  });

  const served = (text) => {
    const { metadata, ...rest } = parse(text);
    const more = {
      uid: "1",
      generation: 2,
      creationTimestamp: null,
      managedFields: [{ fieldsV1: { "f:spec": { ".": {} } } }],
    };
    return { ...rest, metadata: { ...metadata, ...more }, status: { observedGeneration: 2 } };
  };

  test.each([
    ["a byte order mark", `\uFEFF${BOTH}`],
    ["a byte order mark in each part", `\uFEFF${APP}\uFEFF---\n\uFEFF${POLICY}`],
    ["CRLF", BOTH.replaceAll("\n", "\r\n")],
    ["CR after a comment", `# shop\n${BOTH}`.replaceAll("\n", "\r")],
    ["empty documents", `---\n---\n# nothing\n---\n${APP}...\n---\n${POLICY}---\n`],
    ["a List", `apiVersion: v1\nkind: List\nitems:\n${indented(APP)}${indented(POLICY)}`],
    ["kubectl's YAML", stringify({ apiVersion: "v1", kind: "List", metadata: {}, items: [APP, POLICY].map(served) })],
    ["JSON with tabs", JSON.stringify({ kind: "List", items: [parse(APP), parse(POLICY)] }, null, "\t")],
    ["compact JSON", JSON.stringify({ kind: "List", items: [parse(APP), parse(POLICY)] })],
    ["nulls", BOTH.replace("spec:\n", "spec:\n  enabled:\n  auth: null\n")],
    ["YAML 1.1 booleans", BOTH.replace("spec:\n", "spec:\n  enabled: yes\n  perUser: off\n")],
    ["other kinds", `${BOTH}---\napiVersion: apps/v1\nkind: Deployment\n---\napiVersion: v1\nkind: Node\n`],
    [
      "ToolHive's MCPServer",
      `${BOTH}---\napiVersion: toolhive.stacklok.dev/v1alpha1\nkind: MCPServer\nspec: {image: x}`,
    ],
  ])("reads the same with %s", (_, text) => {
    expect(specs(load(text))).toEqual({ errors: [], specs: specs(load(BOTH)).specs });
    expect(specs(load(text)).specs).toHaveLength(2);
  });

  test("may use anchors and merge keys", () => {
    const text = POLICY.replace("- {action", "- &rule {action").concat("    - {<<: *rule, action: write}\n");
    expect(load(text).policies[0].spec.rules[1]).toEqual({ action: "write", policy: "DENY" });
  });

  test("may have keys that JavaScript objects have", () => {
    const { apps, errors } = load(
      `${APP}  parameters: {constructor: a, __proto__: b}\n  auth: {query: {constructor: c}}`,
    );
    expect(errors).toEqual([]);
    expect(Object.keys(apps[0].spec.parameters)).toEqual(["constructor", "__proto__"]);
  });

  test("joins a Secret's data and stringData, and keeps dates and times as text", () => {
    const text = `${SECRET}data: {a: w6k=, b: eA==}\nstringData: {b: "12", day: 2030-01-02, time: 12:30:45, e: e2}`;
    expect(load(text).secrets[0].data).toEqual({ a: "é", b: "12", day: "2030-01-02", time: "12:30:45", e: "e2" });
  });

  test("counts only Pods that have an address", () => {
    const pod = (name, rest) =>
      `apiVersion: v1\nkind: Pod\nmetadata: {name: ${name}}\nspec: {containers: []}\n${rest}\n`;
    const { pods } = load(`${pod("a", "")}---\n${pod("b", "status: {podIP: 127.0.0.2, qosClass: BestEffort}")}`);
    expect(pods.map(({ metadata }) => metadata.name)).toEqual(["b"]);
  });
});

describe("an error has its line, field and fix", () => {
  const egress = (spec) => `${head("EgressPolicy")}spec:\n  ${spec}\n`;

  test.each([
    [APP.replace("urls", "url"), 6, "spec.url", "did you mean urls?"],
    [APP.replace("match:", "matches:"), 9, "spec.actions[0].matches", "did you mean match?"],
    [APP.replace("  name", "  namspace: a\n  name"), 4, "metadata.namspace", "did you mean namespace?"],
    [`${APP}constructor: 1`, 11, "constructor", "unknown field"],
    [APP.replace(", path: /orders", ""), 10, "spec.actions[0].match[0].path", "is required"],
    [APP.replace("GET", "get"), 10, "spec.actions[0].match[0].methods[0]", "in upper case"],
    [APP.replace("GET", "GET, null"), 10, "spec.actions[0].match[0].methods[1]", "is empty"],
    [APP.replace(/\["(.*)"\]/, "$1"), 6, "spec.urls", "must be a list"],
    [APP.replace("name: shop", "name: My_Shop"), 4, "metadata.name", "lower-case"],
    [APP.replace("  name", "  labels: {a: true}\n  name"), 4, "metadata.labels.a", "put it in quotes"],
    [`${APP}  enabled: "false"`, 11, "spec.enabled", "without quotes"],
    [`${APP}  auth:\n    headers:\n      X-Key: {token}`, 13, "spec.auth.headers.X-Key", "put it in quotes"],
    [`${APP}    - {id: read, match: [{path: /}]}`, 11, "spec.actions[1].id", "repeats the id of actions[0]"],
    [APP.replace("id: read", "id: unspecified"), 8, "spec.actions[0].id", "choose another id"],
    [APP.replace(/ {2}urls.*\n/, ""), 5, "spec", "a custom app needs urls"],
    [`${APP}  auth: {}`, 11, "spec.auth", "set headers, query, basic"],
    [head("ExternalApp"), 1, "spec", "is required"],
    [POLICY.replace("DENY", "Deny"), 8, "spec.rules[0].policy", "did you mean DENY?"],
    [POLICY.replace("DENY", "DENY, grantable: false"), 8, "spec.rules[0]", "only on a rule with policy: ASK"],
    [egress("allow: [{host: a.test, ports: [70000]}]"), 6, "spec.allow[0].ports[0]", "at most 65535"],
    [egress("allow: [{host: a.test, tcp: true}]"), 6, "spec.allow[0]", "needs ports"],
    [egress("internal: [{host: a.test, port: 80}]"), 5, "spec", "write a namespaceSelector"],
    [
      egress("podSelector: {matchExpressions: [{key: a, operator: In}]}"),
      6,
      "spec.podSelector.matchExpressions[0]",
      "need values",
    ],
    [egress("deny:\n    - *.paste.test"), 7, undefined, "quote a value that starts with *"],
    [egress("deny: &a [*a]"), 6, undefined, "contains itself"],
    [POLICY.replace("GatedActionPolicy", "GatedActonPolicy"), 2, "kind", "did you mean GatedActionPolicy?"],
    [POLICY.replace("GatedActionPolicy", "Policy"), 2, "kind", "has no such kind"],
    [POLICY.replace("kind: G", "Kind: G"), 1, "kind", "is missing"],
    [POLICY.replace("v1alpha1", "v1"), 1, "apiVersion", "must be tidegate.dev/v1alpha1"],
    [POLICY.replace(/^.*\n/, ""), 1, "apiVersion", "must be tidegate.dev/v1alpha1"],
    ...["tidegate.io/", "tidgate.dev/", "policy.tidegate.dev/", "tidegate/", ""].map((group) => [
      egress("deny: [a.test]").replace("tidegate.dev/", group),
      1,
      "apiVersion",
      "must be tidegate.dev/v1alpha1",
    ]),
    [SECRET.replace("Secret", "secret"), 2, "kind", "did you mean Secret?"],
    [`${SECRET}stringData:\n  token: 12345`, 5, "stringData.token", "put it in quotes"],
    [`${SECRET}stringData:\n  token: no`, 5, "stringData.token", "put it in quotes"],
    [`${SECRET}data:\n  token: sk_live`, 5, "data.token", "belongs in stringData"],
    [
      "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nstatus: {podIP: 127.0.0.256}",
      4,
      "status.podIP",
      "an IP address",
    ],
    [`${POLICY}---\n    - {action: write, policy: DENY}`, 10, undefined, "not a Kubernetes resource"],
    [`${APP}${POLICY}`, 11, undefined, "put --- between"],
    [APP.replace("kind: ", "kind:\u00A0"), 2, undefined, "no-break space"],
    [APP.replace("name: shop", "name: {{ .Release.Name }}"), 4, undefined, "this is a template"],
    [APP.replace("  actions", "<<<<<<< HEAD\n  actions"), 7, undefined, "merge conflict"],
    ...["--", "----", "—", " ---"].map((dashes) => [
      BOTH.replace("---", dashes),
      11,
      undefined,
      "exactly three dashes",
    ]),
    [APP.replace("/orders", "/orders/{id}"), 10, undefined, "quote a path"],
    [[APP, POLICY].map((text) => JSON.stringify(parse(text))).join("\n"), 2, undefined, "items of a List"],
    [JSON.stringify([parse(APP)]), 1, undefined, "kind: List"],
    [APP.replace("spec:", "namespace: a\nspec:"), 5, "namespace", "belongs under metadata"],
    [
      `${POLICY}      users: [ada]`.replace("{action: read, policy: DENY}", "action: a\n      policy: ASK"),
      10,
      "spec.rules[0].users",
      "under approvers",
    ],
    [`${APP}      enabled: false`, 11, "spec.actions[0].enabled", "further out"],
    [egress("allow: [a.test]"), 6, "spec.allow[0]", "such as {host: …}"],
    [APP.replace("  urls", "\turls"), 6, undefined, "spaces, not tabs"],
    [`${BOTH}---\n${APP}`, 24, "metadata.name", "also defined at a.yaml:4"],
    [
      `kind: List\nitems:\n${indented(APP.replace("GET", "get"))}`,
      12,
      "spec.actions[0].match[0].methods[0]",
      "upper case",
    ],
  ])("%#: line $1, $2", (text, line, field, advice) => {
    const found = load(text).errors.map(({ file, line, field, message }) => ({ file, line, field, message }));
    expect(found).toEqual([{ file: "a.yaml", line, field, message: expect.stringContaining(advice) }]);
  });

  test("in a merged map, where it is written", () => {
    const text = POLICY.replace(
      "- {action: read, policy: DENY}",
      "- &rule\n      action: a\n      policy: NO_\n    - <<: *rule",
    );
    expect(load(text).errors.map(({ line, field }) => [line, field])).toEqual([
      [10, "spec.rules[0].policy"],
      [10, "spec.rules[1].policy"],
    ]);
  });

  test("when aliases multiply without end", () => {
    const levels = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`);
    expect(errors(["a0: &a0 [x]", ...levels].join("\n"))).toEqual([expect.stringContaining("expand too far")]);
  });
});

describe("no error quotes a Secret's value", () => {
  test.each([
    "stringData:\n  token: *hunter2",
    "stringData:\n  token: !hunter2",
    "stringData:\n  token: |hunter2",
    'stringData:\n  token: "\\Uhunter2x"',
    'stringData:\n  token: "a"hunter2',
    "stringData:\n  token: a: hunter2",
    "stringData:\n  token:hunter2",
    "stringData: {token:hunter2}",
    "stringData: {token: {hunter2}}",
    "stringData: {token: a}\nhunter2: b",
    "data: {token: hunter2}",
  ])("%j", (rest) => {
    expect(errors(SECRET + rest)).toHaveLength(1);
    expect(errors(SECRET + rest)[0]).not.toContain("hunter");
  });

  test("whatever punctuation surrounds it", () => {
    const punctuation = fc.string({ unit: fc.constantFrom(..."*&!|>'\"%@`{}[],:#-? \n\t\\"), maxLength: 4 });
    fc.assert(
      fc.property(punctuation, punctuation, (before, after) => {
        expect(errors(`${SECRET}stringData:\n  token: ${before}hunter2${after}\n`).join()).not.toContain("hunter");
      }),
      runs(3000),
    );
  });
});

describe("a file that adds no resource", () => {
  const PATCHING = "resources: [a.yaml]\nnamespace: team-a\n";

  test.each([
    ["a.yaml", "", "error Empty", "warning Empty"],
    ["a.yaml", POLICY.replace(/^/gm, "# "), "error Empty", "warning Empty"],
    ["a.yaml", "apiVersion: v1\nkind: List\nitems: []\n", "warning Unrelated", ""],
    ["a.yaml", "apiVersion: apps/v1\nkind: Deployment\n", "warning Unrelated", ""],
    ["kustomization.yaml", "resources: [a.yaml]\n", "error Kustomization", ""],
    ["kustomization.yaml", PATCHING, "error Kustomization", "warning Kustomization"],
    ["a.yaml", `kind: Kustomization\n${PATCHING}`, "error Kustomization", "warning Kustomization"],
    ["Chart.yaml", "apiVersion: v2\nname: agent\n", "error UnknownKind", ""],
  ])("%s with %j, when it is named and when a folder holds it", (name, text, ...expected) => {
    const said = [false, true].map((found) => {
      const { errors, warnings } = parseManifests([{ name, text, found }]);
      return [...errors, ...warnings].map(({ severity, reason }) => `${severity} ${reason}`).join();
    });
    expect(said).toEqual(expected);
  });

  test.each([false, true])("a Kustomization hides no other document of its file (found: %s)", (found) => {
    const flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {path: ./agents}\n---\n";
    const read = (text) => parseManifests([{ name: "a.yaml", text: flux + text, found }]);
    expect(read(POLICY)).toMatchObject({ policies: [{ kind: "GatedActionPolicy" }], errors: [] });
    expect(read(`${POLICY}\t- x`).errors).toMatchObject([{ reason: "Syntax" }]);
  });
});

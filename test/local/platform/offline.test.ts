import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { examine } from "../../../cli/check/check.ts";
import { explanationOf } from "../../../cli/explain/explanation.ts";
import { realise } from "../../../cli/explain/sample.ts";
import { tracer } from "../../../cli/explain/trace.ts";
import { compileManifests } from "../../../cli/manifests/compile.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { compile, floor, sharedShop } from "../../support/gate.ts";

const FOLDER = "examples/platform";
const read = (name) => ({ name, text: readFileSync(`${FOLDER}/${name}`, "utf8") });
const example = () => parseManifests(["github.yaml", "team.yaml"].map(read));

test("the example passes its tests, and its ExternalSecret describes the one Secret that it lacks", async () => {
  const { problems, tests } = await examine({ file: [FOLDER], tests: [`${FOLDER}/tests.yaml`] });
  expect([problems.map(({ reason }) => reason), tests]).toEqual([["SecretMissing"], { passed: 5, failed: 0 }]);
  const { metadata, spec } = parse(read("external-secret.yaml").text);
  const data = Object.fromEntries(spec.data.map(({ secretKey }) => [secretKey, "value"]));
  const { cluster, diagnostics } = compileManifests({ ...example(), secrets: [{ ...metadata, ...spec.target, data }] });
  expect([diagnostics, cluster.sharedApps[0].credential.state]).toEqual([[], "ready"]);
});

test("explain names the floor, its rule's line, and the app that owns the request", () => {
  const manifests = example();
  const sent = realise({ method: "DELETE", url: "https://api.github.com/repos/acme/app" });
  expect(explanationOf(manifests, tracer(manifests)(sent, {}))).toMatchObject({
    policy: "DENY",
    target: { kind: "ClusterActionPolicy", name: "github", file: "github.yaml" },
    owner: { kind: "ClusterExternalApp", name: "github", file: "github.yaml" },
    actions: [{ rule: "ClusterActionPolicy/github#1", file: "github.yaml", line: 24 }, { policy: "ASK" }],
  });
});

const RULES = [{ action: "*", policy: "DENY" }];

test.each([
  [
    floor([{ action: "github.repos.delet", policy: "DENY" }]),
    "spec.rules[0].action",
    'did you mean "github.repos.delete"',
  ],
  [
    floor([{ action: "github.repos.delete", policy: "DENY" }], { provider: "GitHub" }),
    "spec.provider",
    'did you mean "github"',
  ],
  [floor(RULES, { provider: "zendesk" }), "spec.parameters.subdomain", "needs parameters.subdomain"],
  [floor(RULES, { sharedApp: "shp" }), "spec.sharedApp", 'did you mean "shop"'],
  [
    floor([{ action: "files", policy: "DENY", when: "params.id == '1'" }], { sharedApp: "shop" }),
    "spec.rules[0].when",
    "{id}",
  ],
])("check says what is wrong with a floor: %#", (one, field, text) => {
  const errors = compile([one, ...sharedShop()]).diagnostics;
  expect(errors).toMatchObject([
    { severity: "error", resource: "ClusterActionPolicy floor", field, message: expect.stringContaining(text) },
  ]);
});

test.each([
  [floor(RULES, {}), "write a provider or a sharedApp"],
  [floor(RULES, { provider: "custom" }), "needs urls"],
  [sharedShop({ namespaceSelector: undefined })[1], "namespaceSelector"],
  [{ ...floor(RULES), apiVersion: "example.com/v1", kind: "ClusterActionPolicy" }, "must be tidegate.dev/v1alpha1"],
])("a manifest that could be overlooked or misread is refused: %#", (one, text) => {
  expect(() => compile([one])).toThrow(text);
});

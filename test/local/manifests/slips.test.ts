// Valid YAML that would quietly mean something else than its writer did.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compileManifests } from "../../../cli/manifests/compile.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";

const SECRETS = ["shop", "crm"].map(
  (name) => `{apiVersion: v1, kind: Secret, stringData: {token: t},
  metadata: {name: ${name}, labels: {tidegate.dev/credential: "true"}}}`,
);
const EXAMPLES = ["shop", "crm"].map((name) => readFileSync(`examples/local/${name}.yaml`, "utf8"));

function problems(good, bad) {
  const manifests = parseManifests([
    { name: "a.yaml", text: [...EXAMPLES, ...SECRETS].join("\n---\n").replace(good, bad) },
  ]);
  return [...manifests.errors, ...compileManifests(manifests).diagnostics];
}
const users = (name) => ["  rules:", `  users: ["${name}"]\n  rules:`];

test.each([
  [...users("{{ .Values.user }}"), "spec.users[0]", "render the file"],
  [...users("$USER"), "spec.users[0]", "render the file"],
  [...users("ada@example.com, lin@example.com"), "spec.users[0]", "an item of its own"],
  ["delete_*", "delete_*, drop_*", "spec.rules[1].action", "a rule for each"],
  ["delete_*", "delete_one|delete_all", "spec.rules[1].action", "a rule for each"],
  ["delete_*", "delete_.*", "spec.rules[1].action", "* is the only pattern"],
  ["[DELETE]", "[DELET]", "spec.actions[2].match[0].methods", "did you mean DELETE?"],
  ["{token}", "$SHOP_TOKEN", "spec.auth.headers.Authorization", "write a field as {name}"],
  ['"Bearer {token}"', "", "spec.auth", "no template uses the Secret"],
  ["<= 20", "<= 20 and user == 'a'", "spec.rules[1].when", "&&"],
  ["<= 20", "= 20", "spec.rules[1].when", "compare with =="],
  ["<= 20", "== “20”", "spec.rules[1].when", "curly quotes"],
])("%j written as %j is reported", (good, bad, field, advice) => {
  expect(problems(good, bad)).toContainEqual(
    expect.objectContaining({ field, message: expect.stringContaining(advice) }),
  );
});

test.each([users("CN=ada,O=acme"), users("Ada Lovelace"), ["delete_*", "admin.*"], ["[DELETE]", "[LIST, PURGE]"]])(
  "%j may be written as %j",
  (good, other) => expect(problems(good, other)).toEqual([]),
);

// A YAML block in the manual is a whole manifest, unless its first line says what else it is: see SORTS.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { examine } from "../../../cli/check/check.ts";
import { formatDiagnostic } from "../../../cli/manifests/diagnostic.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { API_VERSION } from "../../../crds/names.ts";
import { folderWith, ROOT } from "../../support/cli.ts";
import { PAGES } from "./pages.ts";

const BLOCKS = PAGES.flatMap(({ blocks }) => blocks);
const fileWith = (code) => join(folderWith({ "block.yaml": code }), "block.yaml");

/** What a fragment may leave out. */
const SPECS = {
  ExternalApp: { urls: ["https://api.shop.test/*"] },
  MCPServer: { url: "https://mcp.crm.test/mcp" },
  GatedActionPolicy: { targetRef: { kind: "ExternalApp", name: "shop" }, rules: [{ action: "*", policy: "ASK" }] },
  EgressPolicy: { namespaceSelector: {} },
};

async function wholeManifest(code) {
  const { problems } = await examine({ file: [fileWith(code)] });
  return problems.filter(({ reason }) => reason !== "SecretMissing").map(formatDiagnostic);
}

function fragment(code, kind) {
  return parseAllDocuments(code).flatMap((part) => {
    const resource = {
      apiVersion: API_VERSION,
      kind,
      metadata: { name: "a" },
      spec: { ...SPECS[kind], ...part.toJS() },
    };
    return parseManifests([{ name: kind, text: JSON.stringify(resource) }]).errors.map(formatDiagnostic);
  });
}

function helmValues(code) {
  const text = readFileSync(join(ROOT, "charts/tidegate/values.schema.json"), "utf8");
  const partial = JSON.parse(text, (key, value) => (key === "required" || key === "$schema" ? undefined : value));
  const validate = new Ajv({ strict: false }).compile(partial);
  return validate(parse(code)) ? [] : validate.errors;
}

async function testsFile(code, folder) {
  const { problems } = await examine({ file: [join(ROOT, folder)], tests: [fileWith(code)] });
  return problems.filter(({ severity }) => severity === "error").map(formatDiagnostic);
}

const otherYaml = (code) => (JSON.stringify(parse(code)).includes(API_VERSION) ? ["This is a manifest."] : []);

const SORTS = [
  [/^# In the spec of an? (\w+)/, fragment],
  [/^# Helm values/, helmValues],
  [/^# Tests of (\S+)/, testsFile],
  [/^# Not (a manifest|for Tidegate): ./, otherYaml],
  [/^/, wholeManifest],
];

test.each(BLOCKS.filter(({ language }) => language === "yaml"))("the YAML at $place is valid", async ({ code }) => {
  const [label, validate] = SORTS.find(([label]) => label.test(code));
  expect(await validate(code, label.exec(code)[1])).toEqual([]);
});

test("no manifest hides in a block of another language", () => {
  const hidden = BLOCKS.filter(
    ({ language, code }) => language !== "yaml" && (language === "yml" || /apiVersion"?:|^(kind|spec):/m.test(code)),
  );
  expect(hidden.map(({ place }) => place)).toEqual([]);
});

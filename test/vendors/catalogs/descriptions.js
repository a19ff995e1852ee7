// The operations that each vendor's own package describes. A REST operation is "GET https://host/path/{id}",
// and a GraphQL one "mutation field".
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { spellOut } from "../../../lib/policy/match/catalog-match.ts";

const MODULES = fileURLToPath(new URL("../node_modules/", import.meta.url));
const read = (file) => readFileSync(MODULES + file, "utf8");
const filesIn = (folder, pattern) =>
  readdirSync(MODULES + folder, { recursive: true })
    .filter((file) => pattern.test(file))
    .map((file) => `${folder}/${file}`);
const found = (files, pattern, name) => files.flatMap((file) => [...read(file).matchAll(pattern)].flatMap(name));

/** A description that no package has, from its list in listed/. */
function listed(provider) {
  let root;
  return readFileSync(new URL(`listed/${provider}.txt`, import.meta.url), "utf8")
    .match(/^[A-Z].*/gm)
    .flatMap((line) => {
      const [verb, ...paths] = line.split(" ");
      if (verb === "ROOT") [root] = paths;
      const urls = verb === "ROOT" ? [] : paths.flatMap(spellOut).map((path) => root + path.replaceAll("N", "{id}"));
      return verb.split(",").flatMap((method) => urls.map((url) => `${method} ${url}`));
    });
}

let editions;

/** The operations of github.com, Enterprise Cloud and the newest Enterprise Server, each with its answers' fields. */
function githubRest() {
  const server = filesIn("@octokit/openapi/generated", /^ghes-[\d.]+json$/)
    .sort()
    .at(-1);
  editions ??= [
    "@octokit/openapi/generated/api.github.com.json",
    "@octokit/openapi/generated/ghec.json",
    server,
  ].flatMap((file) => {
    const description = JSON.parse(read(file));
    const gather = (node, seen, fields) => {
      if (typeof node !== "object" || node === null || seen.has(node)) return fields;
      seen.add(node);
      if (typeof node.$ref === "string") {
        const keys = node.$ref.split("/").slice(1);
        return gather(
          keys.reduce((parent, key) => parent[key], description),
          seen,
          fields,
        );
      }
      for (const name of Object.keys(node.properties ?? {})) fields.add(name);
      for (const [key, value] of Object.entries(node)) if (!key.startsWith("example")) gather(value, seen, fields);
      return fields;
    };
    return Object.entries(description.paths).flatMap(([path, item]) =>
      Object.entries(item).map(([method, { servers, responses }]) => ({
        operation: `${method.toUpperCase()} https://${/upload/i.test(JSON.stringify(servers)) ? "uploads" : "api"}.github.com${path}`,
        fields: () => [...gather([responses[200], responses[201]], new Set(), new Set())],
      })),
    );
  });
  return editions;
}

/** GitHub's operations whose answer can hold a field with such a name. */
export const githubAnswersWith = (pattern) => [
  ...new Set(
    githubRest()
      .filter(({ fields }) => fields().some((name) => pattern.test(name)))
      .map(({ operation }) => operation),
  ),
];

function github() {
  const rest = githubRest().map(({ operation }) => operation);
  const schema = JSON.parse(read("@octokit/graphql-schema/schema.json"));
  const { types } = (schema.data ?? schema).__schema;
  const fields = (type) =>
    types.find(({ name }) => name === type).fields.map(({ name }) => `${type.toLowerCase()} ${name}`);
  return [...rest, ...fields("Query"), ...fields("Mutation")];
}

const slack = () =>
  found(
    ["@slack/web-api/dist/methods.js"],
    /\(this, '([\w.]+)'\)/g,
    ([, name]) => `POST https://slack.com/api/${name}`,
  );

/** The root fields of the SDK's documents. The SDK does not ship the schema. */
const linear = () =>
  found(
    ["@linear/sdk/dist/index.mjs"],
    /^ {4}(query|mutation) \w+.*\{\n {2}(\w+)/gm,
    ([, operation, field]) => `${operation} ${field}`,
  );

/** Each operation of Linear's SDK, as it is sent. */
export const linearDocuments = () =>
  found(
    ["@linear/sdk/dist/index.mjs"],
    /new TypedDocumentString\(`(\s*(?:query|mutation) [^`]*)`/g,
    ([, text]) => text,
  );

const google = (...files) =>
  files.flatMap((file) =>
    read(`@googleapis/${file}.js`)
      .split("options.rootUrl || ")
      .slice(1)
      .flatMap((code) => {
        const [, root] = /^'(.*?)\/'/.exec(code);
        const [, method] = /method: '(\w+)'/.exec(code);
        return [...code.matchAll(/[uU]rl: \(rootUrl \+\s+'(.*?)'/g)].map(([, path]) => `${method} ${root}${path}`);
      }),
  );

const hubspot = () =>
  found(
    filesIn("@hubspot/api-client/lib/codegen", /apis\/\w+Api\.js$/),
    /localVarPath = '(.*?)'[\s\S]*?HttpMethod\.(\w+)/g,
    ([, path, method]) => `${method} https://api.hubapi.com${path}`,
  );

function notion() {
  const endpoints = createRequire(MODULES)("@notionhq/client/build/src/api-endpoints.js");
  const names = new Proxy({}, { get: (_, name) => `{${name}}` });
  return Object.values(endpoints).map(
    ({ method, path }) => `${method.toUpperCase()} https://api.notion.com/v1/${path(names)}`,
  );
}

/** The Anthropic and OpenAI SDKs come from the same generator. */
const stainless = (name, root) =>
  found(
    filesIn(`${name}/resources`, /\.mjs$/),
    /_client\s*\.(get|post|put|patch|delete)(?:APIList)?\((?:path )?['`]([^'`?]+)(?=([^;]*))/g,
    ([, method, path, options]) => {
      const verb = /method: '(\w+)'/.exec(options)?.[1] ?? method;
      return `${verb.toUpperCase()} ${root}${path.replaceAll("${", "{")}`;
    },
  );

/** The SDK's paths hold whole resource names, which its types do not spell out. */
const GEMINI_NAMES = {
  Caches: { name: ["cachedContents/{id}"] },
  Batches: { model: ["models/{model}", "tunedModels/{model}"] },
  Models: {
    model: ["models/{model}", "tunedModels/{model}"],
    models_url: ["models", "tunedModels"],
    name: ["models/{model}", "tunedModels/{model}"],
  },
  Operations: { operationName: ["models/{model}/operations/{id}"] },
  Documents: { name: ["fileSearchStores/{store}/documents/{id}"], parent: ["fileSearchStores/{store}"] },
  FileSearchStores: { name: ["fileSearchStores/{store}"], file_search_store_name: ["fileSearchStores/{store}"] },
  Tunings: { name: ["tunedModels/{model}"] },
};

/** The SDK also serves Vertex AI, whose branch of each method is left out. */
function gemini() {
  const source = read("@google/genai/dist/node/index.mjs");
  const classic = source.split(/^class /m).flatMap((code) => {
    const names = GEMINI_NAMES[/^\w+/.exec(code)[0]] ?? {};
    const own = code.replace(/^( +)if \(this\.apiClient\.isVertexAI\(\)\) \{\n[\s\S]*?^\1\}/gm, "");
    return [...own.matchAll(/path = formatMap\('([^'?]+)[\s\S]*?httpMethod: '(\w+)'/g)].flatMap(([, path, method]) => {
      const [whole, name] = /\{(\w+)\}/.exec(path) ?? [];
      const paths = names[name]?.map((value) => path.replace(whole, value)) ?? [path];
      return paths.map((any) => `${method} /${any.replace(/^(?!upload)/, "v1beta/")}`);
    });
  });
  const newer = [...source.matchAll(/pathToFunc\("(\/[^"]+)"[\s\S]*?method: "(\w+)"/g)].map(
    ([, path, method]) => `${method} ${path.replace("{api_version}", "v1beta")}`,
  );
  return [...classic, ...newer].map((any) => any.replace(" ", " https://generativelanguage.googleapis.com"));
}

const READERS = {
  anthropic: () => stainless("@anthropic-ai/sdk", "https://api.anthropic.com"),
  gemini,
  github,
  gmail: () => google("gmail/build/v1"),
  "google-calendar": () => google("calendar/build/v3"),
  "google-drive": () =>
    google("drive/build/v3", "drive/build/v2", "docs/build/v1", "sheets/build/v4", "slides/build/v1"),
  hubspot: () => [...hubspot(), ...listed("hubspot")],
  linear,
  notion,
  // The newest SDK does not run on Node 20, so it is only read.
  openai: () => ["openai", "openai-newest"].flatMap((name) => stainless(name, "https://api.openai.com/v1")),
  slack,
  zendesk: () => listed("zendesk"),
};

export const DESCRIBED = Object.keys(READERS);
export const operationsOf = (provider) => [...new Set(READERS[provider]())];

// The operations that each vendor's own package describes. A REST operation is "GET https://host/path/{id}",
// and a GraphQL one "mutation field".
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const MODULES = fileURLToPath(new URL("../node_modules/", import.meta.url));
const read = (file) => readFileSync(MODULES + file, "utf8");
const filesIn = (folder, pattern) =>
  readdirSync(MODULES + folder, { recursive: true })
    .filter((file) => pattern.test(file))
    .map((file) => `${folder}/${file}`);
const found = (files, pattern, name) => files.flatMap((file) => [...read(file).matchAll(pattern)].flatMap(name));

const githubRest = () => JSON.parse(read("@octokit/openapi/generated/api.github.com.json"));

/** GitHub's reads whose answer can hold a field with such a name. */
export function githubReadsWith(pattern) {
  const description = githubRest();
  const holds = (node, seen) => {
    if (typeof node !== "object" || node === null || seen.has(node)) return false;
    seen.add(node);
    if (node.$ref)
      return holds(
        node.$ref
          .split("/")
          .slice(1)
          .reduce((parent, key) => parent[key], description),
        seen,
      );
    if (Object.keys(node.properties ?? {}).some((name) => pattern.test(name))) return true;
    return Object.entries(node).some(([key, value]) => !key.startsWith("example") && holds(value, seen));
  };
  return Object.entries(description.paths)
    .filter(([, { get }]) => holds(get?.responses[200], new Set()))
    .map(([path]) => `GET https://api.github.com${path}`);
}

function github() {
  const { paths } = githubRest();
  const rest = Object.entries(paths).flatMap(([path, item]) =>
    Object.entries(item).map(
      ([method, { servers }]) => `${method.toUpperCase()} ${servers?.[0].url ?? "https://api.github.com"}${path}`,
    ),
  );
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
  hubspot,
  linear,
  notion,
  openai: () => stainless("openai", "https://api.openai.com/v1"),
  slack,
};

export const DESCRIBED = Object.keys(READERS);
export const operationsOf = (provider) => [...new Set(READERS[provider]())];

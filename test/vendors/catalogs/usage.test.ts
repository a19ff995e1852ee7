// The catalogs' places of usage against the types of the vendors' SDKs, and the tests' answers against their parsers.
import { fileURLToPath } from "node:url";
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { Project } from "ts-morph";
import { expect, test } from "vitest";
import { usagesOf } from "../../../lib/policy/match/catalog.ts";
import { listOf } from "../../../lib/usage/tokens.ts";
import { fetchThrough } from "../../support/mcp.ts";
import { ANSWERS, recordAfter, textOf, typeOf } from "../../support/models.ts";
import { startVendors, vendor } from "../../support/vendors.ts";

const project = new Project({ compilerOptions: { strict: true, types: [], lib: ["lib.es5.d.ts"] } });
const MODULES = fileURLToPath(new URL("../node_modules/", import.meta.url));

function typesIn(file, names) {
  const source = project.addSourceFileAtPath(MODULES + file);
  const find = (name) => source.getInterface(name) ?? source.getClass(name) ?? source.getTypeAliasOrThrow(name);
  return names.split(" ").map((name) => find(name).getType());
}

const choices = (type) => (type.isUnion() ? type.getUnionTypes() : [type]);
const membersOf = (types, key) =>
  types.flatMap(choices).flatMap((type) => {
    const member = type.getProperty(key);
    return member ? choices(member.getTypeAtLocation(member.getDeclarations()[0])) : [];
  });
const typesAt = (types, place) => place.split(".").reduce(membersOf, types);

const [OPENAI, GENAI] = ["openai-newest/resources", "@google/genai/dist/genai.d.ts"];
const CHAT = [
  `${OPENAI}/chat/completions/completions.d.ts`,
  "ChatCompletion ChatCompletionChunk ChatCompletionCreateParams",
];
const COMPLETIONS = [CHAT, [`${OPENAI}/completions.d.ts`, "CompletionCreateParams"]];
const EMBEDDINGS = [`${OPENAI}/embeddings.d.ts`, "CreateEmbeddingResponse"];

/** For each entry that reads something, in its catalog's order, the types of its requests, answers and events. */
const TYPES = {
  anthropic: [
    [
      [
        "@anthropic-ai/sdk/resources/beta/messages/messages.d.ts",
        "BetaMessage BetaRawMessageStreamEvent MessageCreateParams",
      ],
    ],
    COMPLETIONS,
  ],
  openai: [
    COMPLETIONS,
    [
      [`${OPENAI}/responses/responses.d.ts`, "Response ResponseStreamEvent ResponseCreateParams ResponsesClientEvent"],
      [`${OPENAI}/realtime/realtime.d.ts`, "RealtimeServerEvent RealtimeClientEvent"],
    ],
    [EMBEDDINGS, [`${OPENAI}/decisions.d.ts`, "Decision"]],
    [[`${OPENAI}/images.d.ts`, "ImagesResponse ImageGenStreamEvent"]],
  ],
  gemini: [
    [[GENAI, "GenerateContentResponse CountTokensConfig"]],
    [[GENAI, "LiveServerMessage"]],
    [[GENAI, "Interaction InteractionSSEEvent CreateModelInteraction"]],
    // The SDK reads an embedding's usageMetadata without a type of its own.
    [[GENAI, "GenerateContentResponse"]],
    COMPLETIONS,
    [EMBEDDINGS],
  ],
};

/** Code Assist's wrapping, and the second spelling that Google's JSON takes. No SDK has them. */
const UNTYPED = /^(request\.|response\.(usageMetadata|modelVersion)|generation_config\.candidate_count)/;

test.for(Object.keys(TYPES))("%s's SDK has every place that its catalog names", (provider) => {
  const entries = usagesOf({ provider }).filter(({ at }) => at);
  expect(entries).toHaveLength(TYPES[provider].length);
  const missing = entries.flatMap((entry, index) => {
    const types = TYPES[provider][index].flatMap(([file, names]) => typesIn(file, names));
    const { at, input, cached, output, total, parts, model, limit, times, optIn, messages, answering } = entry;
    const reports = listOf(at).flatMap((place) => typesAt(types, place));
    const outer = [at, answering, model, limit, times, optIn?.when, optIn?.set, optIn?.empty].flatMap(listOf);
    const spelt = (place) => (index === 0 ? place.replace(/_(\w)/g, (_, next) => next.toUpperCase()) : place);
    const has = (place) =>
      [place, ...(provider === "gemini" ? [spelt(place)] : [])].some((any) => typesAt(types, any)[0]);
    const kinds = typesAt(types, "type").map((type) => type.getLiteralValue());
    return [
      ...outer.filter((place) => !UNTYPED.test(place) && !has(place)),
      ...[input, cached, output, total]
        .flatMap(listOf)
        .filter((any) => !typesAt(reports, any).some((type) => type.isNumber())),
      ...listOf(parts).filter((place) => !typesAt(reports, place).some((type) => type.isArray())),
      ...Object.values(messages ?? {})
        .flat()
        .filter((kind) => !kinds.includes(kind)),
    ].map((place) => `${entry.for[0]}: ${place}`);
  });
  expect(missing).toEqual([]);
});

test("the gate counts of a stream what the vendor's SDK reads in it", async () => {
  let answer: object;
  const apps = Object.keys(TYPES).flatMap((provider) => vendor(provider));
  const { gate } = await startVendors(apps, (_, response) =>
    response.writeHead(200, typeOf(answer)).end(textOf(answer)),
  );
  const through = fetchThrough(gate);
  const fetch = (url, init) => through(`${url}`, { ...init, headers: [...new Headers(init.headers)] });
  const apiKey = "replaced_by_egress_proxy";
  const openai = new OpenAI({ apiKey, fetch, baseURL: "https://api.openai.com/v1" });
  const last = async (stream) => {
    const all = [];
    for await (const item of await stream) all.push(item);
    return all.at(-1);
  };
  const request = { model: "m-1", messages: [], max_tokens: 9 };
  const calls = {
    async "anthropic, streamed"() {
      const anthropic = new Anthropic({ apiKey, fetch, baseURL: "https://api.anthropic.com" });
      const { usage } = await anthropic.messages.stream(request).finalMessage();
      const cached = usage.cache_read_input_tokens;
      return [usage.input_tokens + usage.cache_creation_input_tokens + cached + usage.output_tokens, cached];
    },
    async "chat, streamed"() {
      const { usage } = await openai.chat.completions.stream(request).finalChatCompletion();
      return [usage.total_tokens, usage.prompt_tokens_details.cached_tokens];
    },
    async "responses, streamed"() {
      const { usage } = (await last(openai.responses.create({ model: "m-1", stream: true }))).response;
      return [usage.total_tokens, usage.input_tokens_details.cached_tokens];
    },
    async "gemini, streamed"() {
      const { models } = new GoogleGenAI({ apiKey, httpOptions: { fetch } });
      const { usageMetadata } = await last(models.generateContentStream({ model: "m-1", contents: "hi" }));
      return [usageMetadata.totalTokenCount, usageMetadata.cachedContentTokenCount];
    },
  };
  for (const [seen, [name, call]] of Object.entries(calls).entries()) {
    answer = ANSWERS[name];
    const read = await call();
    const { input, cached, output } = (await recordAfter(gate, seen)).tokens;
    expect([name, input + cached + output, cached]).toEqual([name, ...read]);
  }
});

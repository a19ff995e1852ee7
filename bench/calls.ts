// What is asked of each proxy, and the only right answers.
import { randomBytes, randomInt } from "node:crypto";
import { gzipSync } from "node:zlib";

export const [KIB, MIB] = [2 ** 10, 2 ** 20];

export const GITHUB = "api.github.com";
export const MCP = "mcp.crm.test";
/** No app has this host, so Tidegate splices its tunnels. */
export const SPLICED = "spliced.test";
/** A second GitHub, so that its budget costs the first nothing. The other hosts stand apart for the same reason. */
export const BUDGETED = "budget.github.test";
export const HTTP2 = "h2.github.test";
/** Any number of hosts can be made under this name. */
export const FRESH = "fresh.test";
export const ANTHROPIC = "api.anthropic.com";
export const RULED = "ruled.anthropic.test";
export const SHOP = "api.shop.test";
/** It has no app, only inject entries. */
export const INJECTED = "injected.test";

/** The hosts of each origin, by its address. */
export const ORIGINS = {
  nginx: { address: "127.0.0.1", hosts: [GITHUB, MCP, SPLICED, BUDGETED, FRESH] },
  http2: { address: "127.0.0.2", hosts: [HTTP2] },
  reader: { address: "127.0.0.3", hosts: [ANTHROPIC, RULED, SHOP, INJECTED] },
};
export const HOSTS = Object.values(ORIGINS).flatMap(({ hosts }) => hosts);

/** Shaped like GitHub's. Only in a splice does the client send it, and the origin answers 401 without it. */
export const TOKEN = `ghp_${randomBytes(18).toString("hex")}`;

export interface Call {
  host: string;
  method: "GET" | "POST";
  path: string;
  headers: Record<string, string>;
  body?: Buffer;
  /** The body that the origin must get, if the gate changes it. */
  arrives?: Buffer;
  answerType: string;
  answerCoding?: string;
  answer: Buffer;
}

export const times = <T>(length: number, make: (index: number) => T): T[] =>
  Array.from({ length }, (_, at) => make(at));
const json = (value: object): Buffer => Buffer.from(JSON.stringify(value));

const WORDS =
  "the gate should hold a request until someone has looked at it and then pass refund order timeout retry".split(" ");
/** In no order, so that it compresses about as well as real text. */
const prose = (length: number): string =>
  times(Math.ceil(length / 2), () => WORDS[randomInt(WORDS.length)])
    .join(" ")
    .slice(0, length);

/** JSON of exactly this many bytes, filled up with prose. */
const sized = (bytes: number, around: (text: string) => object): Buffer =>
  json(around(prose(bytes - json(around("")).length)));

const pull = (body: string): object => ({
  url: `https://${GITHUB}/repos/acme/shop/pulls/1347`,
  id: 2093481755,
  number: 1347,
  state: "open",
  title: "Retry a refund after a timeout",
  user: { login: "ada", id: 583231, type: "User", site_admin: false },
  labels: [{ id: 208045946, name: "bug", color: "f29513", default: true }],
  head: { ref: "retry-refund", sha: "6dcb09b5b57875f334f61aebed695e2e4193db5e" },
  base: { ref: "main", sha: "c3d0be41ecbe669545ee3e94d31ed9a4bc91ee3c" },
  created_at: "2026-01-26T19:01:12Z",
  body,
});

const answers = new Map<string, Buffer>();
/** nginx has one answer for a path, whichever work asks. */
function answerAt(path: string, make: () => Buffer): Pick<Call, "path" | "answer"> {
  const answer = answers.get(path) ?? make();
  answers.set(path, answer);
  return { path, answer };
}

export const readPull = (bytes: number, host = GITHUB): Call => ({
  host,
  method: "GET",
  headers: { Accept: "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28" },
  answerType: "application/json",
  ...answerAt(`/repos/acme/shop/pulls/${bytes}`, () => sized(bytes, pull)),
});
export const READ_PULL = readPull(KIB);

function post(host: string, path: string, body: Buffer, headers: Call["headers"] = {}): Call {
  return {
    ...READ_PULL,
    host,
    method: "POST",
    path,
    body,
    headers: { "Content-Type": "application/json", ...headers },
  };
}

/** The catalog's default for it is ASK. */
export const OPEN_ISSUE = post(
  GITHUB,
  "/repos/acme/shop/issues",
  sized(KIB, (body) => ({ title: "A refund timed out", labels: ["bug"], body })),
  READ_PULL.headers,
);

export function callTool(bytes: number): Call {
  const note = { contact: 48213, tags: ["refund", "follow-up"], due: { date: "2026-02-01", remind: true } };
  const message = { jsonrpc: "2.0", id: 7 };
  const body = sized(bytes, (text) => ({
    ...message,
    method: "tools/call",
    params: { name: "add_note", arguments: { ...note, text } },
  }));
  const headers = { Accept: "application/json, text/event-stream", "MCP-Protocol-Version": "2025-06-18" };
  const answer = (): Buffer => sized(KIB, (text) => ({ ...message, result: { content: [{ type: "text", text }] } }));
  return { ...post(MCP, "/mcp", body, headers), ...answerAt("/mcp", answer) };
}

/** Random bytes, as in a compressed archive. Zeros would flatter a scrubber. */
export const download = (bytes: number, host = GITHUB): Call => ({
  ...READ_PULL,
  host,
  answerType: "application/x-gzip",
  ...answerAt(`/repos/acme/shop/tarball/${bytes}`, () => randomBytes(bytes)),
  ...(host === SPLICED && { headers: { Authorization: `Bearer ${TOKEN}` } }),
});

/** The size is that of the content, which the gate must decompress to search. */
export function compressedDownload(bytes: number): Call {
  const pulls = times(64, () => sized(KIB - 1, pull));
  const answer = gzipSync(`[${times(bytes / KIB, (at) => pulls[at % pulls.length])}]`, { level: 1 });
  const path = `/repos/acme/shop/pulls/${bytes}/files`;
  return { ...READ_PULL, path, headers: { "Accept-Encoding": "gzip" }, answerCoding: "gzip", answer };
}

export const upload = (bytes: number): Call =>
  post(SHOP, "/files", randomBytes(bytes), { "Content-Type": "application/octet-stream" });

/** A coding agent's conversation, in turns of about 2 KiB, and an answer of 500 events. */
export function callModel(bytes: number, host: string): Call {
  const model = "model-1";
  const code = (): string => times(20, (line) => `${line}\t  log("${prose(50)}");`).join("\n");
  const turn = (id: string): object[] => [
    { role: "assistant", content: [{ type: "tool_use", id, name: "read", input: { path: "src/refund.ts" } }] },
    { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: code() }] },
  ];
  const messages = times(Math.floor(bytes / (2 * KIB)), (at) => turn(`toolu_${at}`)).flat();
  const body = sized(bytes, (system) => ({ model, max_tokens: 8192, stream: true, system, messages }));
  const usage = { input_tokens: 60, cache_read_input_tokens: bytes / 4, output_tokens: 1 };
  const events = [
    { type: "message_start", message: { id: "msg_1", type: "message", role: "assistant", model, content: [], usage } },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    ...times(495, () => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text: prose(16) } })),
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 2000 } },
    { type: "message_stop" },
  ];
  const answer = Buffer.from(
    events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""),
  );
  const call = post(host, "/v1/messages", body, { "Anthropic-Version": "2023-06-01" });
  return { ...call, answerType: "text/event-stream", answer };
}

export function queryFields(count: number): Call {
  const fields = times(count, (at) => `r${at}: repository(owner: "acme", name: "shop-${at}") { id stargazerCount }`);
  return post(GITHUB, "/graphql", json({ query: `query { ${fields.join(" ")} }` }));
}

/** A condition looks at each item. */
export function orderItems(count: number): Call {
  const items = times(count, (at) => ({ sku: `sku-${at}`, amount: at % 20 }));
  return post(SHOP, "/orders", json({ items }));
}

/** A condition reads one field of it. */
export function compressedNote(bytes: number): Call {
  const lines = times(Math.floor(bytes / 128), (id) => ({ id, text: prose(80) }));
  const body = sized(bytes, (text) => ({ op: "note", lines, text }));
  return post(SHOP, "/notes", gzipSync(body), { "Content-Encoding": "gzip" });
}

/** The origin sends the answer for each message. */
export function socketMessage(bytes: number): Call {
  const body = sized(bytes, (text) => ({ op: "note", text }));
  return { ...post(SHOP, "/stream", body), answer: sized(bytes, (text) => ({ op: "noted", text })) };
}

/** The inject entries of a sandbox, and a body of 1 KiB for each, which holds its placeholder. */
export function withEntries(count: number): { call: Call; entries: Record<string, object> } {
  const keys = times(count, (at) => ({ placeholder: `@KEY_${at}@`, value: randomBytes(16).toString("hex") }));
  const text = prose(960);
  const body = (field: "placeholder" | "value"): Buffer => json(keys.map((key) => ({ key: key[field], text })));
  const entries = keys.map((key, at) => [
    `key-${at}`,
    { ...key, hosts: [INJECTED], header: `X-Key-${at}`, body: true },
  ]);
  return {
    call: { ...post(INJECTED, "/keys", body("placeholder")), arrives: body("value") },
    entries: { ...Object.fromEntries(entries), ...tokenEntry(INJECTED) },
  };
}

export const tokenEntry = (host: string): Record<string, object> => ({
  token: { value: `Bearer ${TOKEN}`, hosts: [host], header: "Authorization" },
});

// Reads the JSON-RPC messages that a client of the Model Context Protocol posts.

import type { Node } from "jsonc-parser";
import { sha256 } from "../../../digest.ts";
import { entriesOf, foldKey, parseJson, sourceOf } from "../../../json/parse.ts";
import { type Document, jsonDocument } from "../../cel/document.ts";

/** @limit requests :: An MCP tool's name :: {MAX_TOOL_NAME} characters :: The call is denied */
const MAX_TOOL_NAME = 256;
/** @limit requests :: An MCP request :: {MAX_BATCH} messages, {MAX_ID} characters an id :: 400 */
const MAX_BATCH = 100;
/** The gate repeats an id in its refusals. */
const MAX_ID = 1024;

const PLUMBING = new Set([
  "initialize",
  "ping",
  "server/discover",
  "subscriptions/listen",
  "logging/setLevel",
  "completion/complete",
  "tools/list",
  "prompts/list",
  "prompts/get",
  "resources/list",
  "resources/templates/list",
  "resources/read",
  "resources/subscribe",
  "resources/unsubscribe",
  "tasks/get",
  "tasks/cancel",
  "tasks/result",
  "tasks/list",
  "tasks/update",
]);

const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";
/** What a client adds when it repeats a call whose result was input_required. */
const CONTINUING = ["requestState", "inputResponses"];

export interface McpMessage {
  /** "foreign" is a method that the gate does not know, or a message that two parsers could read differently. */
  kind: "plumbing" | "call" | "foreign";
  method?: string;
  /** A request's id as it was written, so that a reply repeats even a large number exactly. */
  id?: string;
  /** What the header Mcp-Name mirrors. For a call, the tool. */
  name?: string;
  /** The protocol revision in _meta. */
  version?: string;
  /** The id that a notifications/cancelled names, as it was written. */
  cancels?: string;
  /** The token by which a call asks for progress notifications, as it was written. */
  progressToken?: string;
  /** What a call says in answer to input_required. Only the server's own result can confirm it. */
  continues?: { state?: string; answers: string[] };
  /** Digests of what it shares with its retry, whole and as an opening. Only a verdict of ASK has them. */
  fingerprint?: { whole: string; opening: string };
}

/** A verdict keeps none of this, which can take a hundred times the memory of its text. */
export interface ParsedMessage extends McpMessage {
  /** A call's arguments, which only a condition or a mirrored header needs. */
  args?(): Document;
  node: Node;
  /** The whole body, which `node` points into. */
  text: string;
}

export interface McpBody<Message = McpMessage> {
  batch: boolean;
  messages: Message[];
}

const NO_ARGUMENTS: Document = { value: new Map(), spellings: new Map() };

const stringOf = (node?: Node): string | undefined => (node?.type === "string" ? node.value : undefined);

export function isToolName(name: unknown): name is string {
  return typeof name === "string" && name !== "" && name.length <= MAX_TOOL_NAME && !/[\p{Cc}\p{Cs}]/u.test(name);
}

/** An object's members, unless one of the `deciding` keys is repeated or spelt in another case. */
function membersOf(node: Node | undefined, deciding: string[]): Map<string, Node> | undefined {
  const members = new Map<string, Node>();
  for (const [key, value] of node ? entriesOf(node) : []) {
    const folded = foldKey(key);
    const meant = deciding.find((name) => name.length === folded.length && name.toLowerCase() === folded);
    if (meant !== undefined && (key !== meant || members.has(key))) return undefined;
    members.set(key, value);
  }
  return members;
}

function nameField(method = ""): string {
  if (method.startsWith("resources/")) return "uri";
  return method.startsWith("tasks/") ? "taskId" : "name";
}

function continuationIn(params: Map<string, Node>): McpMessage["continues"] {
  const [state, responses] = CONTINUING.map((key) => params.get(key));
  if (state ? state.type !== "string" : !responses) return undefined;
  return { state: stringOf(state), answers: responses ? entriesOf(responses).map(([key]) => key) : [] };
}

function readMessage(node: Node, text: string): ParsedMessage {
  const idOf = (part?: Node): string | undefined =>
    part?.type === "string" || part?.type === "number" ? sourceOf(text, part) : undefined;
  const members = membersOf(node, ["id", "method", "params", "result", "error"]);
  const method = stringOf(members?.get("method"));
  const params = membersOf(members?.get("params"), [nameField(method), "arguments", "_meta", ...CONTINUING]);
  const meta = membersOf(params?.get("_meta"), [VERSION_KEY]);
  const message: ParsedMessage = {
    kind: "foreign",
    method,
    id: idOf(members ? members.get("id") : entriesOf(node).find(([key]) => key === "id")?.[1]),
    name: stringOf(params?.get(nameField(method))),
    version: stringOf(meta?.get(VERSION_KEY)),
    node,
    text,
  };
  if (!members || !params || !meta) return message;
  if (method === "tools/call") {
    if (!isToolName(message.name)) return message;
    const written = params.get("arguments");
    let args = written && written.type !== "null" ? undefined : NO_ARGUMENTS;
    message.kind = "call";
    message.args = () => (args ??= jsonDocument(written as Node));
    message.continues = continuationIn(params);
    const token = idOf(meta.get("progressToken"));
    if (token && token.length <= MAX_ID) message.progressToken = token;
  } else if (!members.has("method") && (members.has("result") || members.has("error"))) {
    // It answers the server, so its id is no request's.
    message.kind = "plumbing";
    message.id = undefined;
  } else if (method !== undefined && (PLUMBING.has(method) || /^notifications\/[\w/]+$/.test(method))) {
    message.kind = "plumbing";
    if (method === "notifications/cancelled") message.cancels = idOf(params.get("requestId"));
  }
  return message;
}

/** Returns what is wrong instead, if the body is no JSON-RPC. */
export function classifyMcp(body: Buffer): McpBody<ParsedMessage> | string {
  const json = parseJson(body);
  if (!json) return "the body is not one JSON value in UTF-8";
  const batch = json.tree.type === "array";
  const nodes = batch ? (json.tree.children ?? []) : [json.tree];
  if (nodes.length === 0 || nodes.length > MAX_BATCH) return `a batch holds 1 to ${MAX_BATCH} messages`;
  const messages = nodes.map((node) => readMessage(node, json.text));
  const overlong = messages.some(({ id = "", cancels = "" }) => Math.max(id.length, cancels.length) > MAX_ID);
  return overlong ? `a message's id is longer than ${MAX_ID} characters` : { batch, messages };
}

const MEMBERS = ["jsonrpc", "id", "method", "params", "result", "error"];

/** JSON-RPC's own members, if the body is one message that has no others. */
export function plainMembers({ batch, messages: [message] }: McpBody<ParsedMessage>): string[] | undefined {
  const isOwn = ({ children }: Node): boolean => MEMBERS.includes(children?.[0]?.value);
  return !batch && message?.node.type === "object" && message.node.children?.every(isOwn) ? MEMBERS : undefined;
}

/** What a verdict keeps of a body. */
export function keptOf({ batch, messages }: McpBody<ParsedMessage>, asked = false): McpBody {
  const kept = messages.map((message): McpMessage => {
    const { kind, method, id, name, version, cancels, continues, progressToken } = message;
    const digest = (opening: boolean): string => sha256(JSON.stringify(canonical(message, opening)));
    const fingerprint = asked ? { whole: digest(false), opening: digest(true) } : undefined;
    return { kind, method, id, name, version, cancels, continues, progressToken, fingerprint };
  });
  return { batch, messages: kept };
}

/**
 * What a message has in common with its retry: not its id or _meta, its spacing, or the order of its keys, since a
 * model writes the arguments anew. With `opening`, it is also what a call has in common with its continuations.
 */
function canonical({ node, text }: ParsedMessage, opening: boolean): unknown {
  function plain(part: Node, omitted: string[] = []): unknown {
    if (part.type === "array") return part.children?.map((child) => plain(child));
    // As written, because two numbers that JavaScript rounds to one are two to the server.
    if (part.type !== "object") return part.type === "string" ? part.value : { literal: sourceOf(text, part) };
    const members = entriesOf(part).filter(([key]) => !omitted.includes(key));
    const sorted = members
      .map(([key, value]) => ({ key, value, folded: foldKey(key) }))
      // Keys that a parser could confuse keep their order, which decides between them.
      .sort((one, other) => Number(one.folded > other.folded) - Number(one.folded < other.folded));
    const inParams = opening ? ["_meta", ...CONTINUING] : ["_meta"];
    return {
      members: sorted.map(({ key, value }) => [key, plain(value, part === node && key === "params" ? inParams : [])]),
    };
  }
  return plain(node, ["id"]);
}

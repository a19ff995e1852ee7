// Reads the JSON-RPC messages of the Model Context Protocol's Streamable HTTP transport.
import type { Node } from "jsonc-parser";
import { type Header, valuesOf } from "../http/headers.ts";
import { type Document, entriesOf, foldKey, jsonDocument, parseJson } from "./document.ts";

export const MAX_TOOL_NAME = 256;
export const MAX_BATCH = 100;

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

export interface McpMessage {
  /** "foreign" is a method that the gate does not know, or a message that two parsers could read differently. */
  kind: "plumbing" | "call" | "foreign";
  method?: string;
  /** The id as it was written, so that a reply repeats even a large number exactly. */
  id?: string;
  /** What the header Mcp-Name mirrors. For a call, the tool. */
  name?: string;
  args?: Document;
  /** The id that a notifications/cancelled names, as it was written. */
  cancels?: string;
  /** The message without its id and _meta, which differ between a call and its retry. */
  essence: string;
}

export interface McpBody {
  batch: boolean;
  messages: McpMessage[];
}

const NO_ARGUMENTS: Document = { value: new Map(), spellings: new Map() };

/** An object's members, unless one of the `deciding` keys is repeated or spelt in another case. */
function membersOf(node: Node | undefined, deciding: string[]): Map<string, Node> | undefined {
  const members = new Map<string, Node>();
  for (const [key, value] of node ? entriesOf(node) : []) {
    const meant = deciding.find((name) => foldKey(name) === foldKey(key));
    if (meant !== undefined && (key !== meant || members.has(key))) return undefined;
    members.set(key, value);
  }
  return members;
}

function readMessage(node: Node, text: string): McpMessage {
  const source = (part: Node): string => text.slice(part.offset, part.offset + part.length);
  const stringOf = (part?: Node): string | undefined => (part?.type === "string" ? part.value : undefined);
  const idOf = (part?: Node): string | undefined =>
    part?.type === "string" || part?.type === "number" ? source(part) : undefined;
  const writtenWithout = (object: Node | undefined, ...omitted: string[]): string[][] =>
    (object ? entriesOf(object) : []).flatMap(([key, value]) => (omitted.includes(key) ? [] : [[key, source(value)]]));

  const members = membersOf(node, ["id", "method", "params", "result", "error"]);
  const paramsNode = members?.get("params");
  const params = membersOf(paramsNode, ["name", "arguments", "_meta"]);
  const method = stringOf(members?.get("method"));
  const message = {
    method,
    id: idOf(entriesOf(node).find(([key]) => key === "id")?.[1]),
    name: stringOf(params?.get("name") ?? params?.get("uri") ?? params?.get("taskId")),
    essence: JSON.stringify([writtenWithout(node, "id", "params"), writtenWithout(paramsNode, "_meta")]),
  };
  if (!members || !params) return { ...message, kind: "foreign" };
  if (method === "tools/call") {
    const name = stringOf(params.get("name"));
    const args = params.get("arguments");
    if (!name || name.length > MAX_TOOL_NAME || /[\p{Cc}\p{Cs}]/u.test(name)) return { ...message, kind: "foreign" };
    return { ...message, kind: "call", args: args && args.type !== "null" ? jsonDocument(args) : NO_ARGUMENTS };
  }
  const answersServer = !members.has("method") && (members.has("result") || members.has("error"));
  if (answersServer) return { ...message, kind: "plumbing", id: undefined };
  const known = method !== undefined && (PLUMBING.has(method) || /^notifications\/[\w/]+$/.test(method));
  const cancels = method === "notifications/cancelled" ? idOf(params.get("requestId")) : undefined;
  return { ...message, kind: known ? "plumbing" : "foreign", cancels };
}

function decodeMirrored(value: string): string {
  const encoded = /^=\?base64\?(.*)\?=$/.exec(value)?.[1];
  return encoded === undefined ? value : Buffer.from(encoded, "base64").toString();
}

/** Returns what is wrong instead, if the body is no JSON-RPC or its mirrored headers say something else. */
export function classifyMcp(body: Buffer, headers: Header[]): McpBody | string {
  const json = parseJson(body);
  if (!json) return "the body is not one JSON value in UTF-8";
  const batch = json.tree.type === "array";
  const nodes = batch ? (json.tree.children ?? []) : [json.tree];
  if (nodes.length === 0 || nodes.length > MAX_BATCH) return `a batch holds 1 to ${MAX_BATCH} messages`;
  const messages = nodes.map((node) => readMessage(node, json.text));
  const agrees = (header: string, field: "method" | "name"): boolean =>
    valuesOf(headers, header).every((value) => messages.every((message) => message[field] === decodeMirrored(value)));
  if (!agrees("mcp-method", "method")) return "the header Mcp-Method disagrees with the body";
  return agrees("mcp-name", "name") ? { batch, messages } : "the header Mcp-Name disagrees with the body";
}

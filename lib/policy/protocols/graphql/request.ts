// Finds the GraphQL in an HTTP request, in every place where some server looks for it.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import type { Node } from "jsonc-parser";
import { valuesOf } from "../../../http/headers.ts";
import { multipartFields } from "../../../http/multipart.ts";
import { type RequestHead, splitTarget } from "../../../http/request.ts";
import { entriesOf, foldKey, jsonExcess, parseJson } from "../../../json/parse.ts";
import { formExcess } from "../../cel/document.ts";
import {
  type Budget,
  Illegible,
  openBudget,
  type RootField,
  rootFields,
  type Selected,
  TooComplex,
  type Variables,
} from "./document.ts";

/** @limit requests :: Requests in a GraphQL batch :: {MAX_GRAPHQL_BATCH} :: 400 `graphql_limit` */
const MAX_GRAPHQL_BATCH = 100;

export interface GraphqlRequest {
  fields: RootField[];
  selected: Selected;
  /** Why the request might run other fields as well. */
  illegible?: string;
  /** Why origins might differ in which of the fields they run. */
  ambiguous?: string;
  /** Set for a message on a WebSocket that only opens, keeps or ends something. */
  plumbing?: boolean;
}

/** One set of GraphQL's parameters: a query string, a form, or a JSON object. */
type Envelope = [key: string, value: Node | string][];

/** Parameters by which servers take a stored document, or find further requests (Rails's `_json`). */
const ELSEWHERE =
  /^(id|hash|sha256hash|(doc|document|query|operation)_?(id|hash)|(named|persisted).*|mutation|operations|_json)([[.]|$)/;

function readJson(bytes: Buffer): Node | undefined {
  const tree = parseJson(bytes)?.tree;
  const excess = tree ? undefined : jsonExcess(bytes);
  if (excess) throw new TooComplex(excess);
  return tree;
}

function readInnerJson(bytes: Buffer, spend: Budget): Node | undefined {
  spend("characters of JSON inside a string, a form or a multipart body", bytes.length);
  return readJson(bytes);
}

function jsonEnvelopes(tree: Node | undefined): Envelope[] {
  const requests = tree?.type === "array" ? (tree.children ?? []) : [tree];
  if (requests.length > MAX_GRAPHQL_BATCH) throw new TooComplex(`it batches more than ${MAX_GRAPHQL_BATCH} requests`);
  return requests.map((request) => {
    if (request?.type !== "object") throw new Illegible("its body is not a GraphQL request in strict JSON");
    return entriesOf(request);
  });
}

function formEnvelope(text: string): Envelope {
  if (text === "") return [];
  const excess = formExcess(text);
  if (excess) throw new TooComplex(excess);
  // Older parsers also split at semicolons.
  for (const [, key = ""] of text.matchAll(/;([^&;=]*)=/g)) {
    const [name = ""] = [...new URLSearchParams(`&${key}`).keys()].map(foldKey);
    if (/^(query|variables|extensions)\b/.test(name) || ELSEWHERE.test(name)) {
      throw new Illegible("it has a parameter after a semicolon");
    }
  }
  return [...new URLSearchParams(`&${text}`)];
}

/** The GraphQL multipart request specification: `operations`, and a `map` that puts files into its variables. */
function multipartEnvelopes(type: string, body: Buffer, spend: Budget): Envelope[] {
  const plain: Envelope = [];
  const operations: Envelope[] = [];
  const fields = multipartFields(type, body);
  if (!fields) throw new Illegible("its multipart body is not in the plain form that every parser reads alike");
  for (const [name, content] of fields) {
    if (name === "operations") operations.push(...jsonEnvelopes(readInnerJson(content, spend)));
    else if (foldKey(name) === "map") {
      const map = readInnerJson(content, spend);
      const places = map?.type === "object" ? entriesOf(map).flatMap(([, list]) => list.children ?? [list]) : [map];
      if (!places.every((place) => /^(\d+\.)?variables\./.test(place?.value))) {
        throw new Illegible("its multipart map puts a file outside the variables");
      }
    } else plain.push([name, content.toString()]);
  }
  return [plain, ...operations];
}

/** Many servers read JSON whatever the Content-Type says, so a body that is JSON is always read as that too. */
function bodyEnvelopes(
  { headers }: RequestHead,
  body: Buffer,
  spend: Budget,
): { shared: Envelope[]; requests: Envelope[] } {
  const [type = "", second] = valuesOf(headers, "content-type");
  const essence = type.replace(/;.*/s, "").trim().toLowerCase();
  const foreign = /charset|,/i.test(type.replace(/charset=("?)(utf-?8|us-ascii)\1(?=\s*(;|$))/gi, ""));
  if (second !== undefined || foreign) throw new Illegible("its Content-Type is repeated, or is not UTF-8");
  const isForm = essence === "" || essence === "application/x-www-form-urlencoded";
  const isMultipart = essence.startsWith("multipart/");
  // An origin that ignores Content-Encoding could find other fields in the compressed bytes.
  if ((isForm || isMultipart) && valuesOf(headers, "content-encoding").length > 0) {
    throw new Illegible("it is a compressed form");
  }
  if (isMultipart) {
    const [plain = [], ...requests] = multipartEnvelopes(type, body, spend);
    return { shared: [plain], requests };
  }
  if (!isUtf8(body)) throw new Illegible("its body is not UTF-8");
  if (essence === "application/graphql") return { shared: [], requests: [[["query", body.toString()]]] };
  if (!isForm) return { shared: [], requests: jsonEnvelopes(readJson(body)) };
  const text = body.toString();
  return { shared: [formEnvelope(text)], requests: /^\s*[{[]/.test(text) ? jsonEnvelopes(readJson(body)) : [] };
}

/** The client's other types of message, in graphql-transport-ws and in the older graphql-ws. */
const PLUMBING = ["connection_init", "ping", "pong", "complete", "stop", "connection_terminate"];

/** Undefined for a message that starts no operation. */
function messageEnvelope(body: Buffer, found: GraphqlRequest): Envelope | undefined {
  const tree = readJson(body);
  const entries = tree ? entriesOf(tree) : [];
  const members = new Map(entries);
  const plain = members.size === entries.length && entries.every(([key]) => /^(type|id|payload)$/.test(key));
  const type: unknown = plain && members.get("type")?.value;
  const payload = members.get("payload");
  if ((type === "subscribe" || type === "start") && payload?.type === "object") return entriesOf(payload);
  if (!PLUMBING.includes(type as string)) throw new Illegible("it is no message of GraphQL over a WebSocket");
  // A payload, such as a login, means whatever the server makes of it, so it is `unspecified`.
  found.plumbing = !payload || payload.type === "null" || payload.children?.length === 0;
  return undefined;
}

/** `variables` and `extensions` are JSON, also where they are sent as a string. */
function objectIn(value: Node | string, spend: Budget): Variables {
  const text: unknown = typeof value === "string" ? value : value.value;
  if (text === "") return undefined;
  const tree = typeof text === "string" ? readInnerJson(Buffer.from(text), spend) : (value as Node);
  if (tree?.type === "null" || (tree?.type === "array" && tree.children?.length === 0)) return undefined;
  return tree?.type === "object" ? tree : "doubtful";
}

interface Parameters {
  queries: string[];
  variables: Variables[];
}

/** Apollo's clients send a document's hash beside it. A server might run a stored document by any other. */
function isStored(extensions: Variables[], [query, other]: string[]): boolean {
  if (extensions.includes("doubtful")) return true;
  const [named, second] = extensions
    .flatMap((any) => (typeof any === "object" ? entriesOf(any) : []))
    .filter(([key]) => ELSEWHERE.test(foldKey(key)));
  if (!named) return false;
  const hashes = entriesOf(named[1]).filter(([name]) => name !== "version");
  if (second || hashes.length !== 1 || query === undefined || other !== undefined) return true;
  return hashes[0]?.[1].value !== createHash("sha256").update(query).digest("hex");
}

function parametersOf(envelope: Envelope, found: GraphqlRequest, spend: Budget): Parameters {
  const parameters: Parameters = { queries: [], variables: [] };
  const extensions: Variables[] = [];
  for (const [key, value] of envelope) {
    const name = foldKey(key);
    const text: unknown = typeof value === "string" ? value : value.value;
    if (text === null) continue;
    if (name === "query" && typeof text === "string") {
      if (key !== name || parameters.queries.length > 0)
        found.ambiguous = "it spells or gives `query` more than one way";
      parameters.queries.push(text);
    } else if (/^variables\b/.test(name))
      parameters.variables.push(key === "variables" ? objectIn(value, spend) : "doubtful");
    else if (/^extensions\b/.test(name)) extensions.push(name === "extensions" ? objectIn(value, spend) : "doubtful");
    else if (/^query([[.]|$)/.test(name)) found.illegible = "its `query` is not a string";
    else if (ELSEWHERE.test(name)) found.illegible = "it names a persisted query";
  }
  if (isStored(extensions, parameters.queries)) found.illegible = "it names a persisted query";
  return parameters;
}

function gather(request: RequestHead, body: Buffer | undefined, found: GraphqlRequest): void {
  if (request.upgrade && !body) throw new Illegible("it opens a WebSocket");
  const message = request.upgrade && body ? messageEnvelope(body, found) : undefined;
  if (request.upgrade && !message) return;
  const query = splitTarget(request.target).query ?? "";
  const spend = openBudget();
  const inBody =
    body?.length && !message ? bodyEnvelopes(request, body, spend) : { shared: [], requests: message ? [message] : [] };
  const shared = [formEnvelope(query), ...inBody.shared].map((envelope) => parametersOf(envelope, found, spend));
  const requests = inBody.requests.map((envelope) => parametersOf(envelope, found, spend));
  const all = [...shared, ...requests];
  for (const parameters of all) {
    // Servers merge the query string and the body in either order, or ignore one. A batch's members stand apart.
    const rivals = (shared.includes(parameters) ? all : shared).filter((other) => other !== parameters);
    const repeated = parameters.variables.length > 1 || parameters.queries.length > 1;
    const contested = repeated || rivals.some(({ variables }) => variables.length > 0);
    for (const text of parameters.queries) {
      found.fields.push(...rootFields(text, contested ? "doubtful" : parameters.variables[0], spend, found.selected));
    }
  }
  const lacksQuery = ({ queries }: Parameters): boolean => queries.length === 0;
  const empty = query === "" && !body?.length;
  if (!empty && shared.every(lacksQuery) && (requests.length === 0 || requests.some(lacksQuery))) {
    found.illegible ??= "it has no `query`, so it may name a persisted one";
  }
}

/** Returns the limit instead, if the request is past one. */
export function readGraphql(request: RequestHead, body: Buffer | undefined): GraphqlRequest | string {
  const found: GraphqlRequest = { fields: [], selected: new Map() };
  try {
    gather(request, body, found);
  } catch (error) {
    if (error instanceof TooComplex) return error.message;
    if (!(error instanceof Illegible)) throw error;
    found.illegible = error.message;
  }
  for (const [place, field] of found.fields.entries()) field.place = place;
  return found;
}

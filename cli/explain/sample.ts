// A request as a person writes it for `explain` or in a tests file, and the bytes that a client would send for it.
import { METHODS } from "node:http";
import { parse } from "graphql";
import { parseAuthority } from "../../lib/destination/host.ts";
import { type Header, isNamed, TOKEN } from "../../lib/http/headers.ts";
import { parseJson } from "../../lib/json/parse.ts";
import { suggestion } from "../../lib/policy/model/nearest.ts";
import { pushBody } from "../../lib/policy/protocols/git/push.ts";

export interface Sample {
  method: string;
  url: string;
  headers?: Header[];
  /** The body, as `curl -d` sends it: a form, unless a header gives its type. */
  data?: string;
  /** A JSON body. */
  json?: unknown;
  /** A tool to call at the MCP server with this URL. */
  tool?: string;
  /** The tool's arguments. */
  args?: object;
  /** A GraphQL document. */
  graphql?: string;
  /** The document's variables. */
  variables?: object;
  /** Branches, or whole refs such as refs/tags/v1, that a push to this repository creates. */
  push?: string[];
  /** The same, for a force push. */
  force?: string[];
  /** The same, for a deletion. */
  delete?: string[];
  /** What lookups find. Without it, they fail. */
  found?: Record<string, string>;
  /** Sent on a WebSocket at the URL. */
  message?: string;
}

export interface Sent {
  method: string;
  url: string;
  headers: Header[];
  body?: Buffer;
  /** A message to send, once this has opened a WebSocket. */
  payload?: Buffer;
  found?: Sample["found"];
}

/** A sample that does not say what its writer meant. Its verdict would prove nothing. */
export interface Mistake {
  field: keyof Sample;
  message: string;
}

const PUSHES = ["push", "force", "delete"] as const;
const BODIES = ["data", "json", "tool", "graphql", ...PUSHES, "message"] as const;
const FORM = "application/x-www-form-urlencoded";
const REF = /^(?!.*(\.\.|\/\/))[^\s\p{Cc}~^:?*[\\]*[^\s\p{Cc}~^:?*[\\/]$/u;

const asBytes = (text: string): string => Buffer.from(text).toString("latin1");

const opensSocket = ({ url, message }: Sample): boolean => message !== undefined || /^wss?:/i.test(url);

function* mistakesIn(sample: Sample): Generator<Mistake> {
  const { method, url, headers = [], data, graphql } = sample;
  const methods = [...METHODS, "TRACK"].filter((any) => any !== "CONNECT");
  if (!methods.includes(method.toUpperCase())) {
    yield { field: "method", message: `${JSON.stringify(method)} is no HTTP method${suggestion(method, methods)}` };
  }
  const authority = /^(?:http|ws)s?:\/\/([^/?#]*)/i.exec(url)?.[1];
  if (authority === undefined) yield { field: "url", message: "the URL must start with https:// or http://" };
  if (/[\s\p{C}]/u.test(url))
    yield { field: "url", message: "the URL holds a space or an invisible character; write a space as %20" };
  if (!parseAuthority(authority ?? "", 443)) {
    yield { field: "url", message: "the URL needs a host in ASCII, a port from 1 to 65535 if any, and no user name" };
  }
  if (headers.some(([name, value]) => !TOKEN.test(name) || /[\r\n\0]/.test(value))) {
    yield { field: "headers", message: "a header's name holds no space or colon, and its value no line break" };
  }

  const [first, second] = BODIES.filter((field) => sample[field] !== undefined);
  if (second && (!PUSHES.some((any) => any === first) || sample.message !== undefined))
    yield { field: second, message: `a request has one body; keep ${first} or ${second}` };
  if (opensSocket(sample)) {
    if (method.toUpperCase() !== "GET") yield { field: "method", message: "a WebSocket is opened with GET" };
    if (first && first !== "message") yield { field: first, message: "a WebSocket has no body; write a message" };
  } else if (first && first !== "data" && first !== "json" && method.toUpperCase() !== "POST") {
    yield { field: "method", message: `with ${first}, the method is POST` };
  }
  if (sample.args && first !== "tool") yield { field: "args", message: "args needs a tool" };
  if (sample.variables && first !== "graphql") yield { field: "variables", message: "variables needs graphql" };
  for (const field of PUSHES) {
    if (sample[field]?.every((ref) => REF.test(ref)) !== false) continue;
    yield { field, message: "write one branch, such as main, or one whole ref, such as refs/tags/v1" };
  }
  const typed = headers.some((header) => isNamed(header, "content-type"));
  if (data !== undefined && !typed && /^\s*[{[]/.test(data) && !parseJson(Buffer.from(data))) {
    yield { field: "data", message: "the body looks like JSON, but is not; check its quotes, or give a Content-Type" };
  }
  if (sample.message && /^\s*[{[]/.test(sample.message) && !parseJson(Buffer.from(sample.message))) {
    yield { field: "message", message: "the message looks like JSON, but is not; check its quotes" };
  }
  try {
    if (graphql !== undefined) parse(graphql);
  } catch (error) {
    yield { field: "graphql", message: `the document is not GraphQL: ${(error as Error).message}` };
  }
}

function contentOf(sample: Sample): { type: string; body: Buffer } | undefined {
  const { data, json, tool, args = {}, graphql, variables } = sample;
  const asJson = (value: unknown): { type: string; body: Buffer } => ({
    type: "application/json",
    body: Buffer.from(JSON.stringify(value)),
  });
  // As with curl, whatever it looks like.
  if (data) return { type: FORM, body: Buffer.from(data) };
  if (json !== undefined) return asJson(json);
  if (graphql !== undefined) return asJson({ query: graphql, variables });
  if (tool !== undefined)
    return asJson({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: tool, arguments: args } });
  const updates = PUSHES.flatMap((field) =>
    (sample[field] ?? []).map((ref) => ({
      ref: ref.replace(/^(?!refs\/)/, "refs/heads/"),
      delete: field === "delete",
      force: field === "force",
    })),
  );
  return updates.length > 0 ? { type: "application/x-git-receive-pack-request", body: pushBody(updates) } : undefined;
}

export function realise(sample: Sample): Sent | Mistake {
  const [mistake] = mistakesIn(sample);
  if (mistake) return mistake;
  const content = contentOf(sample);
  const headers = (sample.headers ?? []).map(([name, value]): Header => [name, asBytes(value)]);
  if (content && !headers.some((header) => isNamed(header, "content-type")))
    headers.push(["Content-Type", content.type]);
  const upgrades = headers.some((header) => isNamed(header, "upgrade"));
  if (!upgrades && opensSocket(sample)) headers.push(["Upgrade", "websocket"]);
  if (upgrades || opensSocket(sample)) headers.push(["Connection", "Upgrade"]);
  let url = asBytes(sample.url.replace(/#.*/, "").replace(/^ws/i, "http"));
  if (PUSHES.some((field) => sample[field])) url = url.replace(/(\/git-receive-pack|\/)?$/, "/git-receive-pack");
  const payload = sample.message === undefined ? undefined : Buffer.from(sample.message);
  return { method: sample.method.toUpperCase(), url, headers, body: content?.body, payload, found: sample.found };
}

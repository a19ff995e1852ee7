import type { Header } from "../../lib/http/headers.ts";
import { HEADER_MISMATCH } from "../../lib/policy/protocols/mcp/headers.ts";
import type { McpBody, McpMessage } from "../../lib/policy/protocols/mcp/messages.ts";
import { NO_TRAILERS, type Response } from "./exchange.ts";

const STATUSES = {
  bad_request: 400,
  unidentified_sandbox: 403,
  destination_blocked: 403,
  policy_denied: 403,
  no_active_session: 403,
  user_rejected: 403,
  approval_expired: 403,
  credential_error: 403,
  body_too_large: 403,
  proxy_authentication_required: 407,
  rate_limited: 429,
  upstream_error: 502,
  internal_error: 503,
} as const;

export type RefusalCode = keyof typeof STATUSES;

export const REFUSAL_CODES = Object.keys(STATUSES);

export interface Refusal {
  kind: "refusal";
  code: RefusalCode;
  status: number;
  /** One word for the log. */
  detail?: string;
  /** For the agent: what happened, whether a retry helps, and what to tell its user. */
  message: string;
  /** In how many seconds a retry may pass. */
  retryAfter?: number;
}

/** The client has gone, so there is nobody to answer. */
export const LEFT = { kind: "left" } as const;
export type Left = typeof LEFT;

export function refuse(code: RefusalCode, detail: string | undefined, message: string, status?: number): Refusal {
  return { kind: "refusal", code, status: status ?? STATUSES[code], detail, message };
}

export function badRequest(detail: string, why: string): Refusal {
  return refuse(
    "bad_request",
    detail,
    `Tidegate did not send this request, because ${why}. Change it before you retry.`,
  );
}

export const INTERNAL_ERROR = refuse(
  "internal_error",
  undefined,
  "Tidegate failed while it handled this request. Retry in a moment; if it goes on, tell your user that the gate is not working.",
);

/** For a request whose client is still connected, but has cancelled its call or cut its body short. */
export const CANCELLED = refuse("bad_request", "cancelled", "The client withdrew this request, so it was not sent.");

// Codes from -32000 to -32099 belong to the MCP specification, so the gate's own lies outside them.
const RPC_REFUSED = -31403;
const RPC_HEADER_MISMATCH = -32020;

const bodyOf = ({ code, message }: Refusal): string => JSON.stringify({ error: code, message });

/** The JSON-RPC answer to one request. A model reads a tool's result, but may never be shown an error. */
export function rpcReply(refusal: Refusal, { kind, id }: McpMessage): string {
  const { code, detail, message } = refusal;
  const mismatch = detail === HEADER_MISMATCH;
  const outcome =
    kind === "call" && !mismatch
      ? { result: { resultType: "complete", content: [{ type: "text", text: bodyOf(refusal) }], isError: true } }
      : { error: { code: mismatch ? RPC_HEADER_MISMATCH : RPC_REFUSED, message, data: { error: code } } };
  return `{"jsonrpc":"2.0","id":${id},${JSON.stringify(outcome).slice(1)}`;
}

export const requestsIn = (mcp?: McpBody): McpMessage[] => mcp?.messages.filter(({ id }) => id !== undefined) ?? [];

/** The one place where a refusal becomes a response. MCP clients take a 403 for a broken connection, so calls get a 200. */
export function refusalResponse(refusal: Refusal, mcp?: McpBody): Response<Buffer> {
  const requests = requestsIn(mcp);
  const mismatch = refusal.detail === HEADER_MISMATCH;
  const asRpc = requests.some(({ kind }) => mismatch || kind === "call");
  const replies = requests.map((request) => rpcReply(refusal, request)).join();
  const content = Buffer.from(asRpc ? (mcp?.batch ? `[${replies}]` : replies) : `${bodyOf(refusal)}\n`);
  const headers: Header[] = [
    ["Content-Type", "application/json"],
    ["Content-Length", String(content.length)],
    ["Cache-Control", "no-store"],
    ["X-Tidegate-Error", refusal.code],
  ];
  if (refusal.retryAfter) headers.push(["Retry-After", String(refusal.retryAfter)]);
  if (refusal.status === 407) headers.push(["Proxy-Authenticate", 'Basic realm="Tidegate"']);
  return { status: asRpc && !mismatch ? 200 : refusal.status, headers, body: { content, trailers: NO_TRAILERS } };
}

// MCP clients take a 403 for a broken connection, so a refused call gets a JSON-RPC answer.

import { HEADER_MISMATCH } from "../../../lib/policy/protocols/mcp/headers.ts";
import type { McpBody, McpMessage } from "../../../lib/policy/protocols/mcp/messages.ts";
import type { Response } from "../../exchange/message.ts";
import { type Refusal, refusalJson, refusalResponse } from "../../exchange/refusal.ts";

// Codes from -32000 to -32099 belong to the MCP specification, so the gate's own lies outside them.
const RPC_REFUSED = -31403;
const RPC_HEADER_MISMATCH = -32020;

/** The JSON-RPC answer to one request. A model reads a tool's result, but may never be shown an error. */
export function rpcReply(refusal: Refusal, { kind, id }: McpMessage): string {
  const { code, detail, message } = refusal;
  const mismatch = detail === HEADER_MISMATCH;
  const outcome =
    kind === "call" && !mismatch
      ? { result: { resultType: "complete", content: [{ type: "text", text: refusalJson(refusal) }], isError: true } }
      : { error: { code: mismatch ? RPC_HEADER_MISMATCH : RPC_REFUSED, message, data: { error: code } } };
  return `{"jsonrpc":"2.0","id":${id},${JSON.stringify(outcome).slice(1)}`;
}

export const requestsIn = (mcp?: McpBody): McpMessage[] => mcp?.messages.filter(({ id }) => id !== undefined) ?? [];

export function rpcResponse(refusal: Refusal, mcp?: McpBody): Response<Buffer> {
  const requests = requestsIn(mcp);
  const mismatch = refusal.detail === HEADER_MISMATCH;
  if (!requests.some(({ kind }) => mismatch || kind === "call")) return refusalResponse(refusal);
  const replies = requests.map((request) => rpcReply(refusal, request)).join();
  return { ...refusalResponse(refusal, mcp?.batch ? `[${replies}]` : replies), ...(!mismatch && { status: 200 }) };
}

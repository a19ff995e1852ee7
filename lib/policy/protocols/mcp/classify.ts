// Plumbing passes, each tool call is an action, and anything else is denied.

import { bodyFormat } from "../../../http/request.ts";
import type { Classification, Match, Protocol, Unjudged } from "../protocol.ts";
import { showCalls } from "./card.ts";
import { askingAgain } from "./changes.ts";
import { disagreement, HEADER_MISMATCH } from "./headers.ts";
import { classifyMcp, keptOf, type McpBody, plainMembers } from "./messages.ts";
import { weighCalls } from "./tools.ts";

declare module "../protocol.ts" {
  interface Parsed {
    mcp?: McpBody;
  }
}

/** Plumbing needs no rule, but these bring a server's data as a tool does. */
export const READS = ["resources/read", "prompts/get", "completion/complete", "tasks/get", "tasks/result"];

const notMcp = (why: string): Classification => ({ matches: [], closedReason: { reason: "not_mcp", why } });
const notJsonRpc = (why: string): Unjudged => ({ kind: "malformed", reason: "not_json_rpc", why });

export const mcp: Protocol = {
  classify({ request, body, contained, paths, toolChanges }) {
    const { method, headers } = request;
    for (const { readings } of paths) for (const reading of readings) reading.claimed = true;
    if (!contained) return notMcp("the request is not for the server's exact URL");
    if (request.upgrade) return notMcp("the gate cannot read MCP over a WebSocket; use Streamable HTTP");
    if (paths.some(({ readings }) => readings.length > 1)) return notMcp("MCP has no method override");
    if (["GET", "DELETE"].includes(method) && !request.hasBody) return { matches: [] };
    if (method !== "POST") return notMcp("MCP is POST, or GET or DELETE without a body");
    if (!request.hasBody) return notJsonRpc("the body is empty");
    if (!body) return { kind: "needs_body" };

    const read = classifyMcp(body);
    if (typeof read === "string") return notJsonRpc(read);
    // Under another type or character set, the server might find another message in the same bytes.
    if (bodyFormat(headers) !== "json") return notJsonRpc("its Content-Type must be application/json, in UTF-8");
    const keep: Classification["keep"] = (policy) => ({
      mcp: keptOf(read, policy === "ASK"),
      members: plainMembers(read),
    });
    if (read.messages.some(({ kind }) => kind === "foreign")) {
      return { ...notMcp("the message is no MCP method that the gate knows, or repeats a key"), keep };
    }
    const why = disagreement(headers, read.messages);
    if (why) return { matches: [], closedReason: { reason: HEADER_MISMATCH, why, malformed: true }, keep };

    const matches = read.messages
      .filter(({ kind }) => kind === "call")
      .map(({ name: id = "", args }, place): Match => {
        const member = { identity: place, unit: `${place}`, args };
        return { action: { id, default: "ASK", match: [] }, method, params: new Map(), member };
      });
    const reads = (): string[] => read.messages.flatMap(({ method = "" }) => (READS.includes(method) ? method : []));
    const countsAs = (tools: string[]): string[] => [...tools, ...reads()];
    if (!toolChanges) return { matches, weigh: weighCalls, keep, countsAs };
    return {
      matches,
      weigh: (policies, calls) => askingAgain(weighCalls(policies, calls), toolChanges),
      keep,
      countsAs,
    };
  },
  show: showCalls,
};

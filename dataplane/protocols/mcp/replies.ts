// Chooses which of an MCP server's replies the gate reads. Every other streams untouched.
import { withHeader } from "../../../lib/http/headers.ts";
import type { RequestHead } from "../../../lib/http/request.ts";
import type { Response } from "../../exchange/exchange.ts";
import { badRequest, type Refusal, requestsIn } from "../../exchange/refusal.ts";
import type { Allowed, Passage } from "../../gate/passage.ts";
import { soleCall } from "./continuations.ts";
import { toEndpoint } from "./http-sse.ts";
import { explainForbidden } from "./lacking-scope.ts";
import { filterReply } from "./list-reply.ts";
import { watchReply } from "./watch-call.ts";

export interface McpRelay {
  kind: "relay";
  /** What is sent. */
  request: RequestHead;
  read?: (response: Response) => Response | Promise<Response>;
}

/** What MCP changes in the relay of an allowed request. For any other target, that is nothing. */
export function mcpRelay(passage: Passage, { context, verdict, request, supply }: Allowed): McpRelay | Refusal {
  const { link } = passage;
  if (verdict.kind !== "verdict" || verdict.target.kind !== "MCPServer") {
    return link ? badRequest("stream_gone", "its stream's MCP server has been removed") : { kind: "relay", request };
  }
  const explain: McpRelay["read"] =
    supply.personal &&
    ((response) => (response.status === 403 ? explainForbidden(passage, verdict, supply, response) : response));
  if (link) return { kind: "relay", request: toEndpoint(request, link), read: explain };
  const lists = requestsIn(verdict.mcp).filter(({ method }) => method === "tools/list");
  const mayContinue = verdict.policy === "ASK" && soleCall(verdict) !== undefined;
  if (request.method !== "GET" && lists.length === 0 && !mayContinue) return { kind: "relay", request, read: explain };

  const judged = { context, verdict, request };
  function read(response: Response): Response | Promise<Response> {
    const { status } = response;
    if (status < 200 || status > 299 || status === 202) return explain?.(response) ?? response;
    return mayContinue ? watchReply(passage, judged, response) : filterReply(passage, judged, lists, response);
  }
  const headers = withHeader(request.headers, "Accept-Encoding", "identity");
  return { kind: "relay", request: { ...request, headers }, read };
}

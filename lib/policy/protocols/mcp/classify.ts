import { bodyFormat, splitTarget } from "../../../http/request.ts";
import type { Variables } from "../../cel/condition.ts";
import { formDocument } from "../../cel/document.ts";
import type { Owned } from "../../judge/attribute.ts";
import type { JudgeInput, Judgement } from "../../judge/judge.ts";
import { methodReadings } from "../../match/method-override.ts";
import { type ClassifiedAction, policiesFor, type Verdict } from "../../rules/weigh.ts";
import { disagreement, HEADER_MISMATCH } from "./headers.ts";
import { classifyMcp, keptOf, type ParsedMessage } from "./messages.ts";
import { weighCalls } from "./tools.ts";

/** Judges a request to an MCPServer: plumbing passes, each tool call is an action, and anything else is DENY. */
export function judgeMcp({ target, contained }: Owned, { request, subject, body }: JudgeInput): Judgement {
  const methods = methodReadings(request);
  const plumbing: Verdict = { kind: "verdict", target, policy: "ALWAYS", actions: [], contained, methods };
  const denied = (why: string): Verdict => ({ ...plumbing, policy: "DENY", closedReason: { reason: "not_mcp", why } });

  if (!contained) return denied("the request is not for the server's exact URL");
  if (request.upgrade) return denied("the gate cannot read MCP over a WebSocket; use Streamable HTTP");
  if (methods.length > 1) return denied("MCP has no method override");
  if (["GET", "DELETE"].includes(request.method) && !request.hasBody) return plumbing;
  if (request.method !== "POST") return denied("MCP is POST, or GET or DELETE without a body");
  if (!request.hasBody) return { kind: "malformed", reason: "not_json_rpc", why: "the body is empty" };
  if (!body) return { kind: "needs_body" };

  const mcp = classifyMcp(body);
  if (typeof mcp === "string") return { kind: "malformed", reason: "not_json_rpc", why: mcp };
  // Under another type or character set, the server might find another message in the same bytes.
  if (bodyFormat(request.headers) !== "json") {
    return { kind: "malformed", reason: "not_json_rpc", why: "its Content-Type must be application/json, in UTF-8" };
  }
  if (mcp.messages.some(({ kind }) => kind === "foreign")) {
    return { ...denied("the message is no MCP method that the gate knows, or repeats a key"), mcp: keptOf(mcp) };
  }

  const why = disagreement(request.headers, mcp.messages);
  if (why) return { ...plumbing, policy: "DENY", closedReason: { reason: HEADER_MISMATCH, why }, mcp: keptOf(mcp) };

  const variablesOf = ({ args }: ParsedMessage): Variables => ({
    user: subject.user ?? "",
    method: request.method,
    params: new Map(),
    document: (name) =>
      name === "query" ? formDocument(splitTarget(request.target).query ?? "") : name === "args" ? args?.() : undefined,
  });
  const calls: ClassifiedAction[] = [];
  mcp.messages.forEach((message, place) => {
    if (message.kind === "call")
      calls.push({ id: message.name ?? "", fallback: "ASK", variables: variablesOf(message), unit: `${place}` });
  });
  const { policy, actions, rated, audit } = weighCalls(policiesFor(target, subject), calls);
  return {
    kind: "verdict",
    target,
    policy,
    actions,
    rated,
    audit,
    contained,
    methods,
    mcp: keptOf(mcp, policy === "ASK"),
  };
}

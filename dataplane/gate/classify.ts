import type { RequestHead } from "../../lib/http/request.ts";
import { type Judgement, judge } from "../../lib/policy/judge.ts";
import { HEADER_MISMATCH } from "../../lib/policy/mcp-headers.ts";
import type { Target } from "../../lib/policy/rulebook.ts";
import type { Verdict } from "../../lib/policy/verdict.ts";
import type { Standing } from "./identify.ts";
import { badRequest, type Refusal, refuse } from "./refusal.ts";

export type Unowned = Extract<Judgement, { kind: "unowned" }>;

export const nameOf = ({ kind, name }: Target): string => `${kind} "${name}"`;

export function classify(
  { rulebook, sandbox }: Standing,
  request: RequestHead,
  body: Buffer | undefined,
  bare: boolean,
): Verdict | Unowned | { kind: "needs_body" } | Refusal {
  const judgement = judge(rulebook, { request, subject: sandbox, body, bare });
  if (judgement.kind === "malformed") return badRequest(judgement.reason, judgement.why);
  if (judgement.kind === "contested") {
    const message = `Tidegate cannot tell whether this request is for ${judgement.targets.map(nameOf).join(" or ")}, so it was not sent. If its path is plain, do not retry; tell your user that their URLs overlap.`;
    return refuse("policy_denied", "url_conflict", message);
  }
  if (judgement.kind === "unowned" && judgement.onMcpOrigin) {
    const message =
      "This host has an MCP server, but not at this path, so the request was not sent. Use the server's exact URL; Tidegate adds the credential, and no sign-in is needed.";
    return refuse("credential_error", "not_mcp_url", message);
  }
  return judgement;
}

export function denial({ target, actions: [action], closure }: Verdict): Refusal {
  if (closure?.reason === HEADER_MISMATCH) return badRequest(closure.reason, closure.why);
  const why = closure
    ? `This request to ${nameOf(target)} is denied, because ${closure.why}`
    : `The action "${action?.id}" on ${nameOf(target)} is denied by policy`;
  const message = `${why}. Nothing was sent. Do not retry or look for another way; tell your user.`;
  return refuse("policy_denied", closure?.reason, message);
}

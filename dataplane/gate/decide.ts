// What follows from a verdict without a person.
import { SELF_HOST } from "../../crds/names.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { HEADER_MISMATCH } from "../../lib/policy/protocols/mcp/headers.ts";
import type { Verdict } from "../../lib/policy/rules/weigh.ts";
import type { PolicyContext } from "../assess/identity.ts";
import { nameOf } from "../assess/verdict.ts";
import { badRequest, type Refusal, refuse } from "../exchange/refusal.ts";
import { askerOf, callKey } from "./approval-request.ts";
import { type Allowed, type Passage, type Unowned, type Wait, wait } from "./passage.ts";
import { noteVerdict } from "./record.ts";

/** Which refs or field it was, since the rest of the request may be allowed. */
function culprits({ details = [] }: Verdict): string {
  const names = details.flatMap(({ policy, git, graphql }) => {
    const name = git?.ref ? `${git.delete ? "deleting " : ""}${git.ref}` : graphql?.field;
    return policy === "DENY" && name ? name.slice(0, 200) : [];
  });
  return names.length > 0 ? ` (${[...new Set(names)].slice(0, 5).join(", ")})` : "";
}

export function denial(verdict: Verdict): Refusal {
  const { target, actions, closedReason } = verdict;
  if (closedReason?.reason === HEADER_MISMATCH) return badRequest(closedReason.reason, closedReason.why);
  // A denied action that was read plainly is the better reason.
  const action = actions.find(({ policy, unclear }) => policy === "DENY" && !unclear) ?? actions[0];
  if (!closedReason && action?.unclear && action.might) {
    const message = `Tidegate cannot tell what this request to ${nameOf(target)} does, because ${action.unclear}. It might be the action "${action.might}", which is denied by policy, so nothing was sent. Send each request by itself and in full, in its plain form.`;
    return refuse("policy_denied", "unreadable", message);
  }
  const why = closedReason
    ? `This request to ${nameOf(target)} is denied, because ${closedReason.why}`
    : `The action "${action?.id}" on ${nameOf(target)} is denied by policy${culprits(verdict)}`;
  const message = `${why}. Nothing was sent. Do not retry or look for another way; tell your user. GET http://${SELF_HOST}/ lists what this sandbox may do.`;
  return refuse("policy_denied", closedReason?.reason, message);
}

/** An MCP client that gives up on a call may keep its request open, and say so in a notification instead. */
async function withdrawCancelled(
  passage: Passage,
  context: PolicyContext,
  request: RequestHead,
  verdict: Verdict,
): Promise<undefined> {
  passage.withdrawn = true;
  const asker = askerOf(context, passage.login.sessionTag);
  for (const { cancels } of verdict.mcp?.messages ?? []) {
    if (cancels !== undefined) await passage.gate.approvals.cancel(asker, callKey(verdict, request, cancels));
  }
  return undefined;
}

/** Records the verdict, and refuses what it denies. */
export function applyVerdict(
  passage: Passage,
  context: PolicyContext,
  request: RequestHead,
  verdict: Verdict | Unowned,
): Refusal | Wait | undefined {
  if (verdict.kind === "unowned") return undefined;
  passage.verdict = verdict;
  noteVerdict(passage.record, verdict);
  if (!passage.withdrawn && verdict.mcp?.messages.some(({ cancels }) => cancels !== undefined)) {
    return wait(withdrawCancelled(passage, context, request, verdict));
  }
  return verdict.policy === "DENY" ? denial(verdict) : undefined;
}

/** Counts the request, once, against the rate limits of its rules. */
export function countRate(passage: Passage, { context, verdict }: Allowed): Refusal | undefined {
  return verdict.kind === "verdict" && verdict.rated
    ? passage.gate.limits.rates.count(passage, context, verdict)
    : undefined;
}

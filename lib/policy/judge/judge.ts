import { MAX_STEPS, within } from "../../step-budget.ts";
import type { Claims, Target } from "../match/policy-set.ts";
import type { TargetConfig } from "../model/config.ts";
import { AMBIGUOUS_PATH } from "../protocols/protocol.ts";
import type { Subject } from "../rules/weigh.ts";
import { attribute } from "./attribute.ts";
import { judgeTarget } from "./judge-target.ts";
import type { JudgeInput, Judgement, Verdict } from "./verdict.ts";

export function mayUse({ users }: Pick<TargetConfig, "users">, user: string | undefined): boolean {
  return !users || (user !== undefined && users.includes(user));
}

function closedReasonOf(target: Target, { user }: Subject): Verdict["closedReason"] {
  if (target.closed) return { reason: "target_closed", why: target.closed };
  return mayUse(target, user) ? undefined : { reason: "user_not_listed", why: "this sandbox's user may not use it" };
}

export const TOO_COSTLY = {
  kind: "malformed",
  reason: "too_costly",
  why: "it holds too much for the conditions of its policies to be evaluated",
} as const;

/** Names what a request does and gives the verdict. It is pure: the same input always gets the same answer. */
export function judge(policySet: Claims, input: JudgeInput, steps: number = MAX_STEPS): Judgement {
  return within(steps, () => judgeFreely(policySet, input)) ?? TOO_COSTLY;
}

function judgeFreely(policySet: Claims, input: JudgeInput): Judgement {
  const attribution = attribute(policySet, input.request);
  if (attribution.kind === "unreadable") return AMBIGUOUS_PATH;
  if (attribution.kind !== "owned") return attribution;

  const { target, contained } = attribution;
  const closedReason = closedReasonOf(target, input.subject);
  if (!closedReason) return judgeTarget(attribution, input);
  // A closed server's body is still read, so that a tool call is refused in a form that its client understands.
  const judgement: Judgement =
    target.kind === "MCPServer"
      ? judgeTarget(attribution, input)
      : { kind: "verdict", target, policy: "DENY", actions: [], contained, methods: [input.request.method] };
  return judgement.kind === "verdict" ? { ...judgement, policy: "DENY", actions: [], closedReason } : judgement;
}

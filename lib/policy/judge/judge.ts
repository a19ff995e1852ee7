import type { RequestHead } from "../../http/request.ts";
import { MAX_STEPS, within } from "../../step-budget.ts";
import type { PolicySet, Target } from "../match/policy-set.ts";
import type { TargetConfig } from "../model/config.ts";
import type { Push } from "../protocols/git/push.ts";
import { judgeMcp } from "../protocols/mcp/classify.ts";
import type { Subject, Verdict } from "../rules/weigh.ts";
import { type Attribution, attribute } from "./attribute.ts";
import { judgeApp } from "./judge-app.ts";

export interface JudgeInput {
  request: RequestHead;
  subject: Subject;
  /** The decompressed body, once it has been read. */
  body?: Buffer;
  /** The commands of a git push, where only those have been read. */
  push?: Push;
  /** Whether nothing but the target's own credential could be injected into this request. */
  bare: boolean;
}

export type Judgement =
  | Extract<Attribution, { kind: "unowned" | "contested" }>
  | { kind: "malformed"; reason: string; why: string }
  /** Read the body, or just the commands of a push, and ask again. */
  | { kind: "needs_body"; part?: "push" }
  | Verdict;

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
export function judge(policySet: PolicySet, input: JudgeInput, steps: number = MAX_STEPS): Judgement {
  return within(steps, () => judgeFreely(policySet, input)) ?? TOO_COSTLY;
}

function judgeFreely(policySet: PolicySet, input: JudgeInput): Judgement {
  const attribution = attribute(policySet, input.request);
  if (attribution.kind === "unreadable") {
    return { kind: "malformed", reason: "ambiguous_path", why: "its path has too many possible meanings" };
  }
  if (attribution.kind !== "owned") return attribution;

  const { target, contained } = attribution;
  const closedReason = closedReasonOf(target, input.subject);
  if (target.kind === "ExternalApp") {
    if (!closedReason) return judgeApp(attribution, input);
    return {
      kind: "verdict",
      target,
      policy: "DENY",
      actions: [],
      closedReason,
      contained,
      methods: [input.request.method],
    };
  }
  // A closed server's body is still read, so that a tool call is refused in a form that its client understands.
  const judgement = judgeMcp(attribution, input);
  return closedReason && judgement.kind === "verdict"
    ? { ...judgement, policy: "DENY", actions: [], closedReason }
    : judgement;
}

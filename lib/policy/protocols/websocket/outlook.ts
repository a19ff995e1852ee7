// What the rules could make of a socket's messages, before any has been sent.
import type { Condition } from "../../cel/condition.ts";
import { evaluate, type Truth, type Variables } from "../../cel/evaluate.ts";
import type { GatedPolicy, GatedRule } from "../../match/policy-set.ts";
import { STRICTNESS } from "../../model/config.ts";
import { globMatches } from "../../model/glob.ts";
import { type ClassifiedAction, weigh } from "../../rules/weigh.ts";

type Outcome = ReturnType<typeof weigh>;

const CONTENT = ["body", "args"];

const hasFailed = (truth: Truth): boolean => typeof truth === "object" && !truth.ambiguous;

export const readsOnlyContent = ({ variables }: Condition): boolean =>
  [...variables].every((name) => CONTENT.includes(name));

/** A condition cannot be evaluated with these, unless the rest of the request settles it. */
export function withoutContent(variables: Variables): Variables {
  return { ...variables, document: (name) => (CONTENT.includes(name) ? undefined : variables.document(name)) };
}

export function mildestOf(first: Outcome, ...others: Outcome[]): Outcome {
  return others.reduce((best, next) => (STRICTNESS[next.policy] < STRICTNESS[best.policy] ? next : best), first);
}

/** The strictest and the mildest verdict that some message of this action might get. */
export function outlook(policies: GatedPolicy[], action: ClassifiedAction): { worst: Outcome; best: Outcome } {
  const variables = withoutContent(action.variables);
  const unsent = [{ ...action, variables }];
  const isOpen = ({ written, condition }: GatedRule): boolean =>
    condition !== undefined &&
    CONTENT.some((name) => condition.variables.has(name)) &&
    globMatches(written.action, action.id) &&
    hasFailed(evaluate(condition, variables));
  const open = new Set(policies.flatMap(({ rules }) => rules.filter(isOpen)));
  const worst = weigh(policies, unsent);
  if (open.size === 0) return { worst, best: worst };

  /** As for a message that meets each open condition of a rule below this strictness, and no other. */
  const meeting = (strictness: number): Outcome => {
    const settle = (rule: GatedRule): GatedRule[] => {
      if (!open.has(rule)) return [rule];
      return STRICTNESS[rule.written.policy] < strictness ? [{ ...rule, condition: undefined }] : [];
    };
    const settled = policies.map((policy) => ({ ...policy, rules: policy.rules.flatMap(settle) }));
    return weigh(settled, unsent);
  };
  return { worst, best: mildestOf(meeting(STRICTNESS.ALWAYS), meeting(STRICTNESS.ASK), meeting(STRICTNESS.DENY)) };
}

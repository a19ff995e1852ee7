import type { Policy } from "../../../crds/common.ts";
import { spend } from "../../step-budget.ts";
import { evaluate, type Known } from "../cel/condition.ts";
import type { GatedPolicy, GatedRule } from "../match/policy-set.ts";
import { STRICTNESS } from "../model/config.ts";
import { globMatches } from "../model/glob.ts";

export interface Decision {
  policy: Policy;
  /** A rule's label, "default" for the catalog's, or "ambiguous" where an unclear request raised it to ASK. */
  rule: string;
  /** Every rule that gives this policy. An approval must satisfy them all. */
  rules: GatedRule[];
  /** Whether the catalog's default gives it too. */
  defaulted?: boolean;
}

/** What an action costs before any rule. */
const DECISION_STEPS = 50;

export function strictest<T extends { policy: Policy }>(first: T, ...others: T[]): T {
  return others.reduce((best, next) => (STRICTNESS[next.policy] > STRICTNESS[best.policy] ? next : best), first);
}

/**
 * In each policy the first matching rule wins, and across policies the strictest. A rule whose condition cannot be
 * evaluated counts, and so does whatever would apply without it. `limiting` is told of each such rule that has a
 * rate limit, also if another is stricter.
 */
export function decide(
  policies: GatedPolicy[],
  action: string,
  fallback: Policy,
  variables: Known,
  limiting?: (rule: GatedRule) => void,
): Decision {
  const candidates: GatedRule[] = [];
  let matched = false;
  let ambiguous = false;
  spend(DECISION_STEPS);
  for (const { rules } of policies) {
    spend(rules.length);
    for (const rule of rules) {
      if (!globMatches(rule.written.action, action)) continue;
      const truth = rule.condition ? evaluate(rule.condition, variables) : true;
      if (truth !== false) candidates.push(rule);
      if (truth !== false && rule.written.rateLimit) limiting?.(rule);
      ambiguous ||= truth === "ambiguous";
      if (truth === true) {
        matched = true;
        break;
      }
    }
  }
  const options = candidates.map(({ label, written }) => ({ policy: written.policy, rule: label }));
  const [first = { policy: fallback, rule: "default" }, ...others] = [
    ...options,
    ...(matched ? [] : [{ policy: fallback, rule: "default" }]),
    ...(ambiguous ? [{ policy: "ASK" as const, rule: "ambiguous" }] : []),
  ];
  const winner = strictest(first, ...others);
  const rules = candidates.filter(({ written }) => written.policy === winner.policy);
  return { ...winner, rules, defaulted: !matched && fallback === winner.policy };
}

/** The stricter of two decisions. Equal ones add up, so that an approval or a grant must satisfy both. */
export function combine<T extends Decision>(one: T, other: T): T {
  if (one.policy !== other.policy) return strictest(one, other);
  const rules = [...new Set([...one.rules, ...other.rules])];
  return { ...(other.rule === "ambiguous" ? other : one), rules, defaulted: one.defaulted || other.defaulted };
}

// What a sandbox has left under the limits that apply to it.
import type { RateLimit, TargetRef } from "../../crds/gated-action-policy.ts";
import type { Budgets } from "../../lib/leases/budgets.ts";
import type { Target } from "../../lib/policy/match/policy-set.ts";
import { mostOf, type Unit } from "../../lib/policy/rules/rate-limit.ts";
import { policiesFor } from "../../lib/policy/rules/weigh.ts";
import type { PolicyContext } from "../assess/identity.ts";
import { budgetOf, limitedRulesOf } from "../limits/charges.ts";

/** Each is a count to read. */
const MAX_LISTED = 100;

export interface OwnBudget extends Pick<RateLimit, "of" | "perSeconds" | "per"> {
  target: TargetRef;
  action: string;
  /** Whether it holds only for some of the action's requests. */
  conditional: boolean;
  unit: Unit;
  limit: number;
  /** Null if the database does not answer. */
  left: number | null;
  over: "DENY" | "ASK";
}

export function ownBudgets(
  budgets: Pick<Budgets, "left">,
  { policySet, sandbox }: PolicyContext,
  targets: Target[],
): Promise<OwnBudget[]> {
  const rules = targets.flatMap((target) =>
    policiesFor(target, sandbox)
      .flatMap(({ audit, rules }) => (audit ? [] : rules))
      .flatMap(({ label, condition }) => {
        const rule = limitedRulesOf(target).get(label);
        return rule ? { rule, conditional: condition !== undefined } : [];
      }),
  );
  return Promise.all(
    rules.slice(0, MAX_LISTED).map(async ({ rule, conditional }) => {
      const { target, action, unit, rate } = rule;
      const { of, perSeconds, per, over = "DENY" } = rate;
      const left = await budgets.left(budgetOf(policySet.config.uid, sandbox, rule)).catch(() => null);
      const { kind, name } = target;
      return {
        target: { kind, name },
        action,
        conditional,
        unit,
        of,
        limit: mostOf(rate),
        left,
        perSeconds,
        per,
        over,
      };
    }),
  );
}

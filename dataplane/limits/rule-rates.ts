import type { RateLimit } from "../../crds/gated-action-policy.ts";
import { sha256 } from "../../lib/digest.ts";
import { memoize } from "../../lib/memoize.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { nameOf, type Target } from "../../lib/policy/match/policy-set.ts";
import { describeRate } from "../../lib/policy/rules/rate-limit.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import { WindowCounts } from "./window-counts.ts";

interface RatedRule {
  action: string;
  limit: RateLimit;
  /** Not the rule's place or its number of requests, so that a count outlasts an edit of either. */
  key: string;
}

const ratedRulesOf = memoize((target: Target): Map<string, RatedRule> => {
  const rated = new Map<string, RatedRule>();
  for (const { name, rules } of target.policies) {
    for (const { label, written } of rules) {
      const { action, when, rateLimit: limit } = written;
      const key = JSON.stringify([target.kind, target.name, name, action, when, limit?.per, limit?.perSeconds]);
      if (limit) rated.set(label, { action, limit, key: sha256(key) });
    }
  }
  return rated;
});

/** What a request counts under one rule. */
export interface Charge extends RatedRule {
  tenant: string;
  target: Target;
  amount: number;
}

const limitOf = ({ action, limit, target }: Charge): string =>
  `A policy limits "${action}" on ${nameOf(target)} to ${describeRate(limit)}`;

/** Refuses a request that would be over a limit by itself. */
export function chargesOf(
  tenant: string,
  sandbox: Sandbox,
  { target: owner, wider, rated }: Verdict,
  paid: string[] = [],
): Charge[] | Refusal {
  const owners = { Sandbox: sandbox.uid, User: sandbox.user ?? "", Namespace: "" };
  const charges = [...(rated ?? [])].flatMap(([label, { size: amount }]) => {
    const target = wider.find((any) => ratedRulesOf(any).has(label)) ?? owner;
    const rule = ratedRulesOf(target).get(label);
    return rule ? { ...rule, key: `${rule.key} ${owners[rule.limit.per]}`, tenant, target, amount } : [];
  });
  const excess = charges.find(({ amount, limit }) => amount > limit.requests);
  if (!excess) return charges.filter(({ key }) => !paid.includes(key));
  const message = `${limitOf(excess)}, and this request alone holds ${excess.amount}. Nothing was sent. Send fewer at a time.`;
  return refuse("rate_limited", "rule", message);
}

/** The counts behind the rules' `rateLimit`, on this replica. */
export class RuleRates {
  readonly #counts = new WindowCounts();

  /** Refuses the charges unless they all fit. With `count`, it then counts them. */
  charge(charges: Charge[], count = true): Refusal | undefined {
    if (charges.length === 0) return undefined;
    const waits = charges.map(({ tenant, key, limit, amount }) => this.#counts.wait(tenant, key, limit, amount));
    const waitMs = Math.max(...waits);
    const longest = charges[waits.indexOf(waitMs)];
    if (longest && waitMs > 0) {
      const retryAfter = Math.ceil(waitMs / 1000);
      const message = `${limitOf(longest)}, and that is used up. Nothing was sent. Retry in ${retryAfter} s, and do not look for another way; if that is too late, tell your user.`;
      return { ...refuse("rate_limited", "rule", message), retryAfter };
    }
    if (count) for (const { tenant, key, limit, amount } of charges) this.#counts.add(tenant, key, limit, amount);
    return undefined;
  }
}

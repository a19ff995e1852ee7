// What a request counts against the rules' `rateLimit`.

import type { RateLimit } from "../../crds/gated-action-policy.ts";
import { sha256 } from "../../lib/digest.ts";
import type { Budget, Shortage } from "../../lib/leases/budget-lease.ts";
import { memoize } from "../../lib/memoize.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { nameOf, type Target } from "../../lib/policy/match/policy-set.ts";
import { type Amount, describeRate, mostOf, totalOf, type Unit, unitOf } from "../../lib/policy/rules/rate-limit.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import { type Estimate, reservationOf } from "../../lib/usage/estimate.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";

export interface LimitedRule {
  label: string;
  action: string;
  target: Target;
  rate: RateLimit;
  unit: Unit;
  /** Not the rule's place or its number, so that a count outlasts an edit of either. */
  key: string;
}

/** By label. */
export const limitedRulesOf: (target: Target) => Map<string, LimitedRule> = memoize((target: Target) => {
  const limited = new Map<string, LimitedRule>();
  const keys = new Set<string>();
  for (const { name, rules } of target.policies) {
    for (const { label, written } of rules) {
      const { action, when, rateLimit: rate } = written;
      if (!rate) continue;
      const unit = unitOf(rate);
      const named = [target.kind, target.name, name, action, when, rate.per, rate.perSeconds, unit, rate.of];
      let key = sha256(JSON.stringify(named));
      // A rule that is written twice has two limits.
      while (keys.has(key)) key = sha256(key);
      keys.add(key);
      limited.set(label, { label, action, target, rate, unit, key });
    }
  }
  return limited;
});

/** Made once, since a long key takes time to hash. A user's name can be any text. */
const keyOf = memoize(({ key, rate }: LimitedRule) =>
  memoize(({ uid, lastingUid = uid, user = "" }: Sandbox): string => {
    const owners = { Sandbox: lastingUid, User: sha256(user), Namespace: "" };
    return `${key}/${owners[rate.per]}`;
  }),
);

export function budgetOf(tenant: string, sandbox: Sandbox, rule: LimitedRule): Budget {
  const { rate } = rule;
  return {
    tenant,
    key: keyOf(rule)(sandbox),
    sandbox: rate.per === "Sandbox" ? sandbox.id : undefined,
    limit: mostOf(rate),
    spanMs: rate.perSeconds * 1000,
  };
}

/** What a request counts under one rule. */
export interface Charge {
  rule: LimitedRule;
  budget: Budget;
  /** Of tokens, an estimate. It is never more than the limit, which is enough to use that up. */
  amount: number;
  /** The room that it takes to pass. */
  needs: number;
  /** Why no wait would make room. */
  hopeless?: { why: string; unreadable: boolean };
}

const uncountable = (rule: LimitedRule, budget: Budget, why: string): Charge => ({
  rule,
  budget,
  amount: 0,
  needs: 0,
  hopeless: { why, unreadable: true },
});

/** Any room lets a call begin, since most use far less than they might. */
export function tokenCharge(rule: LimitedRule, budget: Budget, estimate: Estimate): Charge {
  const amount = Math.min(reservationOf(estimate, budget.limit), budget.limit);
  return estimate.uncounted
    ? { ...uncountable(rule, budget, estimate.uncounted), amount }
    : { rule, budget, amount, needs: 1 };
}

function chargeOf(rule: LimitedRule, budget: Budget, counted: Amount): Charge {
  if (typeof counted !== "number") return uncountable(rule, budget, counted.cause);
  if (counted <= budget.limit) return { rule, budget, amount: counted, needs: counted };
  const hopeless = { why: `this request alone holds ${counted}`, unreadable: false };
  return { rule, budget, amount: budget.limit, needs: counted, hopeless };
}

const asksFirst = (one: Charge, other: Charge): number =>
  Number(other.rule.rate.over === "ASK") - Number(one.rule.rate.over === "ASK") ||
  (one.budget.key < other.budget.key ? -1 : 1);

export function limitedRuleOf({ wider, target }: Verdict, label: string): LimitedRule | undefined {
  return limitedRulesOf(wider.find((any) => limitedRulesOf(any).has(label)) ?? target).get(label);
}

/**
 * Without an estimate the request calls no model, and is under no budget of tokens. The order is the same on every
 * replica, so that two of them do not each get one piece of what both need.
 */
export function chargesOf(tenant: string, sandbox: Sandbox, verdict: Verdict, estimate?: Estimate): Charge[] {
  const charges: Charge[] = [];
  for (const [label, units] of verdict.rated ?? []) {
    const rule = limitedRuleOf(verdict, label);
    if (!rule) continue;
    const budget = budgetOf(tenant, sandbox, rule);
    if (rule.unit !== "tokens") charges.push(chargeOf(rule, budget, totalOf(units)));
    else if (estimate) charges.push(tokenCharge(rule, budget, estimate));
  }
  return charges.sort(asksFirst);
}

export const limitOf = ({ action, rate, target }: LimitedRule): string =>
  `A policy limits "${action}" on ${nameOf(target)} to ${describeRate(rate)}`;

/** One sentence. The shortage is absent for a hopeless charge. */
export function whyOver({ rule, hopeless, needs }: Charge, shortage?: Shortage): string {
  if (hopeless?.unreadable) return `${limitOf(rule)}, and what this request counts is not known: ${hopeless.why}.`;
  const lacking = shortage?.left ? `this request needs ${needs} where ${shortage.left} is left` : "that is used up";
  return `${limitOf(rule)}, and ${hopeless?.why ?? lacking}.`;
}

export function overLimit(charge: Charge, shortage?: Shortage): Refusal {
  const why = `${whyOver(charge, shortage)} Nothing was sent.`;
  if (charge.hopeless?.unreadable)
    return refuse(
      "policy_denied",
      "uncountable",
      `${why} If that is a mistake in the request, correct it and retry; otherwise tell your user.`,
    );
  if (!shortage) {
    const advice = charge.rule.unit === "requests" ? "Send fewer at a time." : "Do not retry; tell your user.";
    return refuse("rate_limited", "rule", `${why} ${advice}`);
  }
  const retryAfter = Math.max(Math.ceil(shortage.waitMs / 1000), 1);
  const message = `${why} Retry in ${retryAfter} s, and do not look for another way; if that is too late, tell your user.`;
  return { ...refuse("rate_limited", "rule", message), retryAfter };
}

import type { RateLimit } from "../../crds/gated-action-policy.ts";
import { sha256 } from "../../lib/digest.ts";
import type { Target } from "../../lib/policy/match/policy-set.ts";
import { describeRate } from "../../lib/policy/rules/rate-limit.ts";
import type { Verdict } from "../../lib/policy/rules/weigh.ts";
import type { PolicyContext } from "../assess/identity.ts";
import { nameOf } from "../assess/verdict.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import type { Limits } from "./limits.ts";
import { type Bucket, WindowCounts } from "./window-counts.ts";

interface RatedRule {
  action: string;
  limit: RateLimit;
  /** Not the rule's place or its number of requests, so that a count outlasts an edit of either. */
  key: string;
}

const ratedRules = new WeakMap<Target, Map<string, RatedRule>>();

function ratedRulesOf(target: Target): Map<string, RatedRule> {
  let rated = ratedRules.get(target);
  if (rated) return rated;
  rated = new Map();
  for (const { name, rules } of target.policies) {
    for (const { label, written } of rules) {
      const { action, when, rateLimit: limit } = written;
      const key = JSON.stringify([target.kind, target.name, name, action, when, limit?.per, limit?.perSeconds]);
      if (limit) rated.set(label, { action, limit, key: sha256(key) });
    }
  }
  ratedRules.set(target, rated);
  return rated;
}

function refusalOf({ action, limit }: RatedRule, target: Target, amount: number, waitMs: number): Refusal {
  const rule = `A policy limits "${action}" on ${nameOf(target)} to ${describeRate(limit)}`;
  if (amount > limit.requests) {
    const message = `${rule}, and this request alone holds ${amount}. Nothing was sent. Send fewer at a time.`;
    return refuse("rate_limited", "rule", message);
  }
  const retryAfter = Math.ceil(waitMs / 1000);
  const message = `${rule}, and that is used up. Nothing was sent. Retry in ${retryAfter} s, and do not look for another way; if that is too late, tell your user.`;
  return { ...refuse("rate_limited", "rule", message), retryAfter };
}

/** The counts behind the rules' `rateLimit`, on this replica. */
export class RuleRates {
  readonly #limits: Pick<Limits, "note">;
  readonly #counts: WindowCounts;
  /** What each request has been counted for, since it is judged again after every wait. */
  readonly #counted = new WeakMap<object, Map<string, { bucket: Bucket; amount: number }>>();

  constructor(limits: Pick<Limits, "note">, now?: () => number) {
    this.#limits = limits;
    this.#counts = new WindowCounts(now);
  }

  /** Counts a request under every rule that limits it, or under none if one refuses it. */
  count(request: object, { sandbox, policySet }: PolicyContext, { target, rated }: Verdict): Refusal | undefined {
    const tenant = policySet.config.uid;
    const counted = this.#counted.get(request) ?? new Map();
    const owners = { Sandbox: sandbox.uid, User: sandbox.user ?? "", Namespace: "" };
    const due = [...(rated ?? [])].flatMap(([label, { size: amount }]) => {
      const rule = ratedRulesOf(target).get(label);
      const key = rule && `${rule.key} ${owners[rule.limit.per]}`;
      if (!rule || !key || counted.has(key)) return [];
      return { rule, key, amount, waitMs: this.#counts.wait(tenant, key, rule.limit, amount) };
    });
    const [longest] = due.toSorted((one, other) => other.waitMs - one.waitMs);
    if (longest && longest.waitMs > 0) {
      this.#limits.note("rule");
      return refusalOf(longest.rule, target, longest.amount, longest.waitMs);
    }
    for (const { rule, key, amount } of due)
      counted.set(key, { bucket: this.#counts.add(tenant, key, rule.limit, amount), amount });
    this.#counted.set(request, counted);
    return undefined;
  }

  /** For a client that left while it waited for a person. Its retry joins the same approval, and counts instead. */
  takeBack(request: object): void {
    for (const { bucket, amount } of this.#counted.get(request)?.values() ?? []) bucket.count -= amount;
    this.#counted.delete(request);
  }
}

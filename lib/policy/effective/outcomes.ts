// What `decide` can answer for an action while the request, and perhaps its sandbox, is unknown. Nothing here says
// which rule wins: it lists the ways in which the open conditions could come out, and has the gate decide each.
import type { Policy } from "../../../crds/common.ts";
import { spend } from "../../step-budget.ts";
import { type Condition, parseCondition } from "../cel/condition.ts";
import { evaluate, type Variables } from "../cel/evaluate.ts";
import type { GatedPolicy, GatedRule, Target } from "../match/policy-set.ts";
import { globMatches } from "../model/glob.ts";
import { decide, namesTokens, strictest } from "../rules/decide.ts";
import { policiesFor } from "../rules/weigh.ts";

/** What is known of a request. Whatever is absent may be anything, and a `user` of null is a sandbox without one. */
export interface Given extends Pick<Variables, "history" | "git" | "risk"> {
  user?: string | null;
  labels?: Record<string, string>;
}

/** A policy without the rules that are sure not to match. */
export interface Narrowed {
  policy: GatedPolicy;
  /** Whether it may not apply to the sandbox at all. */
  optional: boolean;
  /** `open` says that the request decides whether the rule's condition holds. */
  rules: { rule: GatedRule; open: boolean }[];
}

export const POLICIES = ["ALWAYS", "ASK", "DENY"] as const;

export const union = (...sets: Policy[][]): Policy[] => POLICIES.filter((one) => sets.some((set) => set.includes(one)));

/** The outcomes of a request that gets one of each set, of which the stricter holds. */
export const stricter = (one: Policy[], other: Policy[]): Policy[] =>
  union(...one.map((policy) => other.map((rival) => strictest({ policy }, { policy: rival }).policy)));

export function narrow(target: Target, { user, labels, history, git }: Given): Narrowed[] {
  const truthOf = (condition: Condition): unknown =>
    user === undefined && condition.variables.has("user")
      ? undefined
      : evaluate(condition, { user: user ?? "", history, git });
  return target.policies.flatMap((policy): Narrowed[] => {
    const users = user === undefined ? undefined : policy.users;
    const podSelector = labels && policy.podSelector;
    const known = { ...target, policies: [{ ...policy, users, podSelector }] };
    if (policiesFor(known, { user: user ?? undefined, labels: labels ?? {} }).length === 0) return [];
    const optional = users !== policy.users || (!labels && Object.keys(policy.podSelector ?? {}).length > 0);
    const rules = policy.rules.flatMap((rule) => {
      const truth = rule.condition ? truthOf(rule.condition) : true;
      return truth === false ? [] : { rule, open: truth !== true };
    });
    return [{ policy, optional, rules }];
  });
}

/** Each policy with only the rules that a request of this action can get to. */
export function reachable(policies: Narrowed[], action: string, { risk }: Given): Narrowed[] {
  return policies.flatMap((narrowed) => {
    spend(narrowed.rules.length);
    const matching = narrowed.rules.filter(({ rule }) => globMatches(rule.written.action, action));
    const last = matching.findIndex(({ open }) => !open);
    const rules = matching.filter(
      ({ rule }, index) => last < 0 || index <= last || (risk && rule.condition?.git.includes(risk)),
    );
    return rules.length > 0 ? { ...narrowed, rules } : [];
  });
}

const HOLDS = parseCondition("true") as Condition;

/** Of open rules that differ in nothing else that `decide` looks at, the first can do all that a later one can. */
function firstOfEachKind(rules: Narrowed["rules"]): Narrowed["rules"] {
  const kindOf = (rule: GatedRule): string => `${rule.written.policy} ${rule.condition?.git} ${namesTokens(rule)}`;
  return [...new Map(rules.flatMap((any) => (any.open ? [[kindOf(any.rule), any] as const] : [])).reverse()).values()];
}

/** The policy as it is for requests that meet none or one of its open conditions. A risk can pass one by, so then also two. */
function waysOf({ policy, rules }: Narrowed, { risk }: Given): GatedPolicy[] {
  const met = firstOfEachKind(rules).flatMap((first) => {
    const later = risk ? firstOfEachKind(rules.slice(rules.indexOf(first) + 1)) : [];
    return [[first], ...later.map((second) => [first, second])];
  });
  return [[], ...met].map((held) => {
    spend(rules.length);
    const holding = rules.filter((any) => !any.open || held.includes(any)).map(({ rule }) => rule);
    return {
      ...policy,
      rules: holding.map((rule) => ({ ...rule, condition: rule.condition && { ...HOLDS, git: rule.condition.git } })),
    };
  });
}

/** Mildest first. `policies` are the reachable ones. */
export function outcomesOf(policies: Narrowed[], action: string, fallback: Policy | undefined, given: Given): Policy[] {
  const verdict = (world: GatedPolicy[]): Policy =>
    decide(world, action, fallback, { user: "", risk: given.risk }).policy;
  const choices = policies
    .filter(({ policy }) => !policy.audit)
    .map((narrowed) => {
      const ways = waysOf(narrowed, given);
      const says = new Map(ways.filter(({ rules }) => rules.length > 0).map((way) => [verdict([way]), way]));
      const mayAbstain = narrowed.optional || ways.some(({ rules }) => rules.length === 0);
      return { says, mildest: mayAbstain ? [] : POLICIES.flatMap((one) => says.get(one) ?? []).slice(0, 1) };
    });
  // Only the strictest policy counts, so it is enough to vary one at a time, while the others say as little as they can.
  const worlds = POLICIES.flatMap((one) => {
    const varied = choices.find(({ says }) => says.has(one));
    return varied ? [choices.flatMap((any) => (any === varied ? (any.says.get(one) ?? []) : any.mildest))] : [];
  });
  return union([choices.flatMap(({ mildest }) => mildest), ...worlds].map(verdict));
}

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

export interface Outcomes {
  /** Mildest first. */
  outcomes: Policy[];
  /** Whether a request can be left to the default. */
  defaulted: boolean;
}

/** What some policies make of one request: the strictest of their rules, and whether the default stands in its place. */
interface Said {
  policy: Policy;
  defaulted: boolean;
}

const SILENCE: Said = { policy: "ALWAYS", defaulted: true };

const distinct = (all: Said[]): Said[] => [...new Map(all.map((any) => [any.policy + any.defaulted, any])).values()];

/** A rule that leaves the default in place still counts once another policy displaces that. */
const together = (one: Said, other: Said): Said => ({
  policy: strictest(one, other).policy,
  defaulted: one.defaulted && other.defaulted,
});

/** `policies` are the reachable ones. */
export function outcomesOf(policies: Narrowed[], action: string, fallback: Policy | undefined, given: Given): Outcomes {
  const known = { user: "", risk: given.risk };
  function saidBy(way: GatedPolicy): Said {
    if (way.rules.length === 0) return SILENCE;
    const { policy, defaulted = false } = decide([way], action, fallback, known);
    return { policy: defaulted ? decide([way], action, undefined, known).policy : policy, defaulted };
  }
  let possible = [SILENCE];
  for (const narrowed of policies) {
    if (narrowed.policy.audit) continue;
    const own = distinct([...waysOf(narrowed, given).map(saidBy), ...(narrowed.optional ? [SILENCE] : [])]);
    possible = distinct(possible.flatMap((before) => own.map((said) => together(before, said))));
  }
  return {
    outcomes: union(possible.map((any) => (any.defaulted ? decide([], action, fallback, known) : any).policy)),
    defaulted: possible.some((any) => any.defaulted),
  };
}

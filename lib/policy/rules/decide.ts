import type { Policy } from "../../../crds/common.ts";
import { spend } from "../../step-budget.ts";
import { evaluate, type Known } from "../cel/evaluate.ts";
import type { Failure } from "../cel/failure.ts";
import type { GatedPolicy, GatedRule } from "../match/policy-set.ts";
import { STRICTNESS } from "../model/config.ts";
import { globMatches } from "../model/glob.ts";
import { type Cause, causesOf, isEventful, mergeCauses, NO_HISTORY } from "../model/history.ts";

export interface Decision {
  policy: Policy;
  /** A rule's label, "default" for the catalog's, or "ambiguous" where an unclear request raised it to ASK. */
  rule: string;
  /** Every rule that gives this policy. An approval must satisfy them all. */
  rules: GatedRule[];
  /** Whether the catalog's default gives it too. */
  defaulted?: boolean;
  /** Set if the policy might be milder, had a condition been evaluated. Without a rule, the condition is a route's. */
  unevaluated?: { cause: string; rule?: string };
  /** Set if it would be another without what the sandbox has done. */
  because?: Cause[];
}

/** A rule that counts, because its condition holds or has failed. */
interface Candidate {
  rule: GatedRule;
  failure?: Failure;
}

/** What an action costs before any rule. */
const DECISION_STEPS = 50;

export function strictest<T extends { policy: Policy }>(first: T, ...others: T[]): T {
  return others.reduce((best, next) => (STRICTNESS[next.policy] > STRICTNESS[best.policy] ? next : best), first);
}

const levelOf = ({ rule }: Candidate): number => STRICTNESS[rule.written.policy];

/** The failure that the winner is owed to, if some answer of the failed conditions would have been milder. */
function blame(
  byPolicy: Candidate[][],
  fallback: Policy,
  winner: Pick<Decision, "policy" | "rule">,
): Decision["unevaluated"] {
  const failed = byPolicy.flat().filter(({ failure }) => failure);
  const certain = byPolicy.filter((own) => own.some(({ failure }) => !failure));
  const mildest =
    certain.length > 0
      ? Math.max(...certain.map((own) => Math.min(...own.map(levelOf))))
      : failed.reduce((level, next) => Math.min(level, levelOf(next)), STRICTNESS[fallback]);
  const level = STRICTNESS[winner.policy];
  if (mildest >= level) return undefined;
  const culprit =
    failed.find(({ rule, failure }) =>
      winner.rule === "ambiguous" ? failure?.ambiguous : rule.label === winner.rule,
    ) ??
    failed.find((any) => levelOf(any) < level) ??
    failed[0];
  return culprit?.failure && { cause: culprit.failure.cause, rule: culprit.rule.label };
}

const TOKENS = /(^|\.)tokens(\.|$)/;

export const namesTokens = ({ written }: GatedRule): boolean => written.action.includes("tokens");

/**
 * Whoever allows "*" does not mean to hand the sandbox a credential, so such a DENY gives way only to its name. Where
 * another policy names it, the rule for "*" still asks, and counts.
 */
function displacesDefault(rule: GatedRule, action: string, usual: Policy | undefined): boolean {
  return usual !== "DENY" || rule.written.policy === "DENY" || !TOKENS.test(action) || namesTokens(rule);
}

/** What an ALWAYS stands for where it does not name the request's risk. */
const asking = (rule: GatedRule): GatedRule => ({ ...rule, written: { ...rule.written, policy: "ASK" } });

/**
 * In each policy the first matching rule wins, and across policies the strictest. A rule whose condition cannot be
 * evaluated counts, and so does whatever would apply without it. `limiting` is told of each such rule that has a
 * rate limit, also if another is stricter. An ALWAYS that does not name the request's risk asks, unless a later rule
 * names it and matches. Without `usual`, as under a floor, only a rule holds a request up.
 */
export function decide(
  policies: GatedPolicy[],
  action: string,
  usual: Policy | undefined,
  variables: Known,
  limiting?: (rule: GatedRule, variables: Known) => void,
): Decision {
  const decision = decideBy(policies, action, usual, variables, limiting);
  const { history } = variables;
  if (decision.policy === "ALWAYS" || !isEventful(history)) return decision;
  const fresh = { ...variables, history: NO_HISTORY };
  const turned = policies
    .flatMap(({ rules }) => rules)
    .flatMap(({ written, condition }) =>
      condition?.did.length && globMatches(written.action, action) ? condition : [],
    )
    .filter(
      (condition) => JSON.stringify(evaluate(condition, variables)) !== JSON.stringify(evaluate(condition, fresh)),
    );
  if (turned.length === 0) return decision;
  const deciders = ({ policy, rules }: Decision): string =>
    policy === "DENY" ? policy : [policy, ...rules.map(({ label }) => label)].join();
  if (deciders(decideBy(policies, action, usual, fresh)) !== deciders(decision))
    decision.because = causesOf(
      history,
      turned.flatMap(({ did }) => did),
    );
  return decision;
}

function decideBy(
  policies: GatedPolicy[],
  action: string,
  usual: Policy | undefined,
  variables: Known,
  limiting?: (rule: GatedRule, variables: Known) => void,
): Decision {
  const risk = "risk" in variables ? variables.risk : undefined;
  const fallback = risk && usual === "ALWAYS" ? "ASK" : (usual ?? "ALWAYS");
  const byPolicy: Candidate[][] = [];
  let matched = false;
  let failed = false;
  let ambiguous = false;
  spend(DECISION_STEPS);
  for (const { rules, tightens } of policies) {
    spend(rules.length);
    const own: Candidate[] = [];
    byPolicy.push(own);
    let passedOver: GatedRule | undefined;
    for (const rule of rules) {
      if (!globMatches(rule.written.action, action)) continue;
      const unaware = risk !== undefined && !rule.condition?.git.includes(risk);
      if (passedOver && unaware) continue;
      const truth = rule.condition ? evaluate(rule.condition, variables) : true;
      if (truth === false) continue;
      if (rule.written.rateLimit) limiting?.(rule, variables);
      const counted = unaware && rule.written.policy === "ALWAYS" ? asking(rule) : rule;
      matched ||= truth === true && !tightens && displacesDefault(rule, action, usual);
      passedOver = truth !== true ? passedOver : counted === rule ? undefined : counted;
      if (truth === true && passedOver) continue;
      own.push({ rule: counted, failure: truth === true ? undefined : truth });
      if (truth === true) break;
      failed = true;
      ambiguous ||= truth.ambiguous === true;
    }
    if (passedOver) own.push({ rule: passedOver });
  }
  // Of equally strict ones the first wins: a rule, then the default, then a doubt.
  const decision: Decision = { policy: fallback, rule: "default", rules: [], defaulted: false, unevaluated: undefined };
  for (const own of byPolicy)
    for (const { rule } of own) {
      const excess = decision.rules.length === 0 ? 1 : levelOf({ rule }) - STRICTNESS[decision.policy];
      if (excess > 0) [decision.policy, decision.rule, decision.rules] = [rule.written.policy, rule.label, [rule]];
      else if (excess === 0) decision.rules.push(rule);
    }
  if (!matched) raise(decision, fallback, "default");
  if (ambiguous) raise(decision, "ASK", "ambiguous");
  decision.defaulted = !matched && fallback === decision.policy;
  if (failed) decision.unevaluated = blame(byPolicy, fallback, decision);
  return decision;
}

function raise(decision: Decision, policy: Policy, rule: string): void {
  if (STRICTNESS[policy] > STRICTNESS[decision.policy]) Object.assign(decision, { policy, rule, rules: [] });
}

/** The stricter of two decisions. Equal ones add up, so that an approval or a grant must satisfy both. */
export function combine<T extends Decision>(one: T, other: T): T {
  if (one.policy !== other.policy) return strictest(one, other);
  const rules = [...new Set([...one.rules, ...other.rules])];
  const lead = other.rule === "ambiguous" ? other : one;
  const unevaluated = one.unevaluated && other.unevaluated && lead.unevaluated;
  const because = (one.because ?? other.because) && mergeCauses(one.because, other.because);
  return { ...lead, rules, defaulted: one.defaulted || other.defaulted, unevaluated, because };
}

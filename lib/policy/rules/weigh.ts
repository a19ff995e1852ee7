import type { Policy } from "../../../crds/common.ts";
import type { Action } from "../../../crds/external-app.ts";
import type { Variables } from "../cel/condition.ts";
import type { GatedPolicy, GatedRule, Target } from "../match/policy-set.ts";
import { STRICTNESS } from "../model/config.ts";
import { selects } from "../model/selector.ts";
import { combine, type Decision, decide } from "./decide.ts";
import { addRated, type Rated } from "./rate-limit.ts";

/** The action of a request that no catalog names. */
export const UNSPECIFIED = "unspecified";

/** Whose request it is. */
export interface Subject {
  user?: string;
  labels: Record<string, string>;
}

/** Why the gate cannot tell what a request does, and the actions that it might be, besides `unspecified`. */
export interface Unclear {
  why: string;
  might: Action[];
}

/** An action as a classifier finds it. */
export interface ClassifiedAction {
  id: string;
  description?: string;
  /** What applies if no rule does. */
  fallback: Policy;
  variables: Variables;
  /** Tells one `unspecified` from another, such as "mutation addStar". */
  field?: string;
  unclear?: Unclear;
  /** Which of a batch's members it is, for rate limits. */
  unit?: string;
}

export interface ActionVerdict extends Decision {
  id: string;
  description?: string;
  /** Each `unspecified` with another field has an entry of its own. */
  field?: string;
  /** Why the gate cannot tell what the request does. */
  unclear?: string;
  /** The action that an unclear request might be, if that one decided. */
  might?: string;
}

export interface Weighed {
  policy: Policy;
  /** Strictest first. Empty for a request that needs no rule, and where the target is closed. */
  actions: ActionVerdict[];
  /** What the verdict would be with the policies in Audit mode enforced, where one of them has a say. */
  audit?: ActionVerdict;
  /** Absent unless a rule with a rate limit matches. */
  rated?: Rated;
}

export function policiesFor({ policies }: Target, { user, labels }: Subject): GatedPolicy[] {
  return policies.filter(
    ({ users, podSelector }) =>
      (!users || (user !== undefined && users.includes(user))) && selects(podSelector, labels),
  );
}

/** What the gate cannot read gets the strictest verdict of the actions that it might be, and at least ASK. */
function decideUnclear(
  policies: GatedPolicy[],
  { might }: Unclear,
  user: string,
  limiting?: (rule: GatedRule) => void,
): Omit<ActionVerdict, "id"> {
  return [...might, { id: UNSPECIFIED, default: "ASK" as const }]
    .map(({ id, default: fallback }) => ({ ...decide(policies, id, fallback, { user }, limiting), might: id }))
    .reduce<Omit<ActionVerdict, "id">>(combine, { policy: "ASK", rule: "ambiguous", rules: [] });
}

function decideEach(
  policies: GatedPolicy[],
  classifiedActions: ClassifiedAction[],
  rate?: (rule: GatedRule, unit: string) => void,
): ActionVerdict[] {
  const worst = new Map<Unclear["might"], Omit<ActionVerdict, "id">>();
  return classifiedActions.map(({ id, description, fallback, variables, field, unclear, unit = "" }) => {
    const limiting = rate && ((rule: GatedRule): void => rate(rule, unit));
    const verdict = { id, description, field, ...decide(policies, id, fallback, variables, limiting) };
    if (!unclear) return verdict;
    const possible = worst.get(unclear.might) ?? decideUnclear(policies, unclear, variables.user, limiting);
    worst.set(unclear.might, possible);
    return { ...combine<ActionVerdict>(verdict, { id, description, ...possible }), unclear: unclear.why };
  });
}

/** Keeps one entry for an action, its strictest, and puts the strictest action first. */
function summarize(verdicts: ActionVerdict[]): ActionVerdict[] {
  if (verdicts.length < 2) return verdicts;
  const actions = new Map<string, ActionVerdict>();
  for (const next of verdicts) {
    const key = next.field ? `${next.id} ${next.field}` : next.id;
    const known = actions.get(key);
    actions.set(key, known ? combine(known, next) : next);
  }
  return [...actions.values()].sort((one, other) => STRICTNESS[other.policy] - STRICTNESS[one.policy]);
}

/** `each` has the verdicts in the order of the actions that were given. */
export function weigh(
  policies: GatedPolicy[],
  classifiedActions: ClassifiedAction[],
): Weighed & { each: ActionVerdict[] } {
  const enforced = policies.filter(({ audit }) => !audit);
  let rated: Rated | undefined;
  const each = decideEach(enforced, classifiedActions, ({ label }, unit) => {
    rated = addRated(rated, label, [unit]);
  });
  const actions = summarize(each);
  const [trial] = enforced.length < policies.length ? summarize(decideEach(policies, classifiedActions)) : [];
  const audit = trial?.rule === actions[0]?.rule ? undefined : trial;
  return { policy: actions[0]?.policy ?? "ALWAYS", actions, rated, audit, each };
}

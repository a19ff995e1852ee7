import type { Policy } from "../../../crds/common.ts";
import type { Action } from "../../../crds/external-app.ts";
import type { TargetRef } from "../../../crds/gated-action-policy.ts";
import { amountOf } from "../cel/amount.ts";
import type { Known, Variables } from "../cel/evaluate.ts";
import type { Failure } from "../cel/failure.ts";
import type { GatedPolicy, GatedRule, Target } from "../match/policy-set.ts";
import { STRICTNESS } from "../model/config.ts";
import type { History } from "../model/history.ts";
import { selects } from "../model/selector.ts";
import { combine, type Decision, decide } from "./decide.ts";
import { addRated, type Rated } from "./rate-limit.ts";

/** The action of a request that no catalog names. */
export const UNSPECIFIED = "unspecified";

/** Whose request it is. */
export interface Subject {
  user?: string;
  labels: Record<string, string>;
  /** Absent unless a condition asks about it. */
  history?: History;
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
  /** What applies if no rule does. A floor has nothing to say then. */
  fallback?: Policy;
  variables: Variables;
  /** Tells one `unspecified` from another, such as "mutation addStar", and a force push from a plain one. */
  field?: string;
  unclear?: Unclear;
  /** Such an action is listed only if it holds the request up. */
  sideEffect?: boolean;
  /** Which of a batch's members it is, for rate limits. */
  unit?: string;
  /** Set if it counts only because the condition of a route could not be evaluated. */
  unevaluated?: Failure;
  actsOn?: ActsOn;
}

export interface ActsOn {
  /** The first resource that the action names itself. */
  resource?: string;
  /** What a grant must cover. */
  resources?: string[];
  /** Set if the gate could not tell, or could not pin it. */
  unbound?: boolean;
}

export interface ActionVerdict extends Decision, ActsOn {
  id: string;
  description?: string;
  /** For the record: what else the request does this action on, whatever the verdict there. */
  otherResources?: string[];
  /** Each `unspecified` with another field has an entry of its own. */
  field?: string;
  /** Why the gate cannot tell what the request does. */
  unclear?: string;
  /** The action that an unclear request might be, if that one decided. */
  might?: string;
  /** Whose action it is, if that is not the request's owner but a floor or a target with a shorter URL. */
  target?: TargetRef;
}

export interface Weighed {
  policy: Policy;
  /** Strictest first. Empty for a request that needs no rule, and where the target is closed. */
  actions: ActionVerdict[];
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
  { variables: { user, history }, fallback }: ClassifiedAction,
  limiting?: (rule: GatedRule, variables: Known) => void,
): Omit<ActionVerdict, "id"> {
  const least: Decision = fallback
    ? { policy: "ASK", rule: "ambiguous", rules: [] }
    : { policy: "ALWAYS", rule: "default", rules: [] };
  return [...might, { id: UNSPECIFIED, default: "ASK" as const }]
    .map(({ id, default: usual }) => ({
      ...decide(policies, id, fallback && usual, { user, history }, limiting),
      might: id,
    }))
    .reduce<Omit<ActionVerdict, "id">>(combine, least);
}

const NOTHING: ActsOn = {};

function decideEach(
  policies: GatedPolicy[],
  classifiedActions: ClassifiedAction[],
  rate: (rule: GatedRule, unit: string, variables: Known) => void,
): ActionVerdict[] {
  let worst: Map<Unclear["might"], Omit<ActionVerdict, "id">> | undefined;
  return classifiedActions.map((classified) => {
    const { id, description, fallback, variables, field, unclear, unit = "", unevaluated, actsOn } = classified;
    const limiting = (rule: GatedRule, known: Known): void => rate(rule, unit, known);
    const decision = decide(policies, id, fallback, variables, limiting);
    const { policy, rule, rules, defaulted, unevaluated: owed, because } = decision;
    const { resource, resources, unbound } = actsOn ?? NOTHING;
    const verdict = {
      id,
      description,
      field,
      resource,
      resources,
      unbound,
      policy,
      rule,
      rules,
      defaulted,
      unevaluated: owed,
      because,
    };
    if (unevaluated && verdict.policy !== "ALWAYS") verdict.unevaluated ??= { cause: unevaluated.cause };
    if (!unclear) return verdict;
    worst ??= new Map();
    const possible = worst.get(unclear.might) ?? decideUnclear(policies, unclear, classified, limiting);
    worst.set(unclear.might, possible);
    const combined = combine<ActionVerdict>(verdict, {
      id,
      description,
      ...actsOn,
      ...possible,
      unevaluated: undefined,
    });
    return { ...combined, unclear: unclear.why };
  });
}

export const strictestFirst = (actions: ActionVerdict[]): ActionVerdict[] =>
  actions.sort((one, other) => STRICTNESS[other.policy] - STRICTNESS[one.policy]);

/** More than a card can list. */
const MAX_RESOURCES = 20;

function withResources(combined: ActionVerdict, one: ActionVerdict, other: ActionVerdict): ActionVerdict {
  if (one.resource === other.resource && !one.otherResources) return combined;
  const named = [combined.resource, one.resource, ...(one.otherResources ?? []), other.resource];
  const [resource, ...others] = new Set(named.filter((name) => name !== undefined));
  return { ...combined, resource, otherResources: others.length > 0 ? others.slice(0, MAX_RESOURCES) : undefined };
}

function joined(one: ActionVerdict, other: ActionVerdict): ActionVerdict {
  const combined = withResources(combine(one, other), one, other);
  if (one.policy !== other.policy || one.policy !== "ASK") return combined;
  const resources = [...new Set([...(one.resources ?? []), ...(other.resources ?? [])])];
  // A grant on some resources must not cover a part that names none.
  const mixed = !one.resources !== !other.resources;
  const unbound = one.unbound || other.unbound || mixed || resources.length > MAX_RESOURCES;
  return resources.length > 0
    ? { ...combined, resources: resources.slice(0, MAX_RESOURCES), unbound }
    : { ...combined, unbound };
}

/** Keeps one entry for an action, its strictest, and puts the strictest action first. */
function summarize(verdicts: ActionVerdict[]): ActionVerdict[] {
  if (verdicts.length < 2) return verdicts;
  const actions = new Map<string, ActionVerdict>();
  for (const next of verdicts) {
    const key = next.field ? `${next.id} ${next.field}` : next.id;
    const known = actions.get(key);
    actions.set(key, known ? joined(known, next) : next);
  }
  return strictestFirst([...actions.values()]);
}

/** `each` has the verdicts in the order of the actions that were given. */
export function weigh(
  policies: GatedPolicy[],
  classifiedActions: ClassifiedAction[],
): Weighed & { each: ActionVerdict[] } {
  let rated: Rated | undefined;
  const each = decideEach(policies, classifiedActions, ({ label, amount }, unit, variables) => {
    rated = addRated(rated, label, [[unit, amount ? amountOf(amount, variables) : 1]]);
  });
  const actions = summarize(each.filter(({ policy }, at) => policy !== "ALWAYS" || !classifiedActions[at]?.sideEffect));
  return { policy: actions[0]?.policy ?? "ALWAYS", actions, rated, each };
}

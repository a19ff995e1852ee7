import type { Policy } from "../../../crds/common.ts";
import type { Action } from "../../../crds/external-app.ts";
import type { Variables } from "../cel/condition.ts";
import type { Detail } from "../judge/detail.ts";
import type { OverrideSearch } from "../match/method-override.ts";
import type { GatedPolicy, GatedRule, Target } from "../match/policy-set.ts";
import { STRICTNESS } from "../model/config.ts";
import { selects } from "../model/selector.ts";
import type { Push } from "../protocols/git/push.ts";
import type { McpBody } from "../protocols/mcp/messages.ts";
import { UNSPECIFIED } from "../protocols/rest/classify.ts";
import { combine, type Decision, decide } from "./decide.ts";
import { addRated, type Rated } from "./rate-limit.ts";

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
  /** The GraphQL field of an `unspecified`, such as "mutation addStar". */
  field?: string;
  unclear?: Unclear;
  /** Which of a batch's members it is, for rate limits. */
  unit?: string;
}

export interface ActionVerdict extends Decision {
  id: string;
  description?: string;
  /** Each GraphQL field that is `unspecified` has an entry of its own. */
  field?: string;
  /** Why the gate cannot tell what the request does. */
  unclear?: string;
  /** The action that an unclear request might be, if that one decided. */
  might?: string;
}

export interface Verdict {
  kind: "verdict";
  target: Target;
  policy: Policy;
  /** Strictest first. Empty for MCP plumbing, and where the target is closed. */
  actions: ActionVerdict[];
  /** Why the target is DENY whatever the action. */
  closedReason?: { reason: string; why: string };
  /** What the verdict would be with the policies in Audit mode enforced, where one of them has a say. */
  audit?: ActionVerdict;
  /** Whether every reading of the request stays inside the target's URLs. */
  contained: boolean;
  /** The method and each override of it. */
  methods: string[];
  mcp?: McpBody;
  /** The commands of a git push. They stand for its body, and the pack is never read. */
  push?: Push;
  /** What an app's request does, one entry for each route, GraphQL field or ref. Absent if it is ALWAYS. */
  details?: Detail[];
  /** Absent unless a rule with a rate limit matches. */
  rated?: Rated;
  /** Set while the body has not been read but could change something. It is worth reading if it is small. */
  unread?: { overrides?: OverrideSearch };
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

export function weigh(
  policies: GatedPolicy[],
  classifiedActions: ClassifiedAction[],
  detail?: (policies: Policy[]) => Detail[],
): Pick<Verdict, "policy" | "actions" | "audit" | "details" | "rated"> {
  const enforced = policies.filter(({ audit }) => !audit);
  let rated: Rated | undefined;
  const each = decideEach(enforced, classifiedActions, ({ label }, unit) => {
    rated = addRated(rated, label, [unit]);
  });
  const actions = summarize(each);
  const [trial] = enforced.length < policies.length ? summarize(decideEach(policies, classifiedActions)) : [];
  const policy = actions[0]?.policy ?? "ALWAYS";
  return {
    policy,
    actions,
    rated,
    audit: trial?.rule === actions[0]?.rule ? undefined : trial,
    details: policy === "ALWAYS" ? undefined : detail?.(each.map((any) => any.policy)),
  };
}

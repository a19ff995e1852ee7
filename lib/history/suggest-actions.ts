// From a target's tallies to rules. A rule overrides the catalog's default, so each is weighed against what holds now.
import type { Policy } from "../../crds/common.ts";
import type { TargetRef } from "../../crds/gated-action-policy.ts";
import { type EffectiveAction, effectivePolicy } from "../policy/effective/effective.ts";
import { indexTargets, prepare } from "../policy/match/policy-set.ts";
import type { TargetConfig } from "../policy/model/config.ts";
import { UNSPECIFIED } from "../policy/rules/weigh.ts";
import { type Evidence, evidenceOf, unusedName } from "./suggestion.ts";
import { OVERFLOW, type Tally } from "./tallies.ts";

const MAX_RULES = 512;
/** Nothing that a rule would read as a pattern, or a reviewer as something else. */
export const PLAIN_NAME = /^[\w.:/-]{1,128}$/;

export interface ActionSuggestion {
  action: string;
  /** Null where no rule is proposed. */
  policy: Policy | null;
  why: string;
  evidence: Evidence;
}

export interface PolicySuggestion {
  /** A name that no policy of the target has, so that applying it replaces none. */
  name: string;
  targetRef: TargetRef;
  actions: ActionSuggestion[];
}

type Proposal = [Policy | null, why: string];

const labels = (rules: EffectiveAction["rules"]): string => rules.map(({ label }) => label).join(", ");

/** `now` has several entries where an app adds routes to an action of its catalog. */
function propose(tally: Tally, now: EffectiveAction[], threshold: number, unattributed: boolean): Proposal {
  const { name, allowed, approved, granted, rejected, denied } = tally;
  if (name === OVERFLOW) return [null, "these are further names, for which there was no room"];
  if (!PLAIN_NAME.test(name)) return [null, "its name is not a plain one"];
  const rules = now[0]?.rules;
  if (!rules) return [null, "the target does not list this action"];

  // A count does not say which requests a condition let through, so it is no evidence about the others.
  const narrow = rules.filter(
    ({ when, users, podSelector, approvers, grantable, audit, policy }) =>
      when || users || podSelector || approvers || grantable === false || (audit && policy !== "ALWAYS"),
  );
  if (narrow.length > 0) return [null, `it is left to ${labels(narrow)}, which says more than a count can`];
  const [current, other] = new Set(now.flatMap(({ pushes, outcomes }) => pushes?.ordinary ?? outcomes));
  if (other) return [null, "its routes have different defaults"];

  if (current === "DENY") return ["DENY", "it is denied now"];
  if (name === UNSPECIFIED) return ["ASK", "it can be any request; write actions for those that recur"];
  if (rejected >= threshold && allowed + approved + granted === 0) return ["DENY", "people have only ever rejected it"];
  if (rejected + denied > 0) return ["ASK", `it has been ${rejected > 0 ? "rejected" : "denied"}`];
  if (unattributed) return [null, "refusals were counted without their names, and one may have been of this action"];
  if (current === "ALWAYS")
    return allowed + approved + granted > 0 ? ["ALWAYS", "it is allowed now"] : [null, "it has never been sent"];
  if (approved < threshold) return ["ASK", `ALWAYS takes ${threshold} approvals by people`];
  const asking = rules.filter(({ policy }) => policy === "ASK");
  const caveat = asking.length > 0 ? `. The stricter ${labels(asking)} wins until you change it` : "";
  return ["ALWAYS", `NEW: people have approved it, and never rejected it${caveat}`];
}

/** Without other targets, which no rule of this one overrides. The gate knows a server's tools only from their use. */
function currentActions(target: TargetConfig, tallies: Tally[]): EffectiveAction[] {
  return effectivePolicy(indexTargets([]), prepare(target), { tools: tallies.map(({ name }) => name) }).actions;
}

export function suggestPolicy(target: TargetConfig, tallies: Tally[], threshold: number): PolicySuggestion {
  const { kind, name, closed, policies } = target;
  const current = closed ? [] : currentActions(target, tallies);
  const unattributed = tallies.some((tally) => tally.name === OVERFLOW && tally.rejected + tally.denied > 0);
  let room = MAX_RULES;
  const actions = tallies.map((tally): ActionSuggestion => {
    const now = current.filter(({ id }) => id === tally.name);
    let [policy, why]: Proposal = closed
      ? [null, `the target is closed: ${closed}`]
      : propose(tally, now, threshold, unattributed);
    if (policy && room-- <= 0) [policy, why] = [null, `a policy holds ${MAX_RULES} rules`];
    return { action: tally.name, policy, why, evidence: evidenceOf(tally) };
  });
  const stem = `suggested-${kind === "MCPServer" ? "mcp" : "app"}-${name}`;
  return { name: unusedName(stem, policies), targetRef: { kind, name }, actions };
}

import type { Action, Lookup } from "../../../crds/external-app.ts";
import type { GatedActionPolicySpec, Rule } from "../../../crds/gated-action-policy.ts";
import type { Comparison } from "../cel/comparison.ts";
import { type Condition, parseCondition } from "../cel/condition.ts";
import { usagesOf } from "../match/catalog.ts";
import { nameOf } from "../match/policy-set.ts";
import { isFloor, type PolicyConfig, type TargetConfig } from "../model/config.ts";
import { globMatches } from "../model/glob.ts";
import { suggestion } from "../model/nearest.ts";
import type { Report } from "../model/problem.ts";
import { INTROSPECTION } from "../protocols/graphql/classify.ts";
import { UNSPECIFIED } from "../rules/weigh.ts";
import { hasParam, knownParams } from "./check-lookup.ts";
import { countsTokens } from "./check-usage.ts";
import { checkPasted, conditionAdvice } from "./pasted.ts";

const variablesOf = ({ kind }: TargetConfig): string =>
  kind === "MCPServer"
    ? "user, method, query and args"
    : "user, method, params, query and body, or args for GraphQL and git for a push";

/** A comparison that can never hold would quietly turn a DENY off. */
function checkComparison({ path, constant, how }: Comparison, { matching }: TargetConfig): string | undefined {
  const [variable, key = ""] = path;
  const text = String(constant);
  if (variable === "params" && matching?.lowerCase?.includes(key) && text !== text.toLowerCase()) {
    return `conditions see params.${key} in lower case; write "${text.toLowerCase()}"`;
  }
  if (variable === "method" && text !== text.toUpperCase()) return `write the method as "${text.toUpperCase()}"`;
  if (variable !== "git") return undefined;
  if (key !== "ref") return typeof constant === "boolean" ? undefined : `git.${key} is true or false`;
  if (text.includes("*")) return `a ref has no *; write git.ref.startsWith("refs/heads/…")`;
  const possible = how === "endsWith" || text.startsWith("refs/") || (how === "startsWith" && "refs/".startsWith(text));
  return possible ? undefined : `git.ref is a ref's whole name; write "refs/heads/${text}" for a branch`;
}

function checkForApp(condition: Condition, actions: Action[], lookups: Lookup[] = []): string | undefined {
  const matches = actions.flatMap(({ match }) => match);
  if (condition.variables.has("git") && !matches.some(({ git }) => git === "push")) {
    return "only a git push has git, and this action has no match with git: push";
  }
  const field = condition.git.find((name) => !["ref", "delete", "force", "own"].includes(name));
  if (field) return `git has ref, delete, force and own, but no ${field}`;
  if (condition.variables.has("body") && matches.length > 0 && matches.every(({ graphql }) => graphql)) {
    return "a GraphQL field has no body; its arguments are in args";
  }
  // To list all params is to match each of a catalog's routes with each of its lookups.
  const unknown = condition.params.find((name) => !hasParam(actions, lookups, name));
  if (!unknown) return undefined;
  const params = new Set(actions.flatMap((action) => knownParams(action, lookups)));
  return `no path or lookup of this action has the parameter {${unknown}}${suggestion(unknown, [...params])}`;
}

const hasGraphql = (actions: Action[]): boolean => actions.some(({ match }) => match.some(({ graphql }) => graphql));

function checkCondition({ when, action }: Rule, target: TargetConfig, gives?: "amount"): string | undefined {
  if (when === undefined) return undefined;
  const condition = parseCondition(when, gives);
  if (typeof condition === "string") {
    return /unknown variable/i.test(condition)
      ? `${condition}; a condition has ${variablesOf(target)}`
      : condition + conditionAdvice(when);
  }
  if (target.kind === "MCPServer") {
    const foreign = ["body", "params", "git"].find((name) => condition.variables.has(name));
    return foreign && `a request to an MCPServer has no ${foreign}; a condition has ${variablesOf(target)}`;
  }
  const actions = target.actions.filter(({ id }) => globMatches(action, id));
  const anyField = [UNSPECIFIED, INTROSPECTION.id].some((id) => globMatches(action, id));
  if (condition.variables.has("args") && !hasGraphql(anyField ? target.actions : actions)) {
    return "this action has no args, because it has no GraphQL match; a request's JSON or form is in body";
  }
  return (
    checkForApp(condition, actions, target.lookups) ??
    condition.comparisons.map((comparison) => checkComparison(comparison, target)).find(Boolean)
  );
}

export function compilePolicy(
  { metadata, spec }: { metadata: { name: string }; spec: Omit<GatedActionPolicySpec, "targetRef"> },
  target: TargetConfig,
  report: Report,
): PolicyConfig {
  const ids = [
    ...target.actions.map(({ id }) => id),
    UNSPECIFIED,
    ...(hasGraphql(target.actions) ? [INTROSPECTION.id] : []),
  ];
  checkPasted(spec, report);
  for (const [index, rule] of spec.rules.entries()) {
    const at = (field: string): (string | number)[] => ["spec", "rules", index, field];
    if (target.kind !== "MCPServer" && !ids.some((id) => globMatches(rule.action, id))) {
      const message = `${isFloor(target) ? target.displayName : nameOf(target)} has no action "${rule.action}"${suggestion(rule.action, ids)}`;
      report({ severity: "invalid", reason: "UnknownAction", path: at("action"), message });
      continue;
    }
    const message = checkCondition(rule, target);
    if (message) report({ severity: "invalid", reason: "InvalidCondition", path: at("when"), message });
    // No lookup is made for a request that is allowed.
    const ofAmount = checkCondition({ ...rule, when: rule.rateLimit?.of }, { ...target, lookups: [] }, "amount");
    if (ofAmount)
      report({ severity: "invalid", reason: "InvalidCondition", path: [...at("rateLimit"), "of"], message: ofAmount });
    if (rule.rateLimit?.tokens && !countsTokens(usagesOf(target) ?? [], target.actions, rule.action)) {
      const message = `no entry of the app's usage is for "${rule.action}", so no token would be counted; add one, or limit requests`;
      report({ severity: "invalid", reason: "NoUsage", path: [...at("rateLimit"), "tokens"], message });
    }
    if (rule.approvers && rule.policy === "ALWAYS" && rule.rateLimit?.over !== "ASK" && target.kind !== "MCPServer") {
      const message = "nobody is ever asked under this rule, so its approvers would decide nothing; write policy: ASK";
      report({ severity: "invalid", reason: "IdleApprovers", path: at("approvers"), message });
    }
    if (rule.rateLimit && spec.mode === "Audit") {
      const idle = "a policy in Audit mode neither counts nor limits requests; the limit starts with mode: Enforce";
      report({ severity: "notice", reason: "RateLimitNotEnforced", path: at("rateLimit"), message: idle });
    }

    // A pattern that matches another pattern's text, stars included, matches all that the other does.
    const earlier = spec.rules.findIndex((any) => any.when === undefined && globMatches(any.action, rule.action));
    if (earlier >= 0 && earlier < index) {
      const hidden = `rule ${earlier + 1} ("${spec.rules[earlier]?.action}") always matches first; move this rule above it`;
      report({ severity: "notice", reason: "UnreachableRule", path: at("action"), message: hidden });
    }
  }
  const { users, podSelector, rules } = spec;
  return { name: metadata.name, users, podSelector, audit: spec.mode === "Audit", rules };
}

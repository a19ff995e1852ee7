import type { GatedActionPolicy, Rule } from "../../crds/gated-action-policy.ts";
import { UNSPECIFIED } from "./classify-rest.ts";
import { parseCondition } from "./condition.ts";
import type { PolicyConfig, TargetConfig } from "./config.ts";
import { globMatches } from "./glob.ts";
import { suggestion } from "./nearest.ts";
import type { Report } from "./problem.ts";

const VARIABLES = { ExternalApp: "user, method, params, query and body", MCPServer: "user, method, query and args" };

function checkCondition({ when, action }: Rule, target: TargetConfig): string | undefined {
  if (when === undefined) return undefined;
  const condition = parseCondition(when);
  if (typeof condition === "string") {
    return /unknown variable/i.test(condition) ? `${condition}; a condition has ${VARIABLES[target.kind]}` : condition;
  }
  const foreign = (target.kind === "MCPServer" ? ["body", "params"] : ["args"]).find((name) =>
    condition.variables.has(name),
  );
  if (foreign) return `a request to an ${target.kind} has no ${foreign}; a condition has ${VARIABLES[target.kind]}`;
  const params = target.actions
    .filter(({ id }) => globMatches(action, id))
    .flatMap(({ match }) =>
      match.flatMap(({ path }) => [...path.matchAll(/\{([\w-]+)/g)].map(([, name = ""]) => name)),
    );
  const unknown = condition.params.find((name) => !params.includes(name));
  return unknown && `no path of this action has the parameter {${unknown}}${suggestion(unknown, [...new Set(params)])}`;
}

export function compilePolicy(
  { metadata, spec }: GatedActionPolicy,
  target: TargetConfig,
  report: Report,
): PolicyConfig {
  const ids = [...target.actions.map(({ id }) => id), UNSPECIFIED];
  for (const [index, rule] of spec.rules.entries()) {
    const at = (field: string): (string | number)[] => ["spec", "rules", index, field];
    if (target.kind === "ExternalApp" && !ids.some((id) => globMatches(rule.action, id))) {
      const message = `ExternalApp "${target.name}" has no action "${rule.action}"${suggestion(rule.action, ids)}`;
      report({ severity: "invalid", reason: "UnknownAction", path: at("action"), message });
      continue;
    }
    const message = checkCondition(rule, target);
    if (message) report({ severity: "invalid", reason: "InvalidCondition", path: at("when"), message });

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

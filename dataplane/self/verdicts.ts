// What the policies make of a target's actions for one sandbox.
import type { Policy } from "../../crds/common.ts";
import { evaluate } from "../../lib/policy/cel/evaluate.ts";
import type { GatedRule, Target } from "../../lib/policy/match/policy-set.ts";
import { effectivePolicy } from "../../lib/policy/rules/effective.ts";
import { policiesFor, type Subject } from "../../lib/policy/rules/weigh.ts";
import { spend } from "../../lib/step-budget.ts";

export interface OwnAction {
  /** For an MCP server, a tool's name or a pattern. */
  id: string;
  description?: string;
  /** Mildest first. Where there are several, the request decides. */
  verdicts: Policy[];
  /** The parts of a request that decide among them. */
  dependsOn: string[];
  routes: string[];
}

const PARTS = ["method", "params", "query", "body", "args", "git"];
const POLICIES = ["ALWAYS", "ASK", "DENY"] as const;

/** Only names. A condition's values may be other people's addresses, or a limit that invites splitting a request. */
function partsReadBy({ condition, written }: GatedRule): string[] {
  if (!condition) return [];
  const keys = [...condition.keys, ...condition.params, ...condition.git];
  const lookups = [...(written.when ?? "").matchAll(/\b(\w+)\.(\w+)/g)].filter(([, , key = ""]) => keys.includes(key));
  return PARTS.filter((part) => condition.variables.has(part)).flatMap((part) => {
    const fields = lookups.flatMap(([field, variable]) => (variable === part ? field : []));
    return fields.length > 0 ? fields : part;
  });
}

/** Settles the conditions that the user alone decides. */
function forUser(rule: GatedRule, user: string): GatedRule[] {
  const truth = rule.condition ? evaluate(rule.condition, { user }) : true;
  if (truth === false) return [];
  return [truth === true ? { label: rule.label, written: { ...rule.written, when: undefined } } : rule];
}

function routesOf({ actions }: Target, id: string): string[] {
  const matches = actions.flatMap((action) => (action.id === id ? action.match : []));
  const routes = matches.map(({ methods, path, graphql, git, websocket }) => {
    if (websocket) return `WebSocket ${path}`;
    if (git) return `git ${git}`;
    return graphql ? `GraphQL ${graphql.operation} ${graphql.field}` : `${methods?.join("|") ?? "ANY"} ${path}`;
  });
  return [...new Set(routes)];
}

export function ownActions(target: Target, subject: Subject): OwnAction[] {
  const enforced = policiesFor(target, subject).filter(({ audit }) => !audit);
  // Each action, or each pattern of an MCP server's tools, is held against each rule.
  const ruleCount = enforced.reduce((sum, { rules }) => sum + rules.length, 0);
  spend((target.kind === "MCPServer" ? ruleCount : target.actions.length) * (ruleCount + 10));
  const settled = enforced.map(({ name, rules }) => ({
    name,
    rules: rules.flatMap((rule) => forUser(rule, subject.user ?? "")),
  }));
  const reads = new Map(
    settled.flatMap(({ rules }) => rules.map((rule) => [rule.written.when, partsReadBy(rule)] as const)),
  );
  const policies = settled.map(({ name, rules }) => ({ name, audit: false, rules: rules.map((one) => one.written) }));
  // A policy set's target holds its provider's actions already.
  const { actions } = effectivePolicy({ ...target, provider: undefined, policies }, subject.user);

  const own = new Map<string, OwnAction>();
  for (const { id, description, outcomes, rules } of actions) {
    // An app may add routes, with another default, to an action of its catalog.
    const twin = own.get(id);
    const verdicts = POLICIES.filter((policy) => outcomes.includes(policy) || twin?.verdicts.includes(policy));
    const parts = verdicts.length > 1 ? rules.flatMap(({ when }) => reads.get(when) ?? []) : [];
    const dependsOn = [...new Set(parts)];
    own.set(id, {
      id,
      description: twin?.description ?? description,
      verdicts,
      dependsOn,
      routes: routesOf(target, id),
    });
  }
  return [...own.values()];
}

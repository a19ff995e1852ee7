// What the policies make of a target's actions for one sandbox.
import type { Policy } from "../../crds/common.ts";
import { effectivePolicy } from "../../lib/policy/effective/effective.ts";
import { union } from "../../lib/policy/effective/outcomes.ts";
import type { Claims, Target } from "../../lib/policy/match/policy-set.ts";
import type { Subject } from "../../lib/policy/rules/weigh.ts";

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

function routesOf({ actions }: Target, id: string): string[] {
  const matches = actions.flatMap((action) => (action.id === id ? action.match : []));
  const routes = matches.map(({ methods, host = "", path, graphql, git, websocket }) => {
    if (websocket) return `WebSocket ${path}`;
    if (git) return `git ${git}`;
    return graphql ? `GraphQL ${graphql.operation} ${graphql.field}` : `${methods?.join("|") ?? "ANY"} ${host}${path}`;
  });
  return [...new Set(routes)];
}

export function ownActions(claims: Claims, target: Target, { user, labels, history }: Subject): OwnAction[] {
  // An MCP server's patterns are listed, and a sandbox must not learn those of a policy in Audit mode.
  const policies = target.policies.filter(({ audit }) => !audit);
  const { actions } = effectivePolicy(claims, { ...target, policies }, { user: user ?? null, labels, history });
  const own = new Map<string, OwnAction>();
  for (const { id, description, outcomes, dependsOn } of actions) {
    // An app may add routes, with another default, to an action of its catalog.
    const twin = own.get(id);
    own.set(id, {
      id,
      description: twin?.description ?? description,
      verdicts: union(outcomes, twin?.verdicts ?? []),
      dependsOn: [...new Set([...(twin?.dependsOn ?? []), ...dependsOn])],
      routes: routesOf(target, id),
    });
  }
  return [...own.values()];
}

// A namespace's configuration, with its routes and conditions parsed and its URLs indexed for requests.
import type { Action, Match } from "../../crds/external-app.ts";
import type { Rule } from "../../crds/gated-action-policy.ts";
import type { Endpoint } from "../endpoint.ts";
import { actionsOf, catalogOf } from "./catalog.ts";
import { type Condition, parseCondition } from "./condition.ts";
import type { NamespaceConfig, PolicyConfig, TargetConfig, UrlPattern } from "./config.ts";
import { type PathRoute, parseRoute } from "./route.ts";
import { lengthOf } from "./url-pattern.ts";

export interface Rulebook {
  config: NamespaceConfig;
  /** The URLs on a host and port, longest first. */
  claims(endpoint: Endpoint): Claim[];
}

export interface Claim {
  url: UrlPattern;
  target: Target;
}

export interface Target extends Omit<TargetConfig, "policies"> {
  routes: ActionRoute[];
  policies: GatedPolicy[];
}

export interface ActionRoute extends Omit<Match, "path"> {
  action: Action;
  path: PathRoute;
}

export interface GatedPolicy extends Omit<PolicyConfig, "rules"> {
  rules: GatedRule[];
}

export interface GatedRule {
  /** The policy's name and the rule's place in it, from 1: shop#2. */
  label: string;
  written: Rule;
  condition?: Condition;
}

function parsed<T>(result: T | string): T {
  if (typeof result === "string") throw new Error(result);
  return result;
}

const parsedRoutes = new WeakMap<Action, ActionRoute[]>();

/** A catalog's actions are the same objects in every app, so their routes are parsed once. */
function routesOf(action: Action): ActionRoute[] {
  const routes =
    parsedRoutes.get(action) ??
    action.match.map((match) => ({ ...match, action, path: parsed(parseRoute(match.path)) }));
  parsedRoutes.set(action, routes);
  return routes;
}

function prepare(target: TargetConfig): Target {
  try {
    if (target.provider && !catalogOf(target.provider)) throw new Error("unknown provider");
    const actions = actionsOf(target);
    const routes = actions.flatMap(routesOf).filter(({ graphql, git }) => !graphql && !git);
    const policies = target.policies.map((policy) => ({
      ...policy,
      rules: policy.rules.map((written, index) => ({
        label: `${policy.name}#${index + 1}`,
        written,
        condition: written.when === undefined ? undefined : parsed(parseCondition(written.when)),
      })),
    }));
    return { ...target, actions, routes, policies };
  } catch {
    // The compiler has parsed all of it once, so only a compiler of another release leads here.
    return { ...target, routes: [], policies: [], closed: "this data plane cannot read its configuration" };
  }
}

export function openRulebook(config: NamespaceConfig): Rulebook {
  const claims = new Map<string, Claim[]>();
  for (const target of config.targets.map(prepare)) {
    for (const url of target.urls) {
      const key = `${url.host} ${url.port}`;
      claims.set(key, [...(claims.get(key) ?? []), { url, target }]);
    }
  }
  for (const list of claims.values()) list.sort((one, other) => lengthOf(other.url) - lengthOf(one.url));
  return { config, claims: ({ host, port }) => claims.get(`${host} ${port}`) ?? [] };
}

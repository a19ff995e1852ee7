// A namespace's configuration, with its routes and conditions parsed and its URLs indexed for requests.
import type { Rule, TargetRef } from "../../../crds/gated-action-policy.ts";
import type { Endpoint } from "../../endpoint.ts";
import { memoize } from "../../memoize.ts";
import { type Condition, parseCondition } from "../cel/condition.ts";
import {
  isFloor,
  isShared,
  type NamespaceConfig,
  type PolicyConfig,
  type TargetConfig,
  type UrlPattern,
} from "../model/config.ts";
import { lookupsOf, routesOf, usagesOf } from "./catalog.ts";
import { indexRoutes, type RouteIndex } from "./route-index.ts";
import { lengthOf } from "./url-pattern.ts";

export interface Claims {
  /** The URLs on a host and port, by `rankOf`. */
  claims(endpoint: Endpoint): Claim[];
  /** The floors' URLs on a host, which hold whatever the scheme and the port. Those in Audit mode are last. */
  floors(host: string): Claim[];
}

export interface PolicySet extends Claims {
  config: NamespaceConfig;
  targets: Target[];
}

export interface Claim {
  url: UrlPattern;
  target: Target;
}

export interface Target extends Omit<TargetConfig, "policies"> {
  routes: RouteIndex;
  policies: GatedPolicy[];
}

export interface GatedPolicy extends Omit<PolicyConfig, "rules"> {
  rules: GatedRule[];
}

export interface GatedRule {
  /** The policy's name and the rule's place in it, from 1: shop#2. */
  label: string;
  written: Rule;
  condition?: Condition;
  /** Its rate limit's `of`. */
  amount?: Condition;
}

/** Whether a rule is a floor's or a shared app's own. Its label then begins with that kind and a slash. */
export const isPlatforms = ({ label }: Pick<GatedRule, "label">): boolean => label.includes("/");

export const NO_CLAIMS: Claim[] = [];

/** Of the claims that cover a request, the highest owns it: a shared app's before any other, and then the longest. */
export const rankOf = ({ url, target }: Claim): number => lengthOf(url) + (isShared(target) ? 2 ** 20 : 0);

export const nameOf = ({ kind, name }: TargetRef): string => `${kind} "${name}"`;

function parsed<T>(result: T | string): T {
  if (typeof result === "string") throw new Error(result);
  return result;
}

/** A policy in Audit mode that cannot be read is left out, since it must not close its target. */
function preparePolicy(policy: PolicyConfig): GatedPolicy[] {
  try {
    const rules = policy.rules.map((written, index) => ({
      label: `${policy.name}#${index + 1}`,
      written,
      condition: written.when === undefined ? undefined : parsed(parseCondition(written.when)),
      amount:
        written.rateLimit?.of && !policy.audit ? parsed(parseCondition(written.rateLimit.of, "amount")) : undefined,
    }));
    return [{ ...policy, rules }];
  } catch (error) {
    if (policy.audit) return [];
    throw error;
  }
}

export function prepare(target: TargetConfig): Target {
  try {
    const routes = routesOf(target);
    const policies = target.policies.flatMap(preparePolicy);
    return {
      ...target,
      actions: routes.actions,
      lookups: lookupsOf(target),
      usage: usagesOf(target),
      routes,
      policies,
    };
  } catch {
    // The compiler has parsed all of it once, so only a compiler of another release leads here.
    return {
      ...target,
      routes: indexRoutes([]),
      policies: [],
      closed: "this data plane cannot read its configuration",
    };
  }
}

const sources = new WeakMap<Target, TargetConfig | string>();

function textOf(target: Target): string {
  const source = sources.get(target);
  if (typeof source === "string") return source;
  const text = JSON.stringify({ ...source, credential: { state: target.credential.state } });
  sources.set(target, text);
  return text;
}

/** What a worker needs to know of some targets, as JSON. That is nothing of a credential but its state. */
export const portableOf = (...targets: Target[]): string => `[${targets.map(textOf).join()}]`;

/** Whether two such texts differ at most in policies in Audit mode. */
export function enforceAlike(one: string, other: string): boolean {
  const enforced = (text: string): TargetConfig[] =>
    JSON.parse(text).map((any: TargetConfig) => ({ ...any, policies: any.policies.filter(({ audit }) => !audit) }));
  return one === other || JSON.stringify(enforced(one)) === JSON.stringify(enforced(other));
}

/** A target is in the policy set of each selection of sandboxes, and a floor in each namespace's. */
const claimsOf = memoize((source: TargetConfig): Claim[] => {
  const target = prepare(source);
  sources.set(target, source);
  return target.urls.map((url) => ({ url, target }));
});

export function indexTargets(targets: TargetConfig[]): Omit<PolicySet, "config"> {
  const hosts = new Map<string, Map<number, Claim[]>>();
  const floors = new Map<string, Claim[]>();
  const lateness = ({ target }: Claim): number => (target.observes ? 1 : 0);
  const claims = targets.flatMap(claimsOf);
  for (const claim of claims.sort((one, other) => lateness(one) - lateness(other) || rankOf(other) - rankOf(one))) {
    const { host, port } = claim.url;
    const ports = hosts.get(host) ?? new Map<number, Claim[]>();
    if (isFloor(claim.target)) floors.set(host, [...(floors.get(host) ?? []), claim]);
    else hosts.set(host, ports.set(port, [...(ports.get(port) ?? []), claim]));
  }
  return {
    targets: [...new Set(claims.map(({ target }) => target))],
    claims: ({ host, port }) => hosts.get(host)?.get(port) ?? NO_CLAIMS,
    floors: (host) => floors.get(host) ?? NO_CLAIMS,
  };
}

export const openPolicySet = (config: NamespaceConfig): PolicySet => ({ config, ...indexTargets(config.targets) });

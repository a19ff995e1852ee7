// What an EgressPolicy says about a destination, before any address is known.
import { isIP } from "node:net";
import { isCidr } from "../../destination/cidr.ts";
import type { Permit } from "../../destination/guard.ts";
import { hostMatches, specificity } from "../../destination/host.ts";
import type { Endpoint } from "../../endpoint.ts";
import type { AllowConfig, ClusterConfig, EgressConfig, TargetConfig } from "../model/config.ts";
import { selects } from "../model/selector.ts";

type Labels = Record<string, string>;

export function selectEgress(cluster: ClusterConfig, namespace: Labels, pod: Labels): EgressConfig | undefined {
  return cluster.egressPolicies.find(
    (policy) => selects(policy.namespaceSelector, namespace) && selects(policy.podSelector, pod),
  );
}

export interface EgressMatch {
  kind: "admitted";
  /** The rules that decide, all for the same host pattern. */
  rules: AllowConfig[];
  /** The presets that cover some requests to it. */
  presets: AllowConfig[];
  internal?: EgressConfig["internal"][number];
}

export interface Exclusion {
  kind: "excluded";
  reason: "egress_policy_invalid" | "host_denied" | "host_not_allowed" | "port_not_allowed";
}

/** The rules with the most specific host decide, and a less specific rule never makes up for them. */
export function matchEgress(
  egress: EgressConfig,
  { host, port }: Endpoint,
  covering: AllowConfig[] = [],
): EgressMatch | Exclusion {
  if (egress.closed) return { kind: "excluded", reason: "egress_policy_invalid" };
  if (egress.deny.some((pattern) => hostMatches(pattern, host))) return { kind: "excluded", reason: "host_denied" };
  const matching = egress.allow.filter((rule) => hostMatches(rule.host, host));
  const best = Math.max(...matching.map((rule) => specificity(rule.host)));
  const rules = matching.filter((rule) => specificity(rule.host) === best && (rule.ports?.includes(port) ?? true));
  // A preset needs interception, and is more specific only than "*".
  const spliced = rules.length > 0 && rules.every((rule) => rule.intercept === "Never" && rule.host !== "*");
  const presets = spliced ? [] : covering;
  const internal = egress.internal.find((entry) => entry.host === host && entry.port === port);
  if (internal && rules[0]?.host !== host) {
    return { kind: "admitted", rules: [{ host, intercept: "Inject", tcp: false }], presets, internal };
  }
  if (rules.length + presets.length > 0) return { kind: "admitted", rules, presets, internal };
  return { kind: "excluded", reason: matching.length > 0 ? "port_not_allowed" : "host_not_allowed" };
}

/** The first of the deciding rules that allows a method. */
export function ruleFor({ rules }: EgressMatch, method: string): AllowConfig | undefined {
  return rules.find((rule) => rule.methods?.includes(method) ?? true);
}

/** The rules that might be that one, for a request whose method is not known. */
export function rulesForAny({ rules }: EgressMatch): AllowConfig[] {
  const last = rules.findIndex(({ methods }) => !methods);
  return last < 0 ? rules : rules.slice(0, last + 1);
}

export function mayIntercept(egress: EgressConfig, { rules, presets }: EgressMatch): boolean {
  return egress.trustCA && (presets.length > 0 || rules.some((rule) => rule.intercept !== "Never"));
}

/** The Service that a cluster DNS name stands for. */
export function serviceOf(host: string): { name: string; namespace: string } | undefined {
  const [, name, namespace] = /([^.]+)\.([^.]+)\.svc(?:\.|$)/.exec(host) ?? [];
  return name && namespace ? { name, namespace } : undefined;
}

/** Where an MCP server's own host may point. */
export function privatePermit(
  egress: EgressConfig,
  namespace: string,
  server: Pick<TargetConfig, "serviceAddresses">,
  host: string,
): Permit {
  const ranges = egress.privateMCP.filter(isCidr);
  const listed = egress.privateMCP.some((entry) => hostMatches(entry.replaceAll("{namespace}", namespace), host));
  // A tenant decides what its Services' names resolve to, so the name alone proves nothing.
  if (listed && serviceOf(host)) return { kind: "service", addresses: server.serviceAddresses ?? [] };
  if (listed) return { kind: "private", ranges: isIP(host) ? [host] : undefined };
  return ranges.length > 0 ? { kind: "private", ranges } : { kind: "global" };
}

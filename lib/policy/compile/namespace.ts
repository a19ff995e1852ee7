import type { ExternalApp } from "../../../crds/external-app.ts";
import type { GatedActionPolicy } from "../../../crds/gated-action-policy.ts";
import type { MCPServer } from "../../../crds/mcp-server.ts";
import { sha256 } from "../../digest.ts";
import { withProvided } from "../match/catalog.ts";
import { serviceOf } from "../match/egress.ts";
import { nameOf } from "../match/policy-set.ts";
import { selecting } from "../match/selection.ts";
import {
  type ClusterConfig,
  CONFIG_VERSION,
  isShared,
  type NamespaceConfig,
  type TargetConfig,
  type Tenant,
} from "../model/config.ts";
import { suggestion } from "../model/nearest.ts";
import { isInvalid, type Problem, type Report, reporter } from "../model/problem.ts";
import { asAuditOnly, auditTooLarge, isAudit, tooLarge, withoutAudit } from "./audit-only.ts";
import { checkPatterns, patternsIn } from "./check-history.ts";
import { type Claimant, reportOverlaps, reportShadowed, urlField, yieldOtherHosts } from "./overlap.ts";
import { checkPasted } from "./pasted.ts";
import { compilePolicy } from "./policy.ts";
import { whyUnreachable } from "./reachability.ts";
import type { Secrets } from "./secret.ts";
import { excessOf } from "./size.ts";
import { compileApp, compileServer } from "./target.ts";

export interface NamespaceInput {
  tenant: Tenant;
  apps: ExternalApp[];
  servers: MCPServer[];
  policies: GatedActionPolicy[];
  secrets: Secrets;
  cluster: ClusterConfig;
  /** The cluster IPs of a Service that has a selector. Any other kind of Service can be made to lead anywhere. */
  serviceAddresses?: (service: { namespace: string; name: string }) => string[];
}

interface Entry extends Claimant {
  resource: ExternalApp | MCPServer;
}

export const INVALID = "its resource is invalid";

export function byName<T extends { metadata: { name: string } }>(resources: T[]): T[] {
  return resources.toSorted((one, other) => (one.metadata.name < other.metadata.name ? -1 : 1));
}

function compileEntry(resource: ExternalApp | MCPServer, input: NamespaceInput, problems: Problem[]): Entry {
  const own: Problem[] = [];
  const target =
    resource.kind === "ExternalApp"
      ? compileApp(resource, input, reporter(own, resource))
      : compileServer(resource, input, reporter(own, resource));
  checkPasted(resource.spec, reporter(own, resource));
  if (own.some(isInvalid)) target.closed = INVALID;
  problems.push(...own.filter((problem) => resource.spec.enabled || isInvalid(problem)));
  const service = resource.kind === "MCPServer" && target.urls[0] && serviceOf(target.urls[0].host);
  if (service) target.serviceAddresses = input.serviceAddresses?.(service).toSorted();
  return { resource, target, report: reporter(problems, resource) };
}

/** What is wrong with a shared app is the platform's to hear, and may name its Secret. */
function sharedEntries({ cluster, tenant }: NamespaceInput): Claimant[] {
  return selecting(cluster.sharedApps, tenant.labels).map(({ namespaceSelector: _, ...app }) => ({
    target: { ...app, policies: [...app.policies] },
    report: () => {},
  }));
}

/** Tells a tenant of each ALWAYS that would loosen a shared app, and therefore does nothing. */
function checkTightens({ spec }: GatedActionPolicy, target: TargetConfig, report: Report): void {
  const index = spec.rules.findIndex(({ policy, rateLimit }, at) => {
    const exempts = spec.rules.slice(at + 1).some((later) => later.policy !== "ALWAYS" || later.rateLimit);
    return policy === "ALWAYS" && !rateLimit && !exempts;
  });
  if (index < 0) return;
  const message = `a namespace can only tighten ${nameOf(target)}, so this ALWAYS allows nothing more; remove the rule`;
  report({ severity: "notice", reason: "CannotLoosen", path: ["spec", "rules", index, "policy"], message });
}

function attachPolicy(policy: GatedActionPolicy, entries: Claimant[], problems: Problem[]): void {
  const { kind, name } = policy.spec.targetRef;
  const entry = entries.find(({ target }) => target.kind === kind && target.name === name);
  if (!entry) {
    const names = entries.filter(({ target }) => target.kind === kind).map(({ target }) => target.name);
    const other = entries.find(({ target }) => target.name === name);
    const hint = other ? `; did you mean kind: ${other.target.kind}?` : suggestion(name, names) || "; create it";
    const message = isShared(policy.spec.targetRef)
      ? `no ${kind} "${name}" is shared with this namespace${hint.replace("create it", "ask the platform team")}`
      : `there is no ${kind} "${name}" in this namespace${hint}`;
    reporter(
      problems,
      policy,
    )({ severity: "waiting", reason: "TargetMissing", path: ["spec", "targetRef", "name"], message });
    return;
  }
  const shared = isShared(entry.target);
  // One that the platform has closed has no actions to check the rules against.
  if (shared && entry.target.closed === INVALID) return;
  const own: Problem[] = [];
  const compiled = compilePolicy(policy, withProvided(entry.target), reporter(own, policy));
  if (shared) {
    compiled.tightens = true;
    checkTightens(policy, entry.target, reporter(own, policy));
  }
  problems.push(...own);
  const invalid = own.some(isInvalid);
  if (invalid && compiled.audit) return;
  entry.target.policies.push(compiled);
  if (invalid) {
    entry.target.closed ??= `GatedActionPolicy "${policy.metadata.name}" is invalid`;
    const message = `every request is denied until GatedActionPolicy "${policy.metadata.name}" is mended`;
    entry.report({ severity: "waiting", reason: "PolicyInvalid", path: ["metadata", "name"], message });
  }
}

function checkRequiredPolicies({ resource, target, report }: Entry): void {
  for (const [index, name] of (resource.spec.requiredPolicies ?? []).entries()) {
    if (target.policies.some((policy) => policy.name === name && !policy.audit)) continue;
    target.closed ??= `its required GatedActionPolicy "${name}" is missing`;
    const message = `every request is denied until an enforced GatedActionPolicy "${name}" has this as its targetRef`;
    report({ severity: "waiting", reason: "PolicyMissing", path: ["spec", "requiredPolicies", index], message });
  }
}

/** A closed target keeps its URLs, so that they stay closed, and nothing that the gate could act on. */
export function sealed<T extends TargetConfig>(target: T): T {
  if (!target.closed) return target;
  const patterns = target.policies.flatMap(({ audit, rules }) =>
    audit ? [] : rules.flatMap(({ when }) => patternsIn(when)),
  );
  const kept = patterns.length > 0 && { remembers: [...new Set(patterns)] };
  return { ...target, ...kept, provider: undefined, actions: [], policies: [], credential: { state: "none" } };
}

/** Whether a replica of version 1 would overlook one of the target's restrictions. */
function needsVersion2({ podSelector, credentialPlaces, lookups, actions, policies }: TargetConfig): boolean {
  return (
    Boolean(podSelector ?? credentialPlaces ?? lookups) ||
    actions.some(({ match }) => match.some((any) => any.websocket || any.sideEffect)) ||
    policies.some(({ rules }) => rules.some(({ rateLimit }) => rateLimit && !rateLimit.requests)) ||
    policies.some(({ audit, rules }) => !audit && rules.some(({ when }) => patternsIn(when).length > 0))
  );
}

/** Compiles one tenant's resources. A broken resource gives problems and a closed target, never an exception. */
export function compileNamespace(input: NamespaceInput): { config: NamespaceConfig; problems: Problem[] } {
  const { tenant, cluster } = input;
  const problems: Problem[] = [];
  const resources = [...byName(input.apps), ...byName(input.servers)];
  const entries = resources.map((resource) => compileEntry(resource, input, problems));
  const shared = sharedEntries(input);
  for (const policy of byName(input.policies)) {
    const own: Problem[] = [];
    attachPolicy(policy, [...entries, ...shared], isAudit(policy) ? own : problems);
    problems.push(...own.map(asAuditOnly));
  }

  const enabled = entries.filter(({ resource }) => resource.spec.enabled);
  yieldOtherHosts(enabled);
  reportOverlaps(enabled);
  reportShadowed(enabled, shared);
  for (const entry of enabled) {
    checkRequiredPolicies(entry);
    const message = entry.target.closed ? undefined : whyUnreachable(cluster, tenant, entry.target);
    if (message) entry.report({ severity: "notice", reason: "Unreachable", path: urlField(entry.target), message });
  }

  const targets = [...enabled, ...shared].map(({ target }) => target);
  const floors = selecting(cluster.floors, tenant.labels);
  const named = [...targets, ...floors];
  for (const policy of byName(input.policies))
    for (const [index, { when }] of policy.spec.rules.entries())
      checkPatterns(patternsIn(when), named, ["spec", "rules", index, "when"], reporter(problems, policy));

  const head = { version: CONFIG_VERSION, name: tenant.name, uid: tenant.uid, labels: tenant.labels };
  const config = {
    ...head,
    ...(floors.length > 0 && { floors: sha256(JSON.stringify(floors)) }),
    ...((shared.length > 0 || enabled.some(({ target }) => needsVersion2(target))) && { needsVersion: 2 }),
    targets: targets.map(sealed),
  };
  const excess = excessOf(config);
  if (!excess) return { config, problems };
  if (input.policies.some(isAudit)) {
    const enforced = compileNamespace(withoutAudit(input));
    return { ...enforced, problems: [...enforced.problems, ...auditTooLarge(input)] };
  }

  problems.push(...tooLarge([...resources, ...input.policies], `${excess}; move some resources to another namespace`));
  return { config: { ...head, targets: [], closed: "its configuration is too large" }, problems };
}

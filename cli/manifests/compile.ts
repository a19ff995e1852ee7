// Does for files what the operator does for a cluster.

import type { ObjectMeta } from "../../crds/common.ts";
import { API_VERSION, LABELS } from "../../crds/names.ts";
import { sha256 } from "../../lib/digest.ts";
import { type Channel, type ChannelFault, readChannels } from "../../lib/notify/channel.ts";
import { checkPatterns, isProvided, patternsIn, providedApps } from "../../lib/policy/compile/check-history.ts";
import { closedCluster, closedNamespace, NOT_COMPILED } from "../../lib/policy/compile/closed.ts";
import { compileCluster } from "../../lib/policy/compile/cluster.ts";
import { compileNamespace } from "../../lib/policy/compile/namespace.ts";
import type { Secrets } from "../../lib/policy/compile/secret.ts";
import type { ClusterConfig, NamespaceConfig, Tenant, UrlPattern } from "../../lib/policy/model/config.ts";
import { fieldName, type Problem, problemsOf, reporter } from "../../lib/policy/model/problem.ts";
import { type Diagnostic, inFileOrder } from "./diagnostic.ts";
import { type Manifests, parseManifests, resourceName } from "./load.ts";

export interface Compiled {
  cluster: ClusterConfig;
  namespaces: NamespaceConfig[];
  channels: Channel[];
  diagnostics: Diagnostic[];
}

/** Holds the Secrets that an EgressPolicy or a shared app names. */
export const SYSTEM_NAMESPACE = "tidegate-system";

export const DEFAULT_ALLOW = [{ preset: "apps" }, { preset: "packages" }, { host: "*", policy: "ASK" }];

const ASSUMED_EGRESS = {
  name: "<assumed>",
  text: `{apiVersion: ${API_VERSION}, kind: EgressPolicy, metadata: {name: default}, spec: {allow: ${JSON.stringify(DEFAULT_ALLOW)}}}`,
};

/** The same in every process, so that approvals and grants outlast a restart. */
export function stableUid(...parts: (string | undefined)[]): string {
  const hex = sha256(JSON.stringify(parts));
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

/** The namespaces that hold an app, an MCP server or a policy. */
function namespacesInUse({ apps, servers, policies }: Manifests): string[] {
  return [...new Set([...apps, ...servers, ...policies].flatMap(({ metadata }) => metadata.namespace ?? []))].sort();
}

/** The namespaces that a sandbox with none of its own could be in. */
export function homeNamespaces(manifests: Manifests): string[] {
  const inUse = namespacesInUse(manifests);
  const declared = manifests.namespaces.map(({ name }) => name).filter((name) => name !== SYSTEM_NAMESPACE);
  return [inUse, declared].find((names) => names.length > 0) ?? ["default"];
}

export const severalNamespaces = (names: string[]): string =>
  `the manifests hold several namespaces (${names.join(", ")}); choose one with --namespace`;

export function soleNamespace(manifests: Manifests): string {
  const names = homeNamespaces(manifests);
  if (names.length > 1) throw new Error(severalNamespaces(names));
  return names[0] ?? "default";
}

function tenantOf(name: string, declared: ObjectMeta[]): Tenant {
  const labels = declared.find((namespace) => namespace.name === name)?.labels;
  return {
    name,
    uid: stableUid("namespace", name),
    labels: { ...labels, [LABELS.enabled]: "true", "kubernetes.io/metadata.name": name },
  };
}

function secretsIn(namespace: string, { secrets }: Manifests): Secrets {
  return new Map(secrets.filter((secret) => secret.namespace === namespace).map((secret) => [secret.name, secret]));
}

function located(problem: Problem, { places }: Manifests): Diagnostic {
  const { kind, severity, reason, path, message, auditOnly } = problem;
  const resource = resourceName(kind, problem);
  const missing = reason === "SecretMissing";
  return {
    severity: severity === "notice" || missing ? "warning" : "error",
    reason,
    ...(places.get(resource)?.(path) ?? { file: ASSUMED_EGRESS.name }),
    resource,
    field: fieldName(path) || undefined,
    message: missing ? `${message}, or give run or up --secret-from-env` : message,
    auditOnly,
  };
}

function locatedChannel(fault: ChannelFault, { places }: Manifests): Diagnostic {
  const resource = resourceName("Secret", fault);
  return {
    // A key that the file lacks may come from --secret-from-env.
    severity: fault.incomplete ? "warning" : "error",
    reason: "InvalidChannel",
    ...(places.get(resource)?.([]) ?? { file: "--secret-from-env" }),
    resource,
    message: `no notification is sent: ${fault.message}`,
  };
}

/** An exception closes what it was thrown for. Passed on, it would make a reload keep the configuration before. */
function compileOrClose<T>(
  resources: Parameters<typeof problemsOf>[0],
  compile: () => { config: T; problems: Problem[] },
  closed: T,
): { config: T; problems: Problem[] } {
  try {
    return compile();
  } catch (error) {
    const message = `its sandboxes are refused, because the compiler failed: ${(error as Error).message}`;
    return {
      config: closed,
      problems: problemsOf(resources, { severity: "invalid", reason: "CompileFailed", message }),
    };
  }
}

/** `namespaces` are compiled even if the files do not mention them. */
export function compileManifests(
  manifests: Manifests,
  options: { namespaces?: string[]; internalCidrs?: string[]; registries?: UrlPattern[] } = {},
): Compiled {
  const input = {
    policies: (manifests.egressPolicies.length > 0 ? manifests : parseManifests([ASSUMED_EGRESS])).egressPolicies,
    sharedApps: manifests.sharedApps,
    floors: manifests.floors,
    secrets: secretsIn(SYSTEM_NAMESPACE, manifests),
    internalCidrs: options.internalCidrs ?? [],
    registries: options.registries,
  };
  const closed = closedCluster(input, NOT_COMPILED);
  const { config: cluster, problems } = compileOrClose(
    [...input.policies, ...input.sharedApps, ...input.floors],
    () => compileCluster(input),
    closed,
  );
  const names = new Set([
    ...namespacesInUse(manifests),
    ...manifests.namespaces.map(({ name }) => name),
    ...manifests.pods.map(({ metadata }) => metadata.namespace),
    ...(options.namespaces ?? []),
  ]);
  const compiled = [...names].sort().map((name) => {
    const here = ({ metadata }: { metadata: ObjectMeta }): boolean => metadata.namespace === name;
    const tenant = tenantOf(name, manifests.namespaces);
    const own = {
      apps: manifests.apps.filter(here),
      servers: manifests.servers.filter(here),
      policies: manifests.policies.filter(here),
    };
    return compileOrClose(
      Object.values(own).flat(),
      () => compileNamespace({ ...own, tenant, secrets: secretsIn(name, manifests), cluster }),
      closedNamespace(tenant, NOT_COMPILED),
    );
  });
  // Only here are all the apps known that an EgressPolicy's conditions can mean.
  const targets = compiled.flatMap(({ config }) => config.targets);
  for (const policy of input.policies)
    for (const [index, { when }] of (policy.spec.allow ?? []).entries()) {
      const own = patternsIn(when).filter((pattern) => !isProvided(pattern));
      if (own.length === 0) continue;
      checkPatterns(own, [...targets, ...providedApps()], ["spec", "allow", index, "when"], reporter(problems, policy));
    }
  const notify = readChannels(manifests.secrets, SYSTEM_NAMESPACE, (name) => tenantOf(name, manifests.namespaces));
  const all = [...problems, ...compiled.flatMap((namespace) => namespace.problems)];
  return {
    cluster,
    namespaces: compiled.map(({ config }) => config),
    channels: notify.channels,
    diagnostics: inFileOrder([
      ...manifests.errors,
      ...manifests.warnings,
      ...all.map((problem) => located(problem, manifests)),
      ...notify.faults.map((fault) => locatedChannel(fault, manifests)),
    ]),
  };
}

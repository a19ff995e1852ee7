// Compiles each enabled namespace, and what is cluster-wide, into a configuration Secret.
import { LABELS } from "../../crds/names.ts";
import {
  CLUSTER,
  configSecret,
  configSecretName,
  digestOf,
  scopeOf,
  watchConfigSecrets,
} from "../../lib/kube/config-secret.ts";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { SECRETS, type Secret, secretValues } from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import { compileCluster } from "../../lib/policy/compile-cluster.ts";
import { compileNamespace } from "../../lib/policy/compile-namespace.ts";
import type { ClusterConfig, NamespaceConfig } from "../../lib/policy/config.ts";
import type { Problem } from "../../lib/policy/problem.ts";
import type { Secrets } from "../../lib/policy/secret.ts";
import { watchClusterRanges } from "./cluster-ranges.ts";
import { type Resources, revisionOf } from "./resources.ts";
import { watchServices } from "./service-addresses.ts";

/** The result of one pass over a scope. */
export interface Outcome {
  /** The revisions of the resources that were compiled. */
  revisions: Set<string>;
  problems: Problem[];
  /** Absent for a namespace that is not enabled. */
  digest?: string;
  /** Why the Secret could not be written. */
  unpublished?: string;
}

export interface ConfigurationOptions {
  /** Tidegate's own. */
  namespace: string;
  namespaceSelector: string;
  internalCidrs: string[];
  ownHosts?: string[];
  tenants: Tenants;
  resources: Resources;
  report(scope: string, outcome: Outcome): void;
}

/** Passes begin once every cache has synced. */
export function startConfiguration(kube: Kube, options: ConfigurationOptions): void {
  const { namespace, namespaceSelector, internalCidrs, tenants, resources, report } = options;
  const credentials = new Informer<Secret>(kube, SECRETS, { labelSelector: `${LABELS.credential}=true` });
  const published = watchConfigSecrets(kube, namespace);
  const ranges = watchClusterRanges(kube, () => changed(CLUSTER));
  const services = watchServices(kube, namespace, changed);
  const caches = [credentials, published, ranges, services, tenants, resources];
  const synced = Promise.all(caches.map((cache) => cache.synced));
  const queue = new WorkQueue(kube, "configuration", synced, reconcile);
  let cluster: ReturnType<typeof compileCluster> | undefined;
  let clusterDigest: string | undefined;

  function changed(scope: string): void {
    if (scope === CLUSTER) cluster = undefined;
    queue.add(scope);
  }

  function secretsIn(name: string): Secrets {
    const entries = credentials.in(name).map((secret) => {
      return [secret.metadata.name, { labels: secret.metadata.labels ?? {}, data: secretValues(secret) }] as const;
    });
    return new Map(entries);
  }

  function compile(scope: string): { config?: ClusterConfig | NamespaceConfig; problems: Problem[] } {
    cluster ??= compileCluster({
      policies: resources.egressPolicies.all(),
      secrets: secretsIn(namespace),
      internalCidrs,
      ownHosts: options.ownHosts,
      clusterCidrs: ranges.all(),
    });
    if (scope === CLUSTER) return cluster;
    const tenant = tenants.get(scope);
    if (!tenant) return { problems: notEnabled(scope) };
    return compileNamespace({
      tenant,
      apps: resources.apps.in(scope),
      servers: resources.servers.in(scope),
      policies: resources.policies.in(scope),
      secrets: secretsIn(scope),
      cluster: cluster.config,
      serviceAddresses: services.lookupFor(scope),
    });
  }

  function notEnabled(scope: string): Problem[] {
    const labels = namespaceSelector.replaceAll(",", " ");
    const message = `the namespace is not enabled; run kubectl label namespace ${scope} ${labels}`;
    return resources.in(scope).map(({ kind, metadata: { name } }) => {
      return { kind, name, severity: "waiting", reason: "NamespaceNotEnabled", path: [], message };
    });
  }

  async function publish(scope: string, wanted: Secret | undefined): Promise<void> {
    const existing = published.get(configSecretName(scope));
    if ((wanted && digestOf(wanted)) === (existing && digestOf(existing))) return;
    if (wanted) await kube.client.apply(SECRETS, wanted);
    else await kube.client.delete(SECRETS, { namespace, name: configSecretName(scope) });
    kube.log.info({ event: wanted ? "configuration_published" : "configuration_withdrawn", scope });
  }

  async function reconcile(scope: string): Promise<void> {
    const revisions = new Set(resources.in(scope).map(revisionOf));
    const { config, problems } = compile(scope);
    const secret = config && configSecret(namespace, scope, config);
    const outcome: Outcome = { revisions, problems, digest: secret && digestOf(secret) };
    if (scope === CLUSTER && outcome.digest !== clusterDigest) {
      clusterDigest = outcome.digest;
      // What a target can reach, and so its status, depends on the EgressPolicies.
      for (const { name } of tenants.all()) queue.add(name);
    }
    try {
      await publish(scope, secret);
    } catch (error) {
      outcome.unpublished = `The operator cannot write the configuration. ${reasonOf(error)}`;
      throw error;
    } finally {
      report(scope, outcome);
    }
  }

  tenants.onChange(changed);
  resources.onChange((scope, specChanged) => specChanged && changed(scope));
  credentials.onChange(({ metadata }) => {
    if (metadata.namespace === namespace) changed(CLUSTER);
    if (metadata.namespace) changed(metadata.namespace);
  });
  published.onChange((secret) => queue.add(scopeOf(secret) ?? CLUSTER));
  changed(CLUSTER);
}

// Compiles each enabled namespace, and what is cluster-wide, into a configuration Secret.
import { isDeepStrictEqual } from "node:util";
import type { EgressPolicy } from "../../crds/egress-policy.ts";
import { KubeError, TooLarge } from "../../lib/kube/client.ts";
import { CLUSTER, configSecret, digestOf } from "../../lib/kube/config-secret.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { collectionOf } from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import { compileCluster } from "../../lib/policy/compile/cluster.ts";
import { type ClusterConfig, CONFIG_VERSION, type NamespaceConfig } from "../../lib/policy/model/config.ts";
import type { Finding, Problem } from "../../lib/policy/model/problem.ts";
import type { Compiler } from "../compiler/compiler.ts";
import { watchClusterRanges } from "./cluster-ranges.ts";
import { Publisher } from "./publisher.ts";
import {
  type AnyResource,
  type Compiled,
  compiledOf,
  readCredentials,
  readSome,
  readSteadyContents,
  revisionOf,
  watchResources,
} from "./resources.ts";
import { watchServices } from "./service-addresses.ts";

/** A pass that waits for the compiler's slow lane holds one of the queue's workers, so most must be left to others. */
const SLOW_PASSES = 3;

/** The result of one pass over a scope. */
export interface Outcome {
  resources: Compiled[];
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
  compiler: Compiler;
  report(scope: string, outcome: Outcome): void;
}

interface Pass {
  resources: AnyResource[];
  problems: Problem[];
  config?: ClusterConfig | NamespaceConfig;
}

/** Passes begin once every watch runs. Returns the function that asks for one. */
export function startConfiguration(kube: Kube, options: ConfigurationOptions): (scope: string) => void {
  const { client } = kube;
  const { namespace, namespaceSelector, internalCidrs, ownHosts, tenants, report } = options;
  const add = (scope: string): void => queue.add(scope);
  const addTenants = (): void => tenants.all().forEach(({ name }) => void add(name));
  /** The revisions of each scope's last pass. A change to a status or a label leaves them as they are. */
  const revisions = new Map<string, Set<string>>();
  const slowPasses = new Set<string>();
  let cluster: ClusterConfig | undefined;

  const publisher = new Publisher(kube, namespace, add);
  const ranges = watchClusterRanges(kube, () => add(CLUSTER));
  const services = watchServices(kube, namespace, add);
  const watching = watchResources(kube, {
    changed(scope, revision) {
      if (revision && revisions.get(scope)?.has(revision)) return;
      if (scope === namespace) add(CLUSTER);
      add(scope);
    },
    relisted() {
      add(CLUSTER);
      addTenants();
    },
  });
  const synced = Promise.all([watching, ...[publisher, ranges, services, tenants].map(({ synced }) => synced)]);
  const queue = new WorkQueue(kube, "configuration", synced, reconcile);

  async function passOverCluster(): Promise<Pass> {
    const [policies, secrets] = await Promise.all([
      client.list<EgressPolicy>(collectionOf("EgressPolicy")),
      readCredentials(client, namespace),
    ]);
    const compiled = compileCluster({ policies, secrets, internalCidrs, ownHosts, clusterCidrs: ranges.all() });
    // Nodes come and go all day, and no namespace is compiled from their ranges.
    if (!isDeepStrictEqual({ ...compiled.config, clusterCidrs: [] }, { ...cluster, clusterCidrs: [] })) addTenants();
    cluster = compiled.config;
    return { ...compiled, resources: policies };
  }

  async function passedOver(scope: string, finding: Omit<Finding, "path">): Promise<Pass> {
    const resources = await readSome(client, scope);
    const problems = resources.map(({ kind, metadata: { name } }) => ({ kind, name, path: [], ...finding }));
    return { resources, problems };
  }

  async function passOver(scope: string): Promise<Pass | undefined> {
    if (scope === CLUSTER) return passOverCluster();
    const tenant = tenants.get(scope);
    if (!tenant) {
      const message = `the namespace is not enabled; run kubectl label namespace ${scope} ${namespaceSelector.replaceAll(",", " ")}`;
      return passedOver(scope, { severity: "waiting", reason: "NamespaceNotEnabled", message });
    }
    // The cluster's first pass asks for every tenant's.
    if (!cluster) return undefined;
    const onSlow = (): void => {
      if (slowPasses.add(scope).size > SLOW_PASSES)
        throw new Error("It is slow to compile, and others like it come first.");
    };
    try {
      const contents = await readSteadyContents(client, scope);
      const input = { ...contents, tenant, cluster, serviceAddresses: services.lookupFor(scope) };
      const resources = [...contents.apps, ...contents.servers, ...contents.policies];
      return { ...(await options.compiler.compile(input, onSlow)), resources };
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
      const message = `the namespace is closed, because ${error.message}; move some to another namespace`;
      const config = { version: CONFIG_VERSION, ...tenant, targets: [], closed: "its configuration is too large" };
      return {
        ...(await passedOver(scope, { severity: "invalid", reason: "ConfigurationTooLarge", message })),
        config,
      };
    } finally {
      slowPasses.delete(scope);
    }
  }

  async function reconcile(scope: string): Promise<void> {
    const publish = publisher.begin(scope);
    const pass = await passOver(scope);
    if (!pass) return;
    const { resources, problems, config } = pass;
    if (config) revisions.set(scope, new Set(resources.map(revisionOf)));
    else revisions.delete(scope);
    const secret = config && configSecret(namespace, scope, config);
    const outcome = { resources: compiledOf(resources, problems), problems, digest: secret && digestOf(secret) };
    try {
      await publish(secret);
    } catch (error) {
      // These only mean that the Secret's watch is behind, and the retry will find it caught up.
      if (!(error instanceof KubeError && [404, 409].includes(error.status)))
        report(scope, { ...outcome, unpublished: `The operator cannot write the configuration. ${reasonOf(error)}` });
      throw error;
    }
    report(scope, outcome);
  }

  tenants.onChange(add);
  return add;
}

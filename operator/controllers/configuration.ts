// Compiles each enabled namespace, and what is cluster-wide, into a configuration Secret.
import { isDeepStrictEqual } from "node:util";
import { KubeError, TooLarge } from "../../lib/kube/client.ts";
import { CLUSTER, configSecret, digestOf } from "../../lib/kube/config-secret.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import { closedCluster, closedNamespace, NOT_COMPILED, TOO_LARGE } from "../../lib/policy/compile/closed.ts";
import { compileCluster } from "../../lib/policy/compile/cluster.ts";
import type { ClusterConfig, NamespaceConfig, UrlPattern } from "../../lib/policy/model/config.ts";
import { type Finding, type Problem, problemsOf } from "../../lib/policy/model/problem.ts";
import type { Compiler } from "../compiler/compiler.ts";
import { watchClusterRanges } from "./cluster-ranges.ts";
import { Publisher } from "./publisher.ts";
import {
  type AnyResource,
  type Compiled,
  compiledOf,
  readClusterContents,
  readCredentials,
  readSome,
  readSteadyContents,
  revisionOf,
  watchResources,
} from "./resources.ts";
import { watchServices } from "./service-addresses.ts";

/** A pass that waits for the compiler's slow lane holds one of the queue's workers, so most must be left to others. */
const SLOW_PASSES = 3;
/** A compile that has failed is tried again after ten times as long as it took, within these bounds. */
const RETRY = { factor: 10, leastMs: 5000, mostMs: 5 * 60_000 };

class Postponed extends Error {}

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
  registries?: UrlPattern[];
  ownHosts?: string[];
  tenants: Tenants;
  compiler: Compiler;
  report(scope: string, outcome: Outcome): void;
  compiled(namespace: NamespaceConfig, cluster: ClusterConfig): void;
}

type Config = ClusterConfig | NamespaceConfig;

interface Pass<T extends Config = Config> {
  resources: AnyResource[];
  problems: Problem[];
  config?: T;
}

interface Source<T extends Config> {
  resources: AnyResource[];
  compile(): Promise<{ config: T; problems: Problem[] }>;
}

/** An exception's own message could quote a Secret, so it goes only to the log. */
function closure(scope: string, error: unknown): Omit<Finding, "path"> {
  const [what, cure] =
    scope === CLUSTER
      ? ["every sandbox is refused", "delete some"]
      : ["the namespace is closed", "move some to another namespace"];
  if (error instanceof TooLarge)
    return {
      severity: "invalid",
      reason: "ConfigurationTooLarge",
      message: `${what}, because ${error.message}; ${cure}`,
    };
  const message = `${what}, because the compiler failed; the operator keeps trying, and logs compile_failed`;
  return { severity: "waiting", reason: "CompileFailed", message };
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
  const retries = new Map<string, NodeJS.Timeout>();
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

  /** A scope that is too large to read, or that does not compile, is closed. Any other failure to read closes nothing. */
  async function compileOrClose<T extends Config>(
    scope: string,
    read: () => Promise<Source<T>>,
    close: (why: string) => T,
  ): Promise<Required<Pass<T>>> {
    let source: Source<T> | undefined;
    let started = 0;
    try {
      source = await read();
      started = performance.now();
      return { ...(await source.compile()), resources: source.resources };
    } catch (error) {
      if (error instanceof Postponed || !(source || error instanceof TooLarge)) throw error;
      kube.log.error({ event: "compile_failed", scope, reason: reasonOf(error) });
      const waitMs = Math.max((performance.now() - started) * RETRY.factor, RETRY.leastMs);
      if (source) retries.set(scope, setTimeout(add, Math.min(waitMs, RETRY.mostMs), scope).unref());
      const resources = source?.resources ?? (await readSome(client, scope));
      const config = close(error instanceof TooLarge ? TOO_LARGE : NOT_COMPILED);
      return { config, resources, problems: problemsOf(resources, closure(scope, error)) };
    }
  }

  async function passOverCluster(): Promise<Pass> {
    const known = { internalCidrs, ownHosts, registries: options.registries, clusterCidrs: ranges.all() };
    async function read(): Promise<Source<ClusterConfig>> {
      const [contents, secrets] = await Promise.all([readClusterContents(client), readCredentials(client, namespace)]);
      const resources = Object.values(contents).flat();
      return { resources, compile: async () => compileCluster({ ...known, ...contents, secrets }) };
    }
    const pass = await compileOrClose(CLUSTER, read, (why) => closedCluster(known, why));
    // Nodes come and go all day, and no namespace is compiled from their ranges.
    if (!isDeepStrictEqual({ ...pass.config, clusterCidrs: [] }, { ...cluster, clusterCidrs: [] })) addTenants();
    cluster = pass.config;
    return pass;
  }

  async function passOver(scope: string): Promise<Pass | undefined> {
    if (scope === CLUSTER) return passOverCluster();
    const tenant = tenants.get(scope);
    if (!tenant) {
      const message = `the namespace is not enabled; run kubectl label namespace ${scope} ${namespaceSelector.replaceAll(",", " ")}`;
      const resources = await readSome(client, scope);
      return {
        resources,
        problems: problemsOf(resources, { severity: "waiting", reason: "NamespaceNotEnabled", message }),
      };
    }
    // The cluster's first pass asks for every tenant's.
    if (!cluster) return undefined;
    const known = { tenant, cluster };
    const onSlow = (): void => {
      if (slowPasses.add(scope).size > SLOW_PASSES)
        throw new Postponed("It is slow to compile, and others like it come first.");
    };
    async function read(): Promise<Source<NamespaceConfig>> {
      const contents = await readSteadyContents(client, scope);
      const input = { ...contents, ...known, serviceAddresses: services.lookupFor(scope) };
      const resources = [...contents.apps, ...contents.servers, ...contents.policies];
      const compile: Source<NamespaceConfig>["compile"] = async () => {
        const { config, problems, cpuMs } = await options.compiler.compile(input, onSlow);
        queue.charge(scope, cpuMs);
        return { config, problems };
      };
      return { resources, compile };
    }
    const compiling = compileOrClose(scope, read, (why) => closedNamespace(tenant, why));
    const pass = await compiling.finally(() => slowPasses.delete(scope));
    options.compiled(pass.config, known.cluster);
    return pass;
  }

  async function reconcile(scope: string): Promise<void> {
    clearTimeout(retries.get(scope));
    retries.delete(scope);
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

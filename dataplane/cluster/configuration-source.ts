import { stopwatch } from "../../lib/async/stopwatch.ts";
import {
  CLUSTER,
  configIn,
  configSecretName,
  digestOf,
  scopeOf,
  watchConfigSecrets,
} from "../../lib/kube/config-secret.ts";
import type { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import type { Secret } from "../../lib/kube/objects.ts";
import { pause } from "../../lib/kube/retry.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { type ClusterConfig, CONFIG_VERSION, type NamespaceConfig } from "../../lib/policy/model/config.ts";
import type { Configuration } from "../configuration.ts";

const UNREADABLE = "this replica cannot read its configuration";
/**
 * Opening a configuration holds up every tenant's requests, so a costly one is not opened again for a while.
 * @limit configuration :: The time for which a namespace's change holds up a replica's other requests :: {COSTLY_MS}
 * :: Its next change waits {REST_PER_MS count} times as long, and {MAX_REST_MS} at most, as `RollingOut`. Closing,
 * disabling and deleting never wait
 */
const COSTLY_MS = 10;
const REST_PER_MS = 20;
const MAX_REST_MS = 15_000;

/** Keeps a Configuration in step with the operator's Secrets. */
export class ConfigurationSource {
  readonly synced: Promise<void>;
  readonly #kube: Kube;
  readonly #tenants: Tenants;
  readonly #configuration: Configuration;
  readonly #secrets: Informer<Secret>;
  readonly #listeners: (() => void)[] = [];
  readonly #serving = new Map<string, string>();
  readonly #resting = new Set<string>();

  constructor(kube: Kube, namespace: string, tenants: Tenants, configuration: Configuration) {
    this.#kube = kube;
    this.#tenants = tenants;
    this.#configuration = configuration;
    this.#secrets = watchConfigSecrets(kube, namespace);
    this.#secrets.onChange((secret) => this.#load(scopeOf(secret)));
    tenants.onChange((name) => this.#load(name));
    this.synced = this.#sync();
  }

  /** The digest that is served, by scope. */
  serving(): Record<string, string> {
    return Object.fromEntries(this.#serving);
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Without the cluster's configuration a replica could serve nobody, so it must not take another's place. */
  async #sync(): Promise<void> {
    await Promise.all([this.#secrets.synced, this.#tenants.synced]);
    while (!this.#serving.has(CLUSTER) && !this.#kube.signal.aborted) await pause(100, this.#kube.signal);
  }

  #load(scope: string | undefined): void {
    if (!scope) return;
    const secret = this.#secrets.get(configSecretName(scope));
    if (scope !== CLUSTER) this.#serveNamespace(scope, secret);
    // The cluster's Secret is never withdrawn: if it is deleted, the operator writes it again.
    else if (secret) this.#serveCluster(secret);
    for (const listener of this.#listeners) listener();
  }

  #serveCluster(secret: Secret): void {
    const config = configIn<ClusterConfig>(secret);
    const last = this.#configuration.cluster;
    const served = config ?? (last && { ...last, egressPolicies: [] });
    if (served) this.#configuration.setCluster(served);
    if (config) this.#serving.set(CLUSTER, digestOf(secret));
    else this.#refused(CLUSTER);
  }

  #serveNamespace(name: string, secret: Secret | undefined): void {
    const tenant = this.#tenants.get(name);
    const config = configIn<NamespaceConfig>(secret);
    // A namespace that has taken over a name must not get its predecessor's credentials.
    if (!tenant || !secret || (config && config.uid !== tenant.uid)) {
      this.#serving.delete(name);
      this.#configuration.deleteNamespace(name);
    } else if (this.#serving.get(name) !== digestOf(secret)) {
      if (this.#resting.has(name) && config && !config.closed) return;
      const spentMs = stopwatch();
      try {
        if (config?.name !== name) throw new Error();
        this.#configuration.setNamespace(config);
        this.#serving.set(name, digestOf(secret));
      } catch {
        this.#configuration.setNamespace({ ...tenant, version: CONFIG_VERSION, targets: [], closed: UNREADABLE });
        this.#refused(name);
      }
      void this.#rest(name, spentMs());
    }
  }

  /** Ends with the namespace's latest configuration. */
  async #rest(name: string, spentMs: number): Promise<void> {
    if (spentMs < COSTLY_MS || this.#resting.has(name)) return;
    const { signal } = this.#kube;
    const seen = this.#secrets.get(configSecretName(name));
    this.#resting.add(name);
    await pause(Math.min(spentMs * REST_PER_MS, MAX_REST_MS), signal);
    this.#resting.delete(name);
    // One that was refused is not tried again for its own sake.
    const isRefused = this.#configuration.policySet(name)?.config.closed === UNREADABLE;
    if (!signal.aborted && !(isRefused && this.#secrets.get(configSecretName(name)) === seen)) this.#load(name);
  }

  /** The last readable configuration is not kept, since the change that this replica cannot read may forbid something. */
  #refused(scope: string): void {
    this.#serving.delete(scope);
    const reason = `This replica has version ${CONFIG_VERSION} and cannot read it, so it refuses the requests that depend on it.`;
    this.#kube.log.error({ event: "configuration_ignored", scope, reason });
  }
}

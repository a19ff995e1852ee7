import { CLUSTER, configIn, digestOf, scopeOf, watchConfigSecrets } from "../../lib/kube/config-secret.ts";
import type { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import type { Secret } from "../../lib/kube/objects.ts";
import { pause } from "../../lib/kube/retry.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { type ClusterConfig, CONFIG_VERSION, type NamespaceConfig } from "../../lib/policy/config.ts";
import type { Configuration } from "../configuration.ts";

/** Keeps a Configuration in step with the operator's Secrets. */
export class ConfigurationSource {
  readonly synced: Promise<void>;
  readonly #kube: Kube;
  readonly #tenants: Tenants;
  readonly #configuration: Configuration;
  readonly #secrets: Informer<Secret>;
  readonly #listeners: (() => void)[] = [];
  /** The last readable configuration of each namespace, whether or not it may be served. */
  readonly #loaded = new Map<string, { config: NamespaceConfig; digest: string }>();
  readonly #serving = new Map<string, string>();

  constructor(kube: Kube, namespace: string, tenants: Tenants, configuration: Configuration) {
    this.#kube = kube;
    this.#tenants = tenants;
    this.#configuration = configuration;
    this.#secrets = watchConfigSecrets(kube, namespace);
    this.#secrets.onChange((secret) => this.#load(secret));
    tenants.onChange((name) => this.#serve(name));
    this.synced = this.#sync();
  }

  /** The digest that is served, by scope. */
  serving(): Record<string, string> {
    return Object.fromEntries(this.#serving);
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** After an upgrade, a new replica must not take traffic while the Secrets are still the old operator's. */
  async #sync(): Promise<void> {
    await Promise.all([this.#secrets.synced, this.#tenants.synced]);
    while (!this.#complete() && !this.#kube.signal.aborted) await pause(100, this.#kube.signal);
  }

  #complete(): boolean {
    const scopes = this.#secrets.all().flatMap((secret) => scopeOf(secret) ?? []);
    return this.#serving.has(CLUSTER) && scopes.every((scope) => scope === CLUSTER || this.#loaded.has(scope));
  }

  #load(secret: Secret): void {
    const scope = scopeOf(secret);
    if (!scope) return;
    const config = configIn(secret);
    if (!this.#secrets.get(secret.metadata.name)) {
      // The cluster's Secret is never withdrawn: if it is deleted, the operator writes it again.
      this.#loaded.delete(scope);
    } else if (config?.version !== CONFIG_VERSION) {
      const reason = `This replica reads version ${CONFIG_VERSION}, and keeps the last configuration that it could read.`;
      this.#kube.log.warn({ event: "configuration_ignored", scope, version: config?.version, reason });
    } else if (scope === CLUSTER) {
      this.#configuration.setCluster(config as ClusterConfig);
      this.#serving.set(CLUSTER, digestOf(secret));
    } else {
      this.#loaded.set(scope, { config: config as NamespaceConfig, digest: digestOf(secret) });
    }
    if (scope === CLUSTER) this.#changed();
    else this.#serve(scope);
  }

  #serve(name: string): void {
    const loaded = this.#loaded.get(name);
    // A namespace that has taken over a name must not get its predecessor's credentials.
    if (loaded && loaded.config.uid === this.#tenants.get(name)?.uid) {
      if (this.#serving.get(name) !== loaded.digest) this.#configuration.setNamespace(loaded.config);
      this.#serving.set(name, loaded.digest);
    } else if (this.#serving.delete(name)) {
      this.#configuration.deleteNamespace(name);
    }
    this.#changed();
  }

  #changed(): void {
    for (const listener of this.#listeners) listener();
  }
}

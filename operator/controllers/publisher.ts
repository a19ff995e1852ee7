import { configSecretName, digestOf, scopeOf, watchConfigSecrets } from "../../lib/kube/config-secret.ts";
import type { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { SECRETS, type Secret } from "../../lib/kube/objects.ts";

/** Writes the configuration Secrets. */
export class Publisher {
  readonly synced: Promise<void>;
  readonly #kube: Kube;
  readonly #secrets: Informer<Secret>;
  readonly #wanted = new Map<string, string>();
  /** Our own last write, until the watch has news of that Secret. Undefined while the write is under way. */
  readonly #written = new Map<string, Secret | undefined>();

  /** `drifted` is called for a Secret that is not as it was last published. */
  constructor(kube: Kube, namespace: string, drifted: (scope: string) => void) {
    this.#kube = kube;
    this.#secrets = watchConfigSecrets(kube, namespace);
    this.synced = this.#secrets.synced;
    this.#secrets.onChange((secret) => {
      const scope = scopeOf(secret);
      if (!scope) return;
      this.#written.delete(scope);
      const now = this.#secrets.get(secret.metadata.name);
      if ((now && digestOf(now)) !== this.#wanted.get(scope)) drifted(scope);
    });
  }

  /**
   * Call this before reading what is to be compiled. The function that it returns fails with 409 if the Secret has been
   * written since, so a leader that was frozen meanwhile cannot put an old policy over its successor's.
   */
  begin(scope: string): (wanted: Secret | undefined) => Promise<void> {
    const { client, log } = this.#kube;
    const existing = this.#written.get(scope) ?? this.#secrets.get(configSecretName(scope));
    return async (wanted) => {
      if (wanted) this.#wanted.set(scope, digestOf(wanted));
      else this.#wanted.delete(scope);
      if (this.#wanted.get(scope) === (existing && digestOf(existing))) return;
      this.#written.set(scope, undefined);
      if (wanted) {
        const metadata = { ...existing?.metadata, ...wanted.metadata };
        const written = await (existing ? client.replace(SECRETS, { ...wanted, metadata }) : this.#create(wanted));
        if (this.#written.has(scope)) this.#written.set(scope, written);
      } else if (existing) await client.delete(SECRETS, existing.metadata);
      log.info({ event: wanted ? "configuration_published" : "configuration_withdrawn", scope });
    };
  }

  async #create(wanted: Secret): Promise<Secret> {
    const { client } = this.#kube;
    try {
      return await client.create<Secret>(SECRETS, { ...wanted });
    } catch (error) {
      // One that has lost its label is in no watch, and would be in the way for ever.
      const found = await client.get<Secret>(SECRETS, wanted.metadata);
      const lacksLabel = Object.entries(wanted.metadata.labels ?? {}).some(
        ([key, value]) => found?.metadata.labels?.[key] !== value,
      );
      if (!found || !lacksLabel) throw error;
      return client.replace(SECRETS, { ...wanted, metadata: { ...found.metadata, ...wanted.metadata } });
    }
  }
}

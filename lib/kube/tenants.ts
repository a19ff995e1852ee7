import type { Tenant } from "../policy/model/config.ts";
import { Informer } from "./informer.ts";
import type { Kube } from "./kube.ts";
import { type KubeObject, NAMESPACES } from "./objects.ts";

/** The enabled namespaces. */
export class Tenants {
  readonly synced: Promise<void>;
  readonly #namespaces: Informer<KubeObject>;

  constructor(kube: Kube, labelSelector: string) {
    this.#namespaces = new Informer(kube, NAMESPACES, { labelSelector });
    this.synced = this.#namespaces.synced;
  }

  onChange(listener: (name: string) => void): void {
    this.#namespaces.onChange(({ metadata }) => listener(metadata.name));
  }

  get(name: string): Tenant | undefined {
    const metadata = this.#namespaces.get(name)?.metadata;
    // A namespace that is being deleted loses its resources in no order, perhaps a policy before its app.
    if (!metadata?.uid || metadata.deletionTimestamp) return undefined;
    return { name, uid: metadata.uid, labels: metadata.labels ?? {} };
  }

  all(): Tenant[] {
    return this.#namespaces.all().flatMap(({ metadata }) => this.get(metadata.name) ?? []);
  }
}

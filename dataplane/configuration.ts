import { EventEmitter } from "node:events";
import { openPolicySet, type PolicySet } from "../lib/policy/match/policy-set.ts";
import type { ClusterConfig, NamespaceConfig } from "../lib/policy/model/config.ts";

/** What the data plane serves now. It emits `change` with a namespace's name, or with nothing for all of them. */
export class Configuration extends EventEmitter<{ change: [namespace?: string] }> {
  readonly #policySets = new Map<string, PolicySet>();
  #cluster?: ClusterConfig;

  get cluster(): ClusterConfig | undefined {
    return this.#cluster;
  }

  policySet(namespace: string): PolicySet | undefined {
    return this.#policySets.get(namespace);
  }

  namespaces(): string[] {
    return [...this.#policySets.keys()];
  }

  /** One change, so that nothing open is ended by a state between the old and the new. */
  replace(cluster: ClusterConfig, namespaces: NamespaceConfig[]): void {
    this.#policySets.clear();
    for (const config of namespaces) this.#policySets.set(config.name, openPolicySet(config));
    this.setCluster(cluster);
  }

  setCluster(config: ClusterConfig): void {
    this.#cluster = config;
    this.emit("change");
  }

  setNamespace(config: NamespaceConfig): void {
    this.#policySets.set(config.name, openPolicySet(config));
    this.emit("change", config.name);
  }

  deleteNamespace(name: string): void {
    if (this.#policySets.delete(name)) this.emit("change", name);
  }
}

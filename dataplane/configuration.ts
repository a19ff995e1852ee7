import { EventEmitter } from "node:events";
import { openRulebook, type Rulebook } from "../lib/policy/match/policy-set.ts";
import type { ClusterConfig, NamespaceConfig } from "../lib/policy/model/config.ts";

/** What the data plane serves now. It emits `change` with a namespace's name, or with nothing for all of them. */
export class Configuration extends EventEmitter<{ change: [namespace?: string] }> {
  readonly #rulebooks = new Map<string, Rulebook>();
  #cluster?: ClusterConfig;

  get cluster(): ClusterConfig | undefined {
    return this.#cluster;
  }

  rulebook(namespace: string): Rulebook | undefined {
    return this.#rulebooks.get(namespace);
  }

  namespaces(): string[] {
    return [...this.#rulebooks.keys()];
  }

  setCluster(config: ClusterConfig): void {
    this.#cluster = config;
    this.emit("change");
  }

  setNamespace(config: NamespaceConfig): void {
    this.#rulebooks.set(config.name, openRulebook(config));
    this.emit("change", config.name);
  }

  deleteNamespace(name: string): void {
    if (this.#rulebooks.delete(name)) this.emit("change", name);
  }
}

import type { EgressPolicy } from "../../crds/egress-policy.ts";
import type { ExternalApp } from "../../crds/external-app.ts";
import type { GatedActionPolicy } from "../../crds/gated-action-policy.ts";
import type { MCPServer } from "../../crds/mcp-server.ts";
import { CLUSTER } from "../../lib/kube/config-secret.ts";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { collectionOf } from "../../lib/kube/objects.ts";

export type AnyResource = ExternalApp | MCPServer | GatedActionPolicy | EgressPolicy;

/** Tidegate's own resources in the whole cluster. */
export class Resources {
  readonly apps: Informer<ExternalApp>;
  readonly servers: Informer<MCPServer>;
  readonly policies: Informer<GatedActionPolicy>;
  readonly egressPolicies: Informer<EgressPolicy>;
  readonly synced: Promise<unknown>;
  readonly #informers: Pick<Informer<AnyResource>, "in" | "onChange" | "synced">[];

  constructor(kube: Kube) {
    this.apps = new Informer(kube, collectionOf("ExternalApp"));
    this.servers = new Informer(kube, collectionOf("MCPServer"));
    this.policies = new Informer(kube, collectionOf("GatedActionPolicy"));
    this.egressPolicies = new Informer(kube, collectionOf("EgressPolicy"));
    this.#informers = [this.apps, this.servers, this.policies, this.egressPolicies];
    this.synced = Promise.all(this.#informers.map(({ synced }) => synced));
  }

  in(scope: string): AnyResource[] {
    return this.#informers.flatMap((informer) => informer.in(scope === CLUSTER ? "" : scope));
  }

  /** `specChanged` is false when only the status or the metadata has changed. */
  onChange(listener: (scope: string, specChanged: boolean) => void): void {
    for (const informer of this.#informers)
      informer.onChange((resource, previous) => {
        const { namespace = CLUSTER } = resource.metadata;
        listener(namespace, !previous || revisionOf(resource) !== revisionOf(previous));
      });
  }
}

/** Names one spec of one resource. */
export function revisionOf({ metadata }: AnyResource): string {
  return `${metadata.uid}/${metadata.generation}`;
}

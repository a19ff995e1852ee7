import { isIP } from "node:net";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { identityOf, type KubeObject, SERVICES } from "../../lib/kube/objects.ts";

/**
 * @limit operator :: The addresses of a namespace's Services :: {NAMESPACE_BYTES} :: Further ones are ignored, and the
 * log says `object_ignored`
 */
const NAMESPACE_BYTES = 4 * 1024 * 1024;

interface Service extends KubeObject {
  spec?: { clusterIPs?: string[]; selector?: Record<string, string> };
}

export interface ServiceAddresses {
  synced: Promise<void>;
  /** A lookup for one pass over a scope. A change to a Service that it was asked for is reported for that scope. */
  lookupFor(scope: string): (service: { namespace: string; name: string }) => string[];
}

/** The addresses at which a private MCP server may be. Tidegate's own Services have none. */
export function watchServices(kube: Kube, ownNamespace: string, onChange: (scope: string) => void): ServiceAddresses {
  const trim = ({ metadata, spec }: Service): Service => ({
    metadata: identityOf(metadata),
    // Without a selector, its owner writes the endpoints, and they can lead anywhere.
    spec: { clusterIPs: Object.keys(spec?.selector ?? {}).length > 0 ? spec?.clusterIPs : [] },
  });
  const services = new Informer(kube, SERVICES, { trim, namespaceBytes: NAMESPACE_BYTES });
  const asked = new Map<string, Set<string>>();
  services.onChange(({ metadata: { namespace, name } }) => {
    for (const [scope, names] of asked) if (names.has(`${namespace}/${name}`)) onChange(scope);
  });

  return {
    synced: services.synced,
    lookupFor(scope) {
      asked.delete(scope);
      return ({ namespace, name }) => {
        asked.set(scope, (asked.get(scope) ?? new Set()).add(`${namespace}/${name}`));
        const { clusterIPs = [] } = services.get(name, namespace)?.spec ?? {};
        return namespace === ownNamespace ? [] : clusterIPs.filter((address) => isIP(address));
      };
    },
  };
}

import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { identityOf, PODS } from "../../lib/kube/objects.ts";
import { wasAdmitted } from "../../lib/kube/pod.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { type IdentityKeys, type Pod, sandboxOf } from "../../lib/sandbox/sandbox.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";

export interface SandboxSourceOptions {
  podSelector: string;
  keys: IdentityKeys;
  tenants: Tenants;
  sandboxes: SandboxIndex;
}

/**
 * Some 30,000 pods with the usual labels. A pod beyond it is no sandbox.
 * @limit operator :: The names and labels of a namespace's sandboxes :: {NAMESPACE_BYTES} :: Further ones are ignored,
 * and the log says `object_ignored`
 */
const NAMESPACE_BYTES = 16 * 1024 * 1024;

function trim({ metadata, spec, status }: Pod, { user, sandboxId }: IdentityKeys): Pod {
  const { phase, podIP, podIPs } = status ?? {};
  const { labels, creationTimestamp, deletionTimestamp, annotations: all = {} } = metadata;
  const annotations = Object.fromEntries(Object.entries(all).filter(([key]) => key === user || key === sandboxId));
  const initContainers = spec?.initContainers?.slice(0, 2).map(({ name }) => ({ name }));
  return {
    metadata: { ...identityOf(metadata), labels, annotations, creationTimestamp, deletionTimestamp },
    spec: { hostNetwork: spec?.hostNetwork, initContainers },
    status: { phase, podIP, podIPs },
  };
}

/** Keeps a SandboxIndex in step with the admitted pods of the enabled namespaces. Resolves once synced. */
export function watchSandboxes(kube: Kube, options: SandboxSourceOptions): Promise<void> {
  const { podSelector, keys, tenants, sandboxes } = options;
  const pods = new Informer<Pod>(kube, PODS, {
    labelSelector: podSelector,
    namespaceBytes: NAMESPACE_BYTES,
    trim: (pod) => trim(pod, keys),
  });
  /** The first value seen of each identity annotation, by pod UID. */
  const pinned = new Map<string, Map<string, string>>();

  // The chart's admission policy forbids such a change. If one gets past it, the pod still holds what its first user
  // left there, so it is nobody until the annotation is put back.
  function keepsIdentity({ metadata: { uid, namespace, name, annotations } }: Pod): boolean {
    const first = pinned.get(uid) ?? new Map<string, string>();
    pinned.set(uid, first);
    for (const key of [keys.user, keys.sandboxId]) {
      const value = annotations?.[key];
      if (value && !first.has(key)) first.set(key, value);
      if (!first.has(key) || first.get(key) === value) continue;
      kube.log.error({ event: "identity_changed", namespace, pod: name, annotation: key });
      return false;
    }
    return true;
  }

  function index(pod: Pod): void {
    const { uid, name, namespace } = pod.metadata;
    const exists = pods.get(name, namespace) === pod;
    if (!exists) pinned.delete(uid);
    const sandbox = exists && tenants.get(namespace) && wasAdmitted(pod) && keepsIdentity(pod) && sandboxOf(pod, keys);
    if (sandbox) sandboxes.put(sandbox);
    else sandboxes.remove(uid);
  }

  pods.onChange(index);
  tenants.onChange((name) => pods.in(name).forEach(index));
  return pods.synced;
}

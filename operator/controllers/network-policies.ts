import { isDeepStrictEqual } from "node:util";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { NETWORK_POLICIES, type NetworkPolicy, SANDBOX_POLICY, sandboxPolicy } from "../../lib/kube/network-policy.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";

/** Keeps the NetworkPolicy in every enabled namespace. It is never withdrawn, which would set running sandboxes free. */
export function startNetworkPolicies(kube: Kube, ownNamespace: string, tenants: Tenants): void {
  const policies = new Informer<NetworkPolicy>(kube, NETWORK_POLICIES, { name: SANDBOX_POLICY });
  const queue = new WorkQueue(kube, "network-policies", Promise.all([policies.synced, tenants.synced]), reconcile);

  async function reconcile(namespace: string): Promise<void> {
    const wanted = sandboxPolicy(namespace, ownNamespace);
    const existing = policies.get(SANDBOX_POLICY, namespace);
    if (!tenants.get(namespace) || isDeepStrictEqual(existing?.spec, wanted.spec)) return;
    // An apply would keep the fields that someone else has added.
    if (existing) await kube.client.replace(NETWORK_POLICIES, { ...existing, spec: wanted.spec });
    else await kube.client.apply(NETWORK_POLICIES, wanted);
  }

  policies.onChange(({ metadata }) => metadata.namespace && queue.add(metadata.namespace));
  tenants.onChange((name) => queue.add(name));
}

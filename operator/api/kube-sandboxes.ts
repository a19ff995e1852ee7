import { canonicalAddress } from "../../lib/destination/host.ts";
import type { EntryOwner } from "../../lib/inject/entry.ts";
import type { KubeClient } from "../../lib/kube/client.ts";
import { CLUSTER, configIn, configSecretName } from "../../lib/kube/config-secret.ts";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { identityOf, PODS, pathOf, SECRETS, type Secret } from "../../lib/kube/objects.ts";
import { isReady, watchReplicaPods } from "../../lib/kube/replica-pods.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import type { ClusterConfig } from "../../lib/policy/model/config.ts";
import { type IdentityKeys, type Pod, type Sandbox, sandboxOf } from "../../lib/sandbox/sandbox.ts";
import type { Sandboxes } from "./sandboxes.ts";

export interface KubeSandboxOptions {
  /** Tidegate's own. */
  namespace: string;
  podSelector: string;
  keys: IdentityKeys;
  tenants: Tenants;
  /** For the lists that callers cause. */
  client: KubeClient;
}

/** Some 30,000 pods of one namespace, with nothing but their names and users. */
const USERS_BYTES = 8 * 1024 * 1024;

/** Resolves once its watches have synced. */
export async function kubeSandboxes(kube: Kube, options: KubeSandboxOptions): Promise<Sandboxes> {
  const { namespace, podSelector, keys, tenants, client } = options;
  const name = configSecretName(CLUSTER);
  const secrets = new Informer<Secret>(kube, SECRETS, { namespace, name });
  const replicas = watchReplicaPods(kube, namespace);
  await Promise.all([secrets.synced, replicas.synced]);

  /** From the API server and not from a cache, since a platform claims a pod and writes its entries at once. */
  async function list(inNamespace?: string): Promise<Sandbox[]> {
    const found: Sandbox[] = [];
    const call = { path: pathOf(PODS, { namespace: inNamespace }), query: { labelSelector: podSelector } };
    for await (const { items } of client.pages<Pod>(call))
      found.push(...items.flatMap((pod) => sandboxOf(pod, keys) ?? []));
    return found;
  }

  const latest = new Map<string, { begun: boolean; found: Promise<Sandbox[]> }>();
  /** One list at a time for a namespace. Those who ask meanwhile share the next, since this one may predate their pod. */
  function nextList(inNamespace: string): Promise<Sandbox[]> {
    const last = latest.get(inNamespace);
    if (last && !last.begun) return last.found;
    const begin = (): Promise<Sandbox[]> => {
      next.begun = true;
      return list(inNamespace).finally(() => latest.get(inNamespace) === next && latest.delete(inNamespace));
    };
    const next = { begun: false, found: Promise.allSettled([last?.found]).then(begin) };
    latest.set(inNamespace, next);
    return next.found;
  }

  /** Only single sign-on asks who has a sandbox, so the watch begins with the first question. */
  let pods: Informer<Pod> | undefined;
  const onlyUser = ({ metadata }: Pod): Pod => ({
    metadata: { ...identityOf(metadata), annotations: { [keys.user]: metadata.annotations?.[keys.user] ?? "" } },
  });

  return {
    async worksFor(inNamespace, user): Promise<boolean> {
      pods ??= new Informer<Pod>(kube, PODS, {
        labelSelector: podSelector,
        trim: onlyUser,
        namespaceBytes: USERS_BYTES,
      });
      await pods.synced;
      return pods.in(inNamespace).some((pod) => sandboxOf(pod, keys)?.user === user);
    },
    within: nextList,
    find: async (inNamespace, id) => (await nextList(inNamespace)).filter((sandbox) => sandbox.id === id),
    owners: async () =>
      (await list()).flatMap(({ namespace: home, id, user }): EntryOwner[] => {
        const tenant = tenants.get(home);
        return tenant ? [{ namespaceUid: tenant.uid, sandbox: id, user }] : [];
      }),
    // A sandbox's firewall leaves it no other way out.
    sendsFrom: (address) =>
      replicas
        .all()
        .flatMap((pod) => sandboxOf(pod)?.addresses ?? [])
        .map(canonicalAddress)
        .includes(canonicalAddress(address)),
    cluster(): ClusterConfig {
      const config = configIn<ClusterConfig>(secrets.get(name));
      if (!config) throw new Error("The EgressPolicies have not been compiled yet.");
      return config;
    },
    readyReplicas: () => replicas.all().flatMap((pod) => (isReady(pod) ? [pod.metadata.name] : [])),
  };
}

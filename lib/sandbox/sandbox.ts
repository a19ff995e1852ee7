import type { ObjectMeta } from "../../crds/common.ts";
import { ANNOTATIONS } from "../../crds/names.ts";

export interface Sandbox {
  /** Never reused, unlike the id and the addresses. */
  uid: string;
  /** Whose history and budgets it has, if it comes back under another UID, as a container does when it restarts. */
  lastingUid?: string;
  /** In milliseconds. A database that is restored after this may have lost some of its history. */
  createdAt?: number;
  namespace: string;
  id: string;
  /** Its pod's or container's name, if its id is another. */
  name?: string;
  user?: string;
  labels: Record<string, string>;
  /** A sandbox with "any" owns every address that no other has, so it needs a password. */
  addresses: string[] | "any";
  /** What the sandbox must present in Proxy-Authorization. */
  password?: string;
  /** A terminating sandbox yields its address to a new one. */
  terminating: boolean;
}

/** What identity needs of a Pod. */
export interface Pod {
  metadata: ObjectMeta & { namespace: string; uid: string };
  spec?: { hostNetwork?: boolean; initContainers?: { name: string }[] };
  status?: { phase?: string; podIP?: string; podIPs?: { ip: string }[] };
}

export interface IdentityKeys {
  user: string;
  sandboxId: string;
}

/** The sandbox that a pod is. The caller has checked the pod's label; host-network and finished pods name nobody. */
export function sandboxOf({ metadata, spec, status }: Pod, keys: IdentityKeys = ANNOTATIONS): Sandbox | undefined {
  if (spec?.hostNetwork || status?.phase === "Succeeded" || status?.phase === "Failed") return undefined;
  const addresses = [status?.podIP, ...(status?.podIPs ?? []).map(({ ip }) => ip)].filter((ip) => ip !== undefined);
  const id = metadata.annotations?.[keys.sandboxId] || metadata.name;
  return {
    uid: metadata.uid,
    createdAt: Date.parse(metadata.creationTimestamp ?? "") || undefined,
    namespace: metadata.namespace,
    id,
    name: id === metadata.name ? undefined : metadata.name,
    user: metadata.annotations?.[keys.user] || undefined,
    labels: metadata.labels ?? {},
    addresses: [...new Set(addresses)],
    terminating: metadata.deletionTimestamp !== undefined,
  };
}

/** The Basic user name that carries a proxy password and no session tag. */
export const UNTAGGED = "tidegate";

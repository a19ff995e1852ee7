import { KubeClient } from "../../lib/kube/client.ts";
import { changeRoots } from "../../lib/kube/key-secrets.ts";
import { PODS, pathOf } from "../../lib/kube/objects.ts";
import { type Pod, sandboxOf } from "../../lib/sandbox/sandbox.ts";
import { CA_LABEL } from "../../lib/sandbox/wiring.ts";
import type { CaStore } from "./store.ts";

export function clusterCa(namespace: string): CaStore {
  const client = new KubeClient();
  return {
    read: () => changeRoots(client, namespace, async (roots) => roots),
    change: (make) => changeRoots(client, namespace, make),
    async sandboxes() {
      const { items } = await client.call<{ items: Pod[] }>({ path: pathOf(PODS), query: { labelSelector: CA_LABEL } });
      return items.flatMap((pod) => sandboxOf(pod)?.labels[CA_LABEL] ?? []);
    },
  };
}

import type { V1Pod } from "@kubernetes/client-node";
import type { Pod } from "../sandbox/sandbox.ts";
import { Informer } from "./informer.ts";
import type { Kube } from "./kube.ts";
import { PODS } from "./objects.ts";

/** The chart's labels on data-plane pods. */
export const DATA_PLANE = { "app.kubernetes.io/name": "tidegate", "app.kubernetes.io/component": "dataplane" };

export type ReplicaPod = Pick<Pod, "metadata"> & Pick<V1Pod, "status">;

export function watchReplicaPods(kube: Kube, namespace: string): Informer<ReplicaPod> {
  const labelSelector = Object.entries(DATA_PLANE).map((label) => label.join("="));
  return new Informer(kube, PODS, { namespace, labelSelector: labelSelector.join() });
}

export function isReady({ status }: ReplicaPod): boolean {
  return status?.conditions?.find(({ type }) => type === "Ready")?.status === "True";
}

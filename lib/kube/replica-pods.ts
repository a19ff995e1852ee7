import type { V1Pod } from "@kubernetes/client-node";
import type { Pod } from "../sandbox/sandbox.ts";
import { Informer } from "./informer.ts";
import type { Kube } from "./kube.ts";
import { PODS } from "./objects.ts";
import { hasEnded } from "./pod.ts";

/** The chart's labels on data-plane pods. */
export const DATA_PLANE = { "app.kubernetes.io/name": "tidegate", "app.kubernetes.io/component": "dataplane" };

export type ReplicaPod = Pick<Pod, "metadata"> & Pick<V1Pod, "spec" | "status">;

export function watchReplicaPods(kube: Kube, namespace: string): Informer<ReplicaPod> {
  const labelSelector = Object.entries(DATA_PLANE).map((label) => label.join("="));
  return new Informer(kube, PODS, { namespace, labelSelector: labelSelector.join() });
}

export function isReady({ status }: ReplicaPod): boolean {
  return status?.conditions?.find(({ type }) => type === "Ready")?.status === "True";
}

export const roleOf = ({ metadata }: ReplicaPod): string | undefined =>
  metadata.labels?.["app.kubernetes.io/component"];

export type RolePods = Pick<Informer<ReplicaPod>, "synced" | "all" | "onChange">;

/** The pods of both roles that have not ended. */
export function watchRolePods(kube: Kube, namespace: string): RolePods {
  const pods = new Informer<ReplicaPod>(kube, PODS, { namespace, labelSelector: "app.kubernetes.io/name=tidegate" });
  return {
    synced: pods.synced,
    all: () => pods.all().filter((pod) => ["operator", "dataplane"].includes(roleOf(pod) ?? "") && !hasEnded(pod)),
    onChange: (listener) => pods.onChange(listener),
  };
}

export function differInImage(pods: ReplicaPod[]): boolean {
  const imageOf = (pod: ReplicaPod): unknown => pod.spec?.containers.find(({ name }) => name === roleOf(pod))?.image;
  return new Set(pods.map(imageOf)).size > 1;
}

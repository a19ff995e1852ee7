// The APIService by which kubeconfigs reach Tidegate's API. While one is unavailable, no namespace of the cluster
// finishes its deletion. So it is not in the chart: it exists only while an operator is there to answer.
import { GROUP } from "../../crds/names.ts";
import { ignoring } from "./client.ts";
import type { Kube } from "./kube.ts";
import type { Collection } from "./objects.ts";
import { isReady, type RolePods, roleOf } from "./replica-pods.ts";
import { WorkQueue } from "./work-queue.ts";

export const AGGREGATED = { group: `api.${GROUP}`, version: "v1" } as const;
export const AGGREGATED_PATH = `/apis/${AGGREGATED.group}/${AGGREGATED.version}`;
export const API_SERVICE = `${AGGREGATED.version}.${AGGREGATED.group}`;
export const API_SERVICES: Collection = {
  apiVersion: "apiregistration.k8s.io/v1",
  kind: "APIService",
  plural: "apiservices",
};

/**
 * Where a call goes, with its own path in the query as `path`. The namespace is any in which RBAC lets the caller use
 * `gates/proxy`. The API server puts no time limit on a subresource of that name.
 */
export const proxyPath = (namespace: string): string =>
  `${AGGREGATED_PATH}/namespaces/${encodeURIComponent(namespace)}/gates/tidegate/proxy`;

export const hasOperator = (pods: RolePods): boolean =>
  pods.all().some((pod) => roleOf(pod) === "operator" && isReady(pod) && !pod.metadata.deletionTimestamp);

/** Both roles do this, so any replica that is left, or is on its way out, can. */
export function withdrawWithoutOperator(kube: Kube, pods: RolePods): void {
  const queue = new WorkQueue(kube, "api-service", pods.synced, async (name) => {
    // The chart grants no right to it if it is turned off.
    if (!hasOperator(pods)) await kube.client.delete(API_SERVICES, { name }).catch(ignoring(403));
  });
  pods.onChange(() => queue.add(API_SERVICE));
  queue.add(API_SERVICE);
}

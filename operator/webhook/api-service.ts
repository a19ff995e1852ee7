// Registers the aggregated API. Every replica does this.
import {
  AGGREGATED,
  API_SERVICE,
  API_SERVICES,
  hasOperator,
  withdrawWithoutOperator,
} from "../../lib/kube/api-service.ts";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { type Collection, type KubeObject, MANAGED } from "../../lib/kube/objects.ts";
import { PORTS, WEBHOOK_SERVICE } from "../../lib/kube/pod.ts";
import { differInImage, type RolePods, roleOf } from "../../lib/kube/replica-pods.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";

const CLUSTER_ROLES: Collection = {
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRole",
  plural: "clusterroles",
};
/** The role that allows the registration owns it, so that it goes with the release, also in a rollback. */
const OWNER = "tidegate-api-service";

/** Returns the function that takes the listener's CA, or nothing if the cluster has no aggregation layer. */
export function keepApiService(kube: Kube, namespace: string, pods: RolePods): (bundle?: string) => void {
  const { client } = kube;
  const existing = new Informer(kube, API_SERVICES, { name: API_SERVICE });
  let bundle: string | undefined;

  async function register(): Promise<void> {
    if (!bundle || !hasOperator(pods)) return;
    // A replica of the version before may not serve it.
    const operators = pods.all().filter((pod) => roleOf(pod) === "operator" && !pod.metadata.deletionTimestamp);
    if (!existing.get(API_SERVICE) && differInImage(operators)) return;
    const owner = await client.get<KubeObject>(CLUSTER_ROLES, { name: OWNER });
    if (!owner) return;
    const { apiVersion, kind } = CLUSTER_ROLES;
    const ownerReferences = [{ apiVersion, kind, name: OWNER, uid: owner.metadata.uid }];
    const service = { namespace, name: WEBHOOK_SERVICE, port: PORTS.webhook };
    const spec = { ...AGGREGATED, service, caBundle: btoa(bundle), groupPriorityMinimum: 100, versionPriority: 10 };
    const wanted = { metadata: { name: API_SERVICE, labels: MANAGED, ownerReferences }, spec };
    await client.apply(API_SERVICES, wanted);
  }

  const queue = new WorkQueue(kube, "api-service", Promise.all([existing.synced, pods.synced]), register);
  const again = (): void => queue.add(API_SERVICE);
  withdrawWithoutOperator(kube, pods);
  pods.onChange(again);
  // Only its removal: replicas that disagree for a moment must not overwrite each other in a loop.
  existing.onChange(() => existing.get(API_SERVICE) || again());
  return (current) => {
    bundle = current;
    again();
  };
}

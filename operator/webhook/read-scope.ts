// The webhook reads from the API server, not from caches: one `kubectl apply` creates a namespace, an app and a pod
// within milliseconds, and a pod's variables cannot be mended later.
import type { ClusterExternalApp } from "../../crds/cluster-external-app.ts";
import type { EgressPolicy } from "../../crds/egress-policy.ts";
import type { KubeClient } from "../../lib/kube/client.ts";
import { collectionOf, type KubeObject, NAMESPACES } from "../../lib/kube/objects.ts";
import { compileCluster } from "../../lib/policy/compile/cluster.ts";
import type { NamespaceInput } from "../../lib/policy/compile/namespace.ts";
import { readContents } from "../controllers/resources.ts";

/** What the compiler needs for one namespace. */
export async function readScope(client: KubeClient, name: string): Promise<NamespaceInput> {
  const [namespace, contents, policies, sharedApps] = await Promise.all([
    client.get<KubeObject>(NAMESPACES, { name }),
    readContents(client, name),
    client.list<EgressPolicy>(collectionOf("EgressPolicy")),
    client.list<ClusterExternalApp>(collectionOf("ClusterExternalApp")),
  ]);
  const { uid = "", labels = {} } = namespace?.metadata ?? {};
  // Admission needs only what these select and allow, not the values of their secrets.
  const cluster = compileCluster({ policies, sharedApps, secrets: new Map(), internalCidrs: [] }).config;
  return { ...contents, tenant: { name, uid, labels }, cluster };
}

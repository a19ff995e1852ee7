// The webhook reads from the API server, not from caches: one `kubectl apply` creates a namespace, an app and a pod
// within milliseconds, and a pod's variables cannot be mended later.
import type { EgressPolicy } from "../../crds/egress-policy.ts";
import type { ExternalApp } from "../../crds/external-app.ts";
import type { GatedActionPolicy } from "../../crds/gated-action-policy.ts";
import type { MCPServer } from "../../crds/mcp-server.ts";
import { LABELS } from "../../crds/names.ts";
import type { KubeClient } from "../../lib/kube/client.ts";
import {
  collectionOf,
  type KubeObject,
  NAMESPACES,
  SECRETS,
  type Secret,
  secretValues,
} from "../../lib/kube/objects.ts";
import { compileCluster } from "../../lib/policy/compile-cluster.ts";
import type { NamespaceInput } from "../../lib/policy/compile-namespace.ts";
import type { Secrets } from "../../lib/policy/secret.ts";

export async function readCredentials(client: KubeClient, namespace: string): Promise<Secrets> {
  const secrets = await client.list<Secret>(SECRETS, namespace, `${LABELS.credential}=true`);
  return new Map(
    secrets.map((one) => [one.metadata.name, { labels: one.metadata.labels ?? {}, data: secretValues(one) }]),
  );
}

/** What the compiler needs for one namespace. */
export async function readScope(client: KubeClient, name: string): Promise<NamespaceInput> {
  const [namespace, apps, servers, policies, secrets, egress] = await Promise.all([
    client.get<KubeObject>(NAMESPACES, { name }),
    client.list<ExternalApp>(collectionOf("ExternalApp"), name),
    client.list<MCPServer>(collectionOf("MCPServer"), name),
    client.list<GatedActionPolicy>(collectionOf("GatedActionPolicy"), name),
    readCredentials(client, name),
    client.list<EgressPolicy>(collectionOf("EgressPolicy")),
  ]);
  const { uid = "", labels = {} } = namespace?.metadata ?? {};
  // Admission needs only what the EgressPolicies select and allow, not the values of their secrets.
  const cluster = compileCluster({ policies: egress, secrets: new Map(), internalCidrs: [] }).config;
  return { tenant: { name, uid, labels }, apps, servers, policies, secrets, cluster };
}

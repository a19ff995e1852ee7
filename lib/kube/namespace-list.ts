import type { NamespaceList } from "../store/namespaces.ts";
import type { KubeClient } from "./client.ts";
import { NAMESPACES, pathOf } from "./objects.ts";

/** From the API server and not from a cache, since rows are moved and deleted on its word. */
export async function listNamespaces(client: KubeClient, ownNamespace: string): Promise<NamespaceList> {
  const names = new Map<string, string>();
  for await (const { items } of client.pages({ path: pathOf(NAMESPACES), metadataOnly: true }))
    for (const { metadata } of items) names.set(metadata.uid ?? "", metadata.name);
  const [installation] = [...names].find(([, name]) => name === ownNamespace) ?? [];
  if (!installation) throw new Error(`There is no namespace ${ownNamespace} in this cluster.`);
  return { installation, names };
}

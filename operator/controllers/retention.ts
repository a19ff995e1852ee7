// Tells the database each tenant's name, which `tidegate adopt` goes by, and clears up after namespaces that are gone.

import { startLoop } from "../../lib/async/loop.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { listNamespaces } from "../../lib/kube/namespace-list.ts";
import { type KubeObject, NAMESPACES } from "../../lib/kube/objects.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import type { Database } from "../../lib/store/database.ts";
import { recordNamespace, retireNamespaces } from "../../lib/store/namespaces.ts";

const PASS_MS = 60 * 60_000;

export function startRetention(kube: Kube, ownNamespace: string, tenants: Tenants, db: Database): void {
  const { client, log } = kube;
  let installation: string | undefined;
  const records = new WorkQueue(kube, "namespaces", tenants.synced, async (name) => {
    const tenant = tenants.get(name);
    // At once, so that a backup made after a deletion does not pass the namespace off as one in use.
    if (!tenant) return passes.add(ownNamespace);
    installation ??= (await client.get<KubeObject>(NAMESPACES, { name: ownNamespace }))?.metadata.uid;
    if (installation) await recordNamespace(db, tenant.uid, name, installation);
  });
  const passes = new WorkQueue(kube, "retention", tenants.synced, async () => {
    const { discarded, unadopted } = await retireNamespaces(db, await listNamespaces(client, ownNamespace));
    for (const namespace of discarded) log.info({ event: "namespace_discarded", namespace });
    if (unadopted.length > 0)
      log.warn({ event: "adoption_pending", namespaces: unadopted.slice(0, 20) }, "Run `tidegate adopt`.");
  });

  tenants.onChange((name) => records.add(name));
  startLoop(() => passes.add(ownNamespace), { everyMs: PASS_MS, atOnce: true, signal: kube.signal });
}

// Gives each tenant the platform's managed apps, disabled. It does so once, so what a tenant deletes stays deleted.
import type { ExternalApp } from "../../crds/external-app.ts";
import { API_VERSION } from "../../crds/names.ts";
import { ignoring } from "../../lib/kube/client.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { collectionOf } from "../../lib/kube/objects.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import type { Database } from "../../lib/store/database.ts";

export function startSeeding(kube: Kube, tenants: Tenants, db: Database, providers: string[]): void {
  async function seed(namespace: string): Promise<void> {
    const uid = tenants.get(namespace)?.uid;
    if (!uid) return;
    const done = await db.selectFrom("seeded_apps").select("provider").where("namespace_uid", "=", uid).execute();
    for (const provider of providers.filter((name) => !done.some((row) => row.provider === name))) {
      const app = {
        apiVersion: API_VERSION,
        kind: "ExternalApp",
        metadata: { namespace, name: provider },
        spec: { provider, enabled: false, perUser: false, oauth: { managed: true } },
      } satisfies ExternalApp;
      // An app of that name is the tenant's own.
      await kube.client.create(collectionOf("ExternalApp"), app).catch(ignoring(409));
      await db
        .insertInto("seeded_apps")
        .values({ namespace_uid: uid, provider })
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    }
  }

  if (providers.length === 0) return;
  const queue = new WorkQueue(kube, "seeding", tenants.synced, seed);
  tenants.onChange((namespace) => queue.add(namespace));
}

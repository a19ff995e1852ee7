import { sql } from "kysely";
import { NAMESPACE_TOPIC } from "../approvals/announce.ts";
import { expireLapsed, inNamespace } from "../approvals/record-decision.ts";
import { settleLapsed } from "../approvals/settle.ts";
import type { Row } from "../store/database.ts";
import type { Store } from "../store/store.ts";

/** Ends the approvals and grants of a stop's subject. A sandbox's grants are all that it has asked for or used. */
export async function endStopped(store: Store, { namespace_uid: uid, kind, names }: Row<"stops">): Promise<void> {
  // First, since it waits for a decision that is making a grant.
  await expireLapsed(store, inNamespace(uid));
  await settleLapsed(store, inNamespace(uid));
  const theirs = {
    namespace: sql<boolean>`true`,
    user: sql<boolean>`user_name = any (${names}::text[])`,
    sandbox: sql<boolean>`id in (select grant_id from approvals where ${inNamespace(uid)} and sandbox = any (${names}::text[]))`,
  };
  await store.db.deleteFrom("grants").where("namespace_uid", "=", uid).where(theirs[kind]).execute();
  store.bus.publish(NAMESPACE_TOPIC, uid);
}

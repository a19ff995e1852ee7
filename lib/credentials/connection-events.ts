import type { TargetRef } from "../../crds/gated-action-policy.ts";
import { parseTarget } from "../approvals/approval.ts";
import { type Database, storable } from "../store/database.ts";

export interface ConnectionEvent {
  user: string;
  target: TargetRef;
  connected: boolean;
  at: string;
}

/** Resolves to a function that gives the connects and disconnects since its last call. A refresh is neither. */
export async function watchConnections(
  db: Database,
  namespaceUid: string,
  user?: string,
): Promise<() => Promise<ConnectionEvent[]>> {
  let seen = Number((await db.selectFrom("revision").select("latest").executeTakeFirstOrThrow()).latest);
  return async () => {
    const rows = await db
      .selectFrom("user_credentials")
      .select((eb) => [
        "user_name",
        "target",
        "connection_revision",
        "changed_at",
        eb("credential", "is not", null).as("held"),
      ])
      .where("namespace_uid", "=", namespaceUid)
      .where("connection_revision", ">", seen)
      .$if(user !== undefined, (query) => query.where("user_name", "=", storable(user ?? "")))
      .orderBy("connection_revision")
      .execute();
    seen = Number(rows.at(-1)?.connection_revision ?? seen);
    return rows.map(({ user_name, target, held, changed_at }) => ({
      user: user_name,
      target: parseTarget(target),
      connected: Boolean(held),
      at: changed_at.toISOString(),
    }));
  };
}

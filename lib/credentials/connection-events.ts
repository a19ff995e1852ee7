import { sql } from "kysely";
import type { TargetRef } from "../../crds/gated-action-policy.ts";
import { parseTarget } from "../approvals/approval.ts";
import type { ApprovalFilter, Reach } from "../approvals/read.ts";
import type { Tenant } from "../policy/model/config.ts";
import type { Database } from "../store/database.ts";

export interface ConnectionEvent {
  namespace: string;
  user: string;
  target: TargetRef;
  connected: boolean;
  at: string;
}

type Look = (reaches: Reach[], tenants: Tenant[]) => Promise<ConnectionEvent[]>;

/** Resolves to a function that gives the connects and disconnects since its last call. A refresh is neither. */
export async function watchConnections(db: Database, { user, session, sandbox }: ApprovalFilter): Promise<Look> {
  // A connection belongs to no session or sandbox.
  if (!user && (session || sandbox)) return async () => [];
  let seen = Number((await db.selectFrom("revision").select("latest").executeTakeFirstOrThrow()).latest);
  return async (reaches, tenants) => {
    const rows = await db
      .selectFrom("user_credentials")
      .select(["namespace_uid", "user_name", "target", "connection_revision", "changed_at"])
      .select(sql<boolean>`credential is not null`.as("connected"))
      .where(sql<boolean>`namespace_uid = any(${reaches.map(({ uid }) => uid)}::text[])`)
      .where("connection_revision", ">", seen)
      .orderBy("connection_revision")
      .execute();
    seen = Number(rows.at(-1)?.connection_revision ?? seen);
    return rows.flatMap(({ namespace_uid, user_name, target, connected, changed_at }) => {
      const only = reaches.find(({ uid }) => uid === namespace_uid)?.only?.name;
      const namespace = tenants.find(({ uid }) => uid === namespace_uid)?.name;
      if (!namespace || [user || undefined, only].some((name = user_name) => name !== user_name)) return [];
      return { namespace, user: user_name, target: parseTarget(target), connected, at: changed_at.toISOString() };
    });
  };
}

import { sql } from "kysely";
import type { Database } from "./database.ts";

/** Rows that let someone do something for a while. */
export const PERMISSIONS = ["grants", "sessions", "sign_ins", "oauth_attempts"] as const;

/**
 * A backup does not know which of its approvals have been used since, and which grants, sessions and sign-ins have been
 * ended. So none of them counts any more, in one namespace or in all.
 */
export async function voidPermissions(db: Database, namespaceUid?: string): Promise<void> {
  const theirs = sql<boolean>`${namespaceUid === undefined ? sql`true` : sql`namespace_uid = ${namespaceUid}`}`;
  // In the order in which `recordDecision` locks them.
  const pending = sql`select id from approvals where ${theirs} and decision is null order by id for update`;
  await sql`
    update approvals set decision = 'EXPIRED', decided_via = 'SHUTDOWN', decided_at = now()
    where id = any (array(${pending}))`.execute(db);
  await sql`
    update approvals set outcome = '{"state": "unknown"}', settled_at = now()
    where ${theirs} and decision = 'APPROVED' and outcome is null and waiters is not null`.execute(db);
  await sql`
    update approvals set consumed_at = now()
    where ${theirs} and decision in ('APPROVED', 'REJECTED') and consumed_at is null`.execute(db);
  await sql`delete from mcp_continuations where approval_id in (select id from approvals where ${theirs})`.execute(db);
  for (const table of PERMISSIONS) await db.deleteFrom(table).where(theirs).execute();
}

import { sql } from "kysely";
import { type Database, NOW } from "./database.ts";
import { inLockOrder } from "./lock-order.ts";

/** Rows that let someone do something for a while. */
export const PERMISSIONS = ["grants", "sessions", "sign_ins", "oauth_attempts"] as const;

/** More revisions than a database can have lost, so that none that a replica remembers is used again. */
const LEAP = 2 ** 30;

/**
 * A backup does not know which of its approvals have been used since, and which grants, sessions and sign-ins have been
 * ended. So none of them counts any more, in one namespace or in all.
 */
export async function voidPermissions(db: Database, namespaceUid?: string): Promise<void> {
  const theirs = sql<boolean>`${namespaceUid === undefined ? sql`true` : sql`namespace_uid = ${namespaceUid}`}`;
  const pending = sql`decision is null`;
  const unsettled = sql`decision = 'APPROVED' and outcome is null and waiters is not null`;
  const unconsumed = sql`decision in ('APPROVED', 'REJECTED') and consumed_at is null`;
  // One statement, since a second would start the order of the locks over.
  await sql`
    update approvals set decision = coalesce(decision, 'EXPIRED'),
      decided_via = case when ${pending} then 'SHUTDOWN' else decided_via end,
      decided_at = case when ${pending} then now() else decided_at end,
      outcome = case when ${unsettled} then '{"state": "unknown"}' else outcome end,
      settled_at = case when ${unsettled} then now() else settled_at end,
      consumed_at = case when ${unconsumed} then now() else consumed_at end
    where ${inLockOrder(sql`${theirs} and (${pending} or ${unsettled} or ${unconsumed})`)}`.execute(db);
  await sql`delete from mcp_continuations where approval_id in (select id from approvals where ${theirs})`.execute(db);
  for (const table of PERMISSIONS) await db.deleteFrom(table).where(theirs).execute();
}

/** Their requests ask again. */
export async function voidUnusedApprovals(db: Database): Promise<void> {
  const unused = sql`decision = 'APPROVED' and consumed_at is null and outcome is null`;
  await sql`
    update approvals set consumed_at = now(),
      outcome = case when waiters is not null then '{"state": "unknown"}'::jsonb end,
      settled_at = case when waiters is not null then now() end
    where ${inLockOrder(unused)}`.execute(db);
}

export async function markContinuous(db: Database): Promise<void> {
  await sql`insert into continuity default values on conflict do nothing`.execute(db);
}

/** Makes a database that has gone back in time safe to use. Call it in a transaction. */
export async function settleRestore(db: Database): Promise<void> {
  // The counter first, as every writer takes it. Replicas then read all credentials again.
  const next = sql<number>`latest + ${sql.lit(LEAP)}`;
  await db.updateTable("revision").set({ latest: next, pruned: next, rewound_at: sql`clock_timestamp()` }).execute();
  await voidPermissions(db);
  await markContinuous(db);
  await sql`update schema_state set written_by = pg_current_xact_id()::xid::text`.execute(db);
  // The backup may have been restored to get back what these counts have deleted, and they would delete it again at once.
  for (const table of ["namespaces", "inject_entries"] as const)
    await db.updateTable(table).set({ missing_since: NOW }).where("missing_since", "is not", null).execute();
}

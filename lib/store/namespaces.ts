// Which namespace each UID in the database was, and what becomes of its rows once it is gone.
import { type RawBuilder, sql } from "kysely";
import { type Database, fromNow, NOW } from "./database.ts";
import { schemaState } from "./migrate.ts";
import { PERMISSIONS } from "./void-permissions.ts";

const DAY_MS = 24 * 60 * 60_000;
export const ORPHAN_DAYS = 30;

/** These lapse by the audit's retention, also when their namespace is gone. */
export const HISTORY = ["audit", "approvals", "stops"] as const;
/** Their `owner` is a JSON list that starts with the UID, and their sealed column is bound to it. */
export const OWNED = ["user_credentials", "inject_entries"] as const;
/** Every table that has a `namespace_uid`. */
export const NAMESPACED = [
  ...HISTORY,
  ...OWNED,
  ...PERMISSIONS,
  ...(["oauth_clients", "seeded_apps", "usage", "tallies", "mcp_tools", "counts", "audit_summaries"] as const),
];

/** The namespaces of the cluster, enabled or not. */
export interface NamespaceList {
  installation: string;
  /** By UID. */
  names: Map<string, string>;
}

export async function recordNamespace(db: Database, uid: string, name: string, installation: string): Promise<void> {
  const seen = { name, installation, missing_since: null, checked_at: NOW };
  await db
    .insertInto("namespaces")
    .values({ uid, ...seen })
    .onConflict((conflict) => conflict.column("uid").doUpdateSet(seen))
    .execute();
}

/** For a digest that has to stay the same when the namespace is adopted. */
export async function firstUid(db: Database, uid: string): Promise<string> {
  const row = await db.selectFrom("namespaces").select("first_uid").where("uid", "=", uid).executeTakeFirst();
  return row?.first_uid ?? uid;
}

/**
 * Keeps an adoption from bringing back what is being erased. The namespace may have no row of its own yet, and one that
 * is emptied is soon pruned, so the mark goes on the like rows of every other UID.
 */
export async function markErased(
  db: Database,
  table: (typeof OWNED)[number],
  uid: string,
  like: RawBuilder<unknown>,
): Promise<void> {
  await sql`
    update ${sql.table(table)} set erased_under = array_append(erased_under, ${uid})
    where ${like} and namespace_uid <> ${uid} and ${uid} <> all (erased_under)`.execute(db);
}

/** Makes every replica read all credentials and entries again, once the transaction commits. Returns the revision. */
export async function invalidateCaches(db: Database): Promise<number> {
  const next = sql<number>`latest + 1`;
  const counter = db.updateTable("revision").set({ latest: next, pruned: next }).returning("latest");
  return Number((await counter.executeTakeFirstOrThrow()).latest);
}

/** Deletes a namespace's rows other than its history. Call it in a transaction. */
export async function discardNamespace(db: Database, uid: string): Promise<void> {
  // The record first, which waits for an adoption that is under way.
  await db.deleteFrom("namespaces").where("uid", "=", uid).execute();
  const cached = [...OWNED, "stops"].map(
    (table) => sql`exists (select from ${sql.table(table)} where namespace_uid = ${uid})`,
  );
  if ((await sql`select where ${sql.join(cached, sql` or `)}`.execute(db)).rows.length > 0) await invalidateCaches(db);
  // A replica would write back a stop that is simply gone.
  await sql`update stops set resumed_at = now() where namespace_uid = ${uid} and resumed_at is null`.execute(db);
  for (const table of NAMESPACED.filter((table) => !HISTORY.some((kept) => kept === table)))
    await sql`delete from ${sql.table(table)} where namespace_uid = ${uid}`.execute(db);
}

/**
 * Discards the namespaces that this installation has itself found missing for ORPHAN_DAYS on end. Rows that came with
 * a restore from another are never touched: `unadopted` names them.
 */
export async function retireNamespaces(
  db: Database,
  { installation, names }: NamespaceList,
): Promise<{ discarded: string[]; unadopted: string[] }> {
  const exists = sql<boolean>`uid in (select unnest(${[...names.keys()]}::text[]))`;
  // After a day without a look, the count starts again: the database may be an old backup, or the clock may have leapt.
  await sql`
    update namespaces set installation = ${installation}, checked_at = now(), missing_since = case
      when ${exists} then null when checked_at < ${fromNow(-DAY_MS)} then now() else coalesce(missing_since, now()) end
    where installation = ${installation} or ${exists}`.execute(db);

  const records = db.selectFrom("namespaces").select(["uid", "name"]).orderBy("name");
  const lapsed = records
    .where("installation", "=", installation)
    .where("missing_since", "<", fromNow(-ORPHAN_DAYS * DAY_MS));
  const discarded: string[] = [];
  for (const { uid, name } of (await schemaState(db)).ahead ? [] : await lapsed.execute()) {
    await db.transaction().execute(async (db) => {
      // An adoption that is under way holds the record.
      const [free] = (await db.executeQuery(lapsed.where("uid", "=", uid).forUpdate().skipLocked())).rows;
      if (!free) return;
      await discardNamespace(db, uid);
      discarded.push(name);
    });
  }
  const foreign = await records.where("installation", "<>", installation).execute();
  return { discarded, unadopted: foreign.map(({ uid, name }) => name || uid) };
}

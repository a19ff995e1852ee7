// Gives the rows of a namespace that is gone to one that exists.
import { type RawBuilder, sql } from "kysely";
import { addTallies, readTallies } from "../history/tallies.ts";
import { moveCounts } from "../leases/stored-counts.ts";
import type { Database } from "../store/database.ts";
import type { Keyring } from "../store/keyring.ts";
import { firstUid, HISTORY, invalidateCaches, NAMESPACED, OWNED, recordNamespace } from "../store/namespaces.ts";
import { SEALED } from "../store/reseal.ts";
import { voidPermissions } from "../store/void-permissions.ts";

export interface Adoption {
  from: string;
  to: { uid: string; name: string; installation: string };
}

/** What makes two rows of one namespace the same. Where both UIDs have a row, the new one's stays. */
const SAME = {
  user_credentials: ["user_name", "target"],
  inject_entries: ["sandbox"],
  seeded_apps: ["provider"],
  mcp_tools: ["owner"],
  usage: ["name", "user_name", "sandbox"],
};
const MERGED = Object.keys(SAME) as (keyof typeof SAME)[];

function superseded(table: keyof typeof SAME, from: string, to: string): RawBuilder<unknown> {
  const same = SAME[table].map((column) => sql`later.${sql.ref(column)} = ${sql.ref(`${table}.${column}`)}`);
  const erased = OWNED.some((owned) => owned === table) ? sql`${to} = any (erased_under)` : sql`false`;
  return sql`from ${sql.table(table)} where namespace_uid = ${from} and (${erased} or exists (
    select from ${sql.table(table)} later where later.namespace_uid = ${to} and ${sql.join(same, sql` and `)}))`;
}

/** By table, without the zeros. */
async function countIn<Table extends string>(
  db: Database,
  tables: Table[],
  rowsOf: (table: Table) => RawBuilder<unknown>,
): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  for (const table of tables) {
    const { rows } = await sql<{ count: number }>`select count(*)::float8 as count ${rowsOf(table)}`.execute(db);
    if (rows[0]?.count) counts[table] = rows[0].count;
  }
  return counts;
}

export function countRows(db: Database, uid: string): Promise<Record<string, number>> {
  // Summaries are not moved, but made anew.
  return countIn(
    db,
    NAMESPACED.filter((table) => table !== "audit_summaries"),
    (table) => sql`from ${sql.table(table)} where namespace_uid = ${uid}`,
  );
}

/** The old rows that would be dropped, because the new UID has its own or has erased them. */
export function countSuperseded(db: Database, from: string, to: string): Promise<Record<string, number>> {
  return countIn(db, MERGED, (table) => superseded(table, from, to));
}

/** Call it in a transaction. It rejects, to roll that back, if a row does not open. */
export async function adopt(db: Database, keyring: Keyring, adoptions: Adoption[]): Promise<void> {
  if (adoptions.length === 0) return;
  for (const adoption of adoptions) await moveHistory(db, adoption);
  // After the bulk, since every tenant's writes of credentials wait from here to the commit.
  const revision = await invalidateCaches(db);
  for (const adoption of adoptions) await moveCredentials(db, keyring, adoption, revision);
}

function move(db: Database, table: string, { from, to }: Adoption): Promise<unknown> {
  return sql`update ${sql.table(table)} set namespace_uid = ${to.uid} where namespace_uid = ${from}`.execute(db);
}

async function moveHistory(db: Database, { from, to }: Adoption): Promise<void> {
  const first = await firstUid(db, from);
  const { numDeletedRows } = await db.deleteFrom("namespaces").where("uid", "=", from).executeTakeFirstOrThrow();
  if (numDeletedRows === 0n) throw new Error(`The rows of ${from} have been adopted or discarded meanwhile.`);
  await recordNamespace(db, to.uid, to.name, to.installation);
  await sql`update namespaces set first_uid = coalesce(first_uid, ${first}) where uid = ${to.uid}`.execute(db);

  await voidPermissions(db, from);
  for (const table of ["approvals", "stops"] as const)
    await db.updateTable(table).set({ namespace: to.name }).where("namespace_uid", "=", from).execute();
  await sql`
    update notifications set channel = ${to.uid} || substr(channel, ${from.length + 1}::int)
    where starts_with(channel, ${`${from}/`})`.execute(db);
  for (const table of [...HISTORY, "oauth_clients"]) await move(db, table, { from, to });
  await db.deleteFrom("audit_summaries").where("namespace_uid", "=", from).execute();
  const tallies = (await readTallies(db, from)).map((tally) => ({ ...tally, namespace_uid: to.uid }));
  await sql`delete from tallies where namespace_uid = ${from}`.execute(db);
  await addTallies(db, tallies);
  await moveCounts(db, from, to.uid);
}

async function moveCredentials(
  db: Database,
  keyring: Keyring,
  { from, to }: Adoption,
  revision: number,
): Promise<void> {
  for (const table of MERGED) await sql`delete ${superseded(table, from, to.uid)}`.execute(db);
  await sql`update inject_entries set missing_since = null where namespace_uid = ${from}`.execute(db);
  await sql`update user_credentials set lease = null, lease_until = null where namespace_uid = ${from}`.execute(db);
  for (const table of OWNED) {
    await sql`
      update ${sql.table(table)} set erased_under = array_replace(erased_under, ${from}, ${to.uid})
      where ${from} = any (erased_under)`.execute(db);
    const column = sql.ref(SEALED[table][1]);
    const { rows } = await sql<{ owner: string; sealed: Uint8Array | null }>`
      select owner, ${column} as sealed from ${sql.table(table)} where namespace_uid = ${from}`.execute(db);
    for (const { owner, sealed } of rows) {
      const heir = JSON.stringify((JSON.parse(owner) as unknown[]).with(0, to.uid));
      const again = sealed && keyring.seal(keyring.open(sealed, `${table}/${owner}`), `${table}/${heir}`);
      await sql`
        update ${sql.table(table)} set owner = ${heir}, ${column} = ${again}, revision = ${revision}
        where owner = ${owner}`.execute(db);
    }
  }
  for (const table of MERGED) await move(db, table, { from, to });
}

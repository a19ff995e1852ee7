import { setTimeout } from "node:timers/promises";
import { type Migration, sql } from "kysely";
import type { Database } from "./database.ts";
import { settleRestore } from "./void-permissions.ts";

/** Raised by each release that adds migrations. Those may remove only what the version before has stopped using. */
export const SCHEMA_VERSION = 2;

/** Only a migration that is due is read. */
const loaded = (load: () => Promise<Migration>): Migration => ({ up: async (db) => (await load()).up(db) });

// Applied in order of name. A released migration never changes: add another, numbered above the rest. It may add
// tables, indexes, and columns that are nullable or have a default. Give a new table rows in
// test/system/upgrade/rows.ts, and if it has a namespace's UID, a place in namespaces.ts and lib/maintenance/adopt.ts.
// Then store the dump: STORE_DUMP=1 npx vitest run --project system upgrade/migrations
export const MIGRATIONS: Record<string, Migration> = {
  "001-encryption-key": loaded(() => import("./migrations/schema-1/001-encryption-key.ts")),
  "002-replicas": loaded(() => import("./migrations/schema-1/002-replicas.ts")),
  "003-sessions": loaded(() => import("./migrations/schema-1/003-sessions.ts")),
  "004-approvals": loaded(() => import("./migrations/schema-1/004-approvals.ts")),
  "005-grants": loaded(() => import("./migrations/schema-1/005-grants.ts")),
  "006-inject-entries": loaded(() => import("./migrations/schema-1/006-inject-entries.ts")),
  "007-audit": loaded(() => import("./migrations/schema-1/007-audit.ts")),
  "010-console": loaded(() => import("./migrations/schema-1/010-console.ts")),
  "020-key-rotation": loaded(() => import("./migrations/schema-1/020-key-rotation.ts")),
  "021-user-credentials": loaded(() => import("./migrations/schema-1/021-user-credentials.ts")),
  "022-seeded-apps": loaded(() => import("./migrations/schema-1/022-seeded-apps.ts")),
  "030-mcp": loaded(() => import("./migrations/schema-1/030-mcp.ts")),
  "040-notifications": loaded(() => import("./migrations/schema-1/040-notifications.ts")),
  "041-tallies": loaded(() => import("./migrations/schema-1/041-tallies.ts")),
  "050-wanted-scopes": loaded(() => import("./migrations/schema-1/050-wanted-scopes.ts")),
  "060-restore": loaded(() => import("./migrations/schema-1/060-restore.ts")),
  "070-narrow-grants": loaded(() => import("./migrations/070-narrow-grants.ts")),
  "071-outcomes": loaded(() => import("./migrations/071-outcomes.ts")),
  "075-ended-connections": loaded(() => import("./migrations/075-ended-connections.ts")),
  "080-rewinds": loaded(() => import("./migrations/080-rewinds.ts")),
  "081-erased-under": loaded(() => import("./migrations/081-erased-under.ts")),
  "090-counts": loaded(() => import("./migrations/090-counts.ts")),
  "091-stops": loaded(() => import("./migrations/091-stops.ts")),
  "095-mcp-tools": loaded(() => import("./migrations/095-mcp-tools.ts")),
  "100-unused-approvals": loaded(() => import("./migrations/100-unused-approvals.ts")),
  "101-audit-summaries": loaded(() => import("./migrations/101-audit-summaries.ts")),
};

/** "tide" in ASCII. */
const LOCK = 0x74696465;
/** A table's lock was not to be had in time, or there was a deadlock. */
const CONTENDED = ["55P03", "40P01"];

export interface SchemaState {
  pending: string[];
  /** Whether a later release has migrated the database, which may then hold rows that this one knows nothing of. */
  ahead: boolean;
  version: number;
  /** Whether it has been loaded from a dump since a process last started on it. */
  restored: boolean;
}

async function rowsIfAny<Row>(db: Database, table: string, columns: string): Promise<Row[]> {
  const { rows } = await sql`select where to_regclass(${table}) is not null`.execute(db);
  return rows.length > 0 ? (await sql<Row>`select ${sql.raw(columns)} from ${sql.table(table)}`.execute(db)).rows : [];
}

export async function schemaState(db: Database, migrations = MIGRATIONS): Promise<SchemaState> {
  const done = (await rowsIfAny<{ name: string }>(db, "kysely_migration", "name")).map(({ name }) => name);
  // The row names the transaction that wrote it. One that loads a dump writes it again, and so makes that untrue.
  const columns = "version, written_by <> xmin::text as restored";
  const [state] = await rowsIfAny<{ version: number; restored: boolean }>(db, "schema_state", columns);
  return {
    pending: Object.keys(migrations)
      .filter((name) => !done.includes(name))
      .sort(),
    ahead: done.some((name) => !Object.hasOwn(migrations, name)),
    version: state?.version ?? SCHEMA_VERSION,
    restored: state?.restored ?? false,
  };
}

function needsWork({ version, pending, restored }: SchemaState): boolean {
  if (version <= SCHEMA_VERSION + 1) return pending.length > 0 || restored;
  throw new Error(
    `its schema has version ${version}, and this Tidegate runs on ${SCHEMA_VERSION + 1} at most; ` +
      "run a later release, or restore a backup from before the upgrade",
  );
}

/**
 * Brings the schema up to date, in one transaction under a lock, so processes may start together and die midway.
 * Kysely's Migrator would refuse the next release's schema, and its lock outlasts a holder that is frozen or cut off.
 * Says whether this process was the one to find the database restored from a dump.
 */
export async function migrate(db: Database, migrations = MIGRATIONS): Promise<boolean> {
  async function apply(db: Database): Promise<boolean> {
    await sql`set local idle_in_transaction_session_timeout = '30s'`.execute(db);
    await sql`select pg_advisory_xact_lock(${sql.lit(LOCK)})`.execute(db);
    // While a change to a table waits, for a backup say, every query of the running replicas waits behind it.
    await sql`set local lock_timeout = '1s'`.execute(db);
    await sql`
      create table if not exists kysely_migration (name varchar(255) primary key, timestamp varchar(255) not null)`.execute(
      db,
    );
    const state = await schemaState(db, migrations);
    if (!needsWork(state)) return false;
    for (const name of state.pending) {
      await migrations[name]?.up(db);
      await sql`insert into kysely_migration values (${name}, ${new Date().toISOString()})`.execute(db);
    }
    if (state.restored) await settleRestore(db);
    await sql`
      update schema_state
      set version = greatest(version, ${SCHEMA_VERSION}), written_by = pg_current_xact_id()::xid::text`.execute(db);
    return state.restored;
  }

  while (needsWork(await schemaState(db, migrations))) {
    try {
      // At a stricter default level, the state would be read as it was before the wait for the lock.
      return await db.transaction().setIsolationLevel("read committed").execute(apply);
    } catch (error) {
      if (!CONTENDED.includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
      await setTimeout(3000);
    }
  }
  return false;
}

// PGlite has no autovacuum, so without this the room of a deleted or updated row would never be used again.
import { sql } from "kysely";
import type { Database } from "../database.ts";
import { RESERVE } from "./room.ts";

/** A smaller table is not worth a look. */
const MIN_BYTES = 256 * 1024;
/** As autovacuum's scale factor. */
const SHARE = 0.2;
/** So many deletions since the last look mean that more are coming. */
const BUSY_ROWS = 5000;
/** A rewrite holds up other statements while it copies the live rows, so it must free far more than it copies. */
const REWRITE = { factor: 3, minBytes: 2 * 2 ** 20 };
/** A row's header, and the piece in which a long value is stored apart from its row. */
const BYTES = { header: 32, toastChunk: 2048 };

interface Table {
  name: string;
  deleted: number;
  /** Whether its estimates are missing, as after a crash, or out of date. */
  stale: boolean;
  hasDeadRows: boolean;
  /** With its indexes. */
  bytes: number;
  /** About what a rewrite would leave of that. */
  liveBytes: number;
}

async function listTables(db: Database): Promise<Table[]> {
  await sql`select pg_stat_force_next_flush()`.execute(db);
  const { rows } = await sql<Table>`
    select relid::regclass::text as name, n_tup_del::float8 as deleted, bytes,
      last_analyze is null or n_mod_since_analyze > ${SHARE}::float8 * n_live_tup as stale,
      n_dead_tup > ${SHARE}::float8 * n_live_tup
        or age(own.relfrozenxid) > current_setting('vacuum_freeze_table_age')::int as "hasDeadRows",
      bytes / greatest(pg_table_size(relid), 1) * (greatest(toast.reltuples, 0) * ${BYTES.toastChunk}
        + own.reltuples * (${BYTES.header} + (select coalesce(sum(stawidth), 0) from pg_statistic where starelid = relid))
      ) as "liveBytes"
    from pg_stat_user_tables join pg_class own on own.oid = relid
      left join pg_class toast on toast.oid = own.reltoastrelid,
      cast(pg_total_relation_size(relid) as float8) bytes
    where bytes > ${MIN_BYTES}`.execute(db);
  return rows;
}

/** Gives the task for a loop. A plain vacuum frees room inside the files, and only a rewrite gives it to the disk. */
export function vacuuming(db: Database, freeBytes: () => number): (signal: AbortSignal) => Promise<void> {
  const seen = new Map<string, number>();
  const run = (statement: string): Promise<unknown> => sql.raw(statement).execute(db);
  const shouldRewrite = ({ bytes, liveBytes }: Table): boolean =>
    bytes > liveBytes * REWRITE.factor + REWRITE.minBytes && freeBytes() > 2 * liveBytes + RESERVE.tidy;

  async function tend({ name }: Table): Promise<void> {
    // This samples the rows, and vacuums only the long values.
    await run(`vacuum (analyze, process_main false) ${name}`);
    const table = (await listTables(db)).find((any) => any.name === name);
    if (table && shouldRewrite(table)) await run(`vacuum (full) ${name}`);
    else if (table?.hasDeadRows) await run(`vacuum ${name}`);
    // Each estimate and each rewrite leaves dead rows in these.
    await run("vacuum pg_statistic, pg_class");
  }

  return async (signal) => {
    for (const table of await listTables(db)) {
      const busy = table.deleted - (seen.get(table.name) ?? 0) >= BUSY_ROWS;
      seen.set(table.name, table.deleted);
      if (!busy && !signal.aborted && (table.stale || table.hasDeadRows || shouldRewrite(table))) await tend(table);
    }
  };
}

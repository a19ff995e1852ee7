// Running counts of what a namespace's sandboxes have done. Unlike the audit table, they drop and forget no refusal of an action.
import { sql } from "kysely";
import { auditText } from "../audit/rows.ts";
import type { Database } from "../store/database.ts";

/** The scopes whose names are HOST:PORT. Any other scope is a target, "Kind/name", and its names are actions. */
export const REACHED = "reached";
export const BLOCKED = "blocked";
/** The scopes whose names are hosts that people were asked about. The second has each yes for reading only. */
export const ANSWERED = "answered";
export const ANSWERED_READ = "answered-read";

/**
 * A sandbox chooses hosts and tool names. Once a scope has this many, each new one counts under OVERFLOW.
 * @limit approvals :: A target's actions, and a namespace's reached or blocked hosts, in the counts for suggestions ::
 * {MAX_NAMES} each, over all replicas :: Further ones are counted together
 */
export const MAX_NAMES = 1000;
export const OVERFLOW = "";

export const COUNTS = ["allowed", "spliced", "approved", "granted", "rejected", "expired", "denied"] as const;
export type Count = (typeof COUNTS)[number];

/** `approved` is by a person, and `granted` by a session grant or a pre-approval. */
export interface Tally extends Record<Count, number> {
  namespace_uid: string;
  scope: string;
  name: string;
  first_at: Date;
  last_at: Date;
}

const ZERO = Object.fromEntries(COUNTS.map((count) => [count, 0])) as Record<Count, number>;

/** Counts that have yet to be written, under the same bound as the table. */
export class TallySheet {
  readonly #namespaces = new Map<string, Map<string, Map<string, Tally>>>();

  /** The row to add to. */
  row(namespace_uid: string, scope: string, name: string, time: Date): Tally {
    const scopes = this.#namespaces.get(namespace_uid) ?? new Map<string, Map<string, Tally>>();
    const names = scopes.get(scope) ?? new Map<string, Tally>();
    const known = names.get(name);
    if (known) {
      if (time === known.last_at) return known;
      if (time > known.last_at) known.last_at = time;
      else if (time < known.first_at) known.first_at = time;
      return known;
    }
    if (names.size >= MAX_NAMES && name !== OVERFLOW) return this.row(namespace_uid, scope, OVERFLOW, time);
    const row = { namespace_uid, scope, name, ...ZERO, first_at: time, last_at: time };
    this.#namespaces.set(namespace_uid, scopes.set(scope, names.set(name, row)));
    return row;
  }

  rows(): Tally[] {
    return [...this.#namespaces.values()].flatMap((scopes) =>
      [...scopes.values()].flatMap((names) => [...names.values()]),
    );
  }

  add(rows: Tally[]): void {
    for (const row of rows) {
      this.row(row.namespace_uid, row.scope, row.name, row.first_at);
      const own = this.row(row.namespace_uid, row.scope, row.name, row.last_at);
      for (const count of COUNTS) own[count] += row[count];
    }
  }
}

/** In the order of the key, so that two replicas cannot deadlock. */
export async function addTallies(db: Database, rows: Tally[]): Promise<void> {
  if (rows.length === 0) return;
  const json = JSON.stringify(rows.map((row) => ({ ...row, name: auditText(row.name) })));
  const each = (expression: (count: Count) => string): unknown => sql.raw(COUNTS.map(expression).join(", "));
  await sql`
    with incoming as (
      select given.*, known.name is not null or given.name = ${OVERFLOW} as known
      from jsonb_populate_recordset(null::tallies, ${json}::text::jsonb) given
      left join tallies known using (namespace_uid, scope, name)
    ), sizes as materialized (
      select namespace_uid, scope, count(*) as size from tallies
      where (namespace_uid, scope) in (select namespace_uid, scope from incoming where not known) group by 1, 2
    ), placed as (
      select *, case
        when known or coalesce(size, 0) + row_number() over (partition by namespace_uid, scope, known order by first_at) <= ${MAX_NAMES}
        then name else ${OVERFLOW} end as kept
      from incoming left join sizes using (namespace_uid, scope)
    )
    insert into tallies (namespace_uid, scope, name, ${each((count) => count)}, first_at, last_at)
    select namespace_uid, scope, kept, ${each((count) => `sum(${count})`)}, min(first_at), max(last_at)
    from placed group by 1, 2, 3 order by 1, 2, 3
    on conflict (namespace_uid, scope, name) do update
    set ${each((count) => `${count} = tallies.${count} + excluded.${count}`)},
      first_at = least(tallies.first_at, excluded.first_at), last_at = greatest(tallies.last_at, excluded.last_at)`.execute(
    db,
  );
}

export async function readTallies(db: Database, namespaceUid: string): Promise<Tally[]> {
  const counts = sql.raw(COUNTS.map((count) => `${count}::float8`).join(", "));
  const { rows } = await sql<Tally>`
    select namespace_uid, scope, name, ${counts}, first_at, last_at from tallies
    where namespace_uid = ${namespaceUid} order by scope, name collate "C"`.execute(db);
  return rows;
}

/** Hosts that are no longer used make room. Actions stay, so that a refusal is never forgotten. */
export async function pruneTallies(db: Database, cutoff: Date): Promise<void> {
  await sql`delete from tallies where scope in (${REACHED}, ${BLOCKED}, ${ANSWERED}, ${ANSWERED_READ}) and last_at < ${cutoff}`.execute(
    db,
  );
}

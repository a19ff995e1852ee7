// A summary says how many records of each kind a slice of the audit has, so that a search of a month need not read
// them. It is only ever a short cut: a trigger deletes it when one of its rows changes, and then the rows are read.
import { sql } from "kysely";
import type { Database } from "../store/database.ts";
import { KINDS } from "../usage/tokens.ts";
import { COUNT, NOT_KEPT, SLICE_ROWS, SUMMARY_SECONDS } from "./slices.ts";

/** "audt" in ASCII, as in the trigger. */
const LOCK = 0x61756474;
/** Twice the age from which the trigger looks at a row, so that it misses none that is being written. */
const SETTLED = sql`time < now() - interval '10 minutes'`;
/** With more, a summary would be no quicker to read than its rows. */
const MAX_KINDS = SLICE_ROWS / 4;

/** `RESULT` asks whether there was an approval. */
const KIND = sql`(case when record ? 'approval' then record || '{"approval": true}' else record end)
  - ${sql.lit(`{${NOT_KEPT.filter((name) => name !== "approval")}}`)}::text[]`;
const STEP = sql`floor(date_part('epoch', time) / ${sql.lit(SUMMARY_SECONDS)})::bigint`;
const CALLER = sql`case when record ?| '{tokens,estimatedTokens}'
  then jsonb_build_object('sandbox', record -> 'sandbox', 'user', record -> 'user') end`;
const SUMS = KINDS.map((kind) => sql`sum((record -> 'tokens' -> ${sql.lit(kind)})::float8) as ${sql.ref(kind)}`);
const TOKENS = KINDS.map((kind) => sql`${sql.lit(kind)}, coalesce(sum(${sql.ref(kind)}), 0)`);

interface Gap {
  uid: string;
  after: string | null;
  before: string | null;
}

/** Each namespace's stretches without a summary. It finds the namespaces by leaping through an index. */
const GAPS = sql<Gap>`
  with recursive namespaces (uid) as (
    select min(namespace_uid) from audit
    union all select (select min(namespace_uid) from audit where namespace_uid > uid) from namespaces where uid is not null),
  starts as (
    select namespace_uid as uid, from_id, to_id from audit_summaries
    union all select uid, null, null from namespaces where uid is not null)
  select * from (select uid, lag(to_id) over (partition by uid order by from_id) as after, from_id as before from starts) gaps
  where (after = before) is not true`;

/** Resolves to the end of the new summary, if the gap begins with a whole slice of settled rows. */
async function summarizeFirst(db: Database, { uid, after, before }: Gap): Promise<string | undefined> {
  const rows = sql`from audit where namespace_uid = ${uid} ${after ? sql`and id >= ${after}` : sql``}`;
  const {
    rows: [next],
  } = await sql<{ id: string; settled: boolean }>`
    select id, ${SETTLED} as settled from audit where id = (
      select id ${rows} ${before ? sql`and id <= ${before}` : sql``} order by id offset ${sql.lit(SLICE_ROWS)} limit 1)`.execute(
    db,
  );
  if (!next?.settled) return undefined;

  const write = sql`
    with slice as (
      select ${KIND} as kind, ${STEP} as step, ${CALLER} as caller, sum(${COUNT}) as number, ${sql.join(SUMS)},
        sum((record -> 'estimatedTokens')::float8) as estimated
      ${rows} and id < ${next.id} group by 1, 2, 3),
    span as (select (select id ${rows} order by id limit 1) as from_id),
    kinds as (
      select kind as record, jsonb_object_agg(step, number) as counts
      from (select kind, step, sum(number) as number from slice group by 1, 2) steps group by 1),
    calls as (
      select kind || caller || jsonb_build_object(
        'tokens', jsonb_build_object(${sql.join(TOKENS)}), 'estimatedTokens', coalesce(sum(estimated), 0)) as record
      from slice where caller is not null group by kind, caller)
    insert into audit_summaries
    select ${uid}, from_id, ${next.id},
      (select jsonb_agg(kinds) from kinds having count(*) <= ${sql.lit(MAX_KINDS)}),
      (select coalesce(jsonb_agg(record), '[]') from calls having count(*) <= ${sql.lit(MAX_KINDS)})
    from span where from_id < ${next.id} and not exists (
      select from audit_summaries other where namespace_uid = ${uid} and other.from_id < ${next.id} and to_id > span.from_id)`;

  return db
    .transaction()
    .setIsolationLevel("read committed")
    .execute(async (db) => {
      const free = await sql`select where pg_try_advisory_xact_lock(${sql.lit(LOCK)})`.execute(db);
      return free.rows.length > 0 && (await write.execute(db)).numAffectedRows ? next.id : undefined;
    });
}

/** What another process is in the way of waits for the next call. */
export async function summarizeAudit(db: Database, signal?: AbortSignal): Promise<void> {
  for (const gap of (await GAPS.execute(db)).rows)
    for (let end = await summarizeFirst(db, gap); end && !signal?.aborted; )
      end = await summarizeFirst(db, { ...gap, after: end });
}

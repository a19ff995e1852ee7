import { type RawBuilder, sql } from "kysely";
import type { Page } from "../approvals/read.ts";
import type { Database } from "../store/database.ts";
import type { EgressRecord } from "../store/tables/audit.ts";
import { RESULTS, type Result } from "./record.ts";
import { auditText } from "./rows.ts";
import { type AuditFilter, IS_DROPPED, matching, RESULT } from "./search.ts";
import { COUNT, SUMMARY_SECONDS, type SummaryReader, slicesOf } from "./slices.ts";

interface Paging {
  limit: number;
  /** The `next` of the page before. */
  cursor?: string;
}

export interface AuditItem extends EgressRecord {
  id: string;
  time: string;
  result: Result;
  /** That of the record's approval, for as long as it is kept. */
  session?: string;
}

export interface UsageFilter {
  name?: string;
  sandbox?: string;
  user?: string;
}

export interface Usage {
  name: string;
  lastUsedAt: string;
  sandbox: string;
  user: string | null;
  host: string;
}

function pageOf<T>(found: T[], limit: number, cursorOf: (item: T) => string): Page<T> {
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { items: found.slice(0, limit), next: last === undefined ? null : cursorOf(last) };
}

/** An approval may be decided after its request has gone, and a record of schema 1 does not say who decided. */
async function withDeciders(db: Database, uid: string | undefined, items: AuditItem[]): Promise<AuditItem[]> {
  const ids = items.flatMap(({ approval }) => approval ?? []);
  if (ids.length === 0) return items;
  const rows = await db
    .selectFrom("approvals")
    .select(["id", "decided_by", "decided_via", "reason", "grant_id", "session"])
    .$if(uid !== undefined, (query) => query.where("namespace_uid", "=", uid ?? ""))
    .where("id", "in", ids)
    .execute();
  return items.map((item) => {
    const { decided_by, decided_via, reason, grant_id, session } = rows.find(({ id }) => id === item.approval) ?? {};
    if (!decided_via) return item;
    return {
      ...item,
      decidedBy: decided_by ?? undefined,
      decidedVia: decided_via,
      decisionReason: reason ?? undefined,
      grant: grant_id ?? undefined,
      session,
    };
  });
}

/** Newest first. Without a namespace, those of all, also of those that are disabled or gone. */
export async function listAudit(
  db: Database,
  namespaceUid: string | undefined,
  { limit, cursor, ...filter }: AuditFilter & Paging,
): Promise<Page<AuditItem>> {
  const items: AuditItem[] = [];
  const withMatches: SummaryReader<{ from_id: string }> = {
    column: "kinds",
    query: sql`select from_id from summaries where exists (
      select from jsonb_to_recordset(kinds) as kind(record jsonb) where ${matching(filter)})`,
    take: (rows) => rows.map(({ from_id }) => from_id),
  };
  for await (const slice of slicesOf(db, namespaceUid, filter, withMatches, cursor)) {
    const rows = await slice
      .where(matching(filter))
      .select(["id", "time", "record", RESULT.as("result")])
      .orderBy("id", "desc")
      .limit(limit + 1 - items.length)
      .execute();
    items.push(...rows.map(({ id, time, record, result }) => ({ id, time: time.toISOString(), ...record, result })));
    if (items.length > limit) break;
  }
  return pageOf(await withDeciders(db, namespaceUid, items), limit, ({ id }) => id);
}

/** The last use of each credential, by name. */
export async function listUsage(
  db: Database,
  namespaceUid: string,
  { limit, cursor, name, sandbox, user }: UsageFilter & Paging,
): Promise<Page<Usage>> {
  let query = db.selectFrom("usage").distinctOn("name").selectAll().where("namespace_uid", "=", namespaceUid);
  if (name) query = query.where("name", "=", auditText(name));
  if (sandbox) query = query.where("sandbox", "=", auditText(sandbox));
  if (user) query = query.where("user_name", "=", auditText(user));
  if (cursor) query = query.where("name", ">", auditText(cursor));
  const rows = await query
    .orderBy("name")
    .orderBy("used_at", "desc")
    .limit(limit + 1)
    .execute();
  const items = rows.map((row) => ({
    name: row.name,
    lastUsedAt: row.used_at.toISOString(),
    sandbox: row.sandbox,
    user: row.user_name || null,
    host: row.host,
  }));
  return pageOf(items, limit, (item) => item.name);
}

/** The records of one interval, which starts at `time`, by result. */
export type Count = Record<Result, number> & { time: string };

type Tally = { bucket: number; result: Result; number: number };

const NONE = Object.fromEntries(RESULTS.map((result) => [result, 0])) as Record<Result, number>;

/**
 * Oldest first. Intervals are counted from the Unix epoch, and empty ones are left out. Nobody knows what a dropped
 * record held, so those count under any filter but the period, the sandbox and the user.
 */
export async function countAudit(db: Database, uid: string, filter: AuditFilter, seconds: number): Promise<Count[]> {
  const counted = sql<boolean>`(${matching(filter)} or ${IS_DROPPED})`;
  const bucketOf = (epoch: RawBuilder<unknown>): RawBuilder<number> => sql`floor(${epoch} / ${sql.lit(seconds)})`;
  const counts = new Map<number, Count>();
  function take(rows: Tally[]): undefined {
    for (const { bucket, result, number } of rows) {
      const count = counts.get(bucket) ?? { time: new Date(bucket * seconds * 1000).toISOString(), ...NONE };
      count[result] += number;
      counts.set(bucket, count);
    }
  }
  const query = sql<Tally>`
    with kinds as materialized (
      select ${RESULT} as result, counts
      from summaries, jsonb_to_recordset(kinds) as kind(record jsonb, counts jsonb) where ${counted})
    select ${bucketOf(sql`key::float8 * ${sql.lit(SUMMARY_SECONDS)}`)} as bucket, result, sum(value::float8) as number
    from kinds, jsonb_each(counts) group by 1, 2`;
  const columns = [
    bucketOf(sql`date_part('epoch', time)`).as("bucket"),
    RESULT.as("result"),
    sql<number>`sum(${COUNT})::float8`.as("number"),
  ] as const;
  const reader = seconds % SUMMARY_SECONDS === 0 ? ({ column: "kinds", query, take } as const) : undefined;
  for await (const slice of slicesOf(db, uid, filter, reader))
    take(await slice.where(counted).select(columns).groupBy(["bucket", "result"]).execute());
  return [...counts].sort(([one], [other]) => one - other).map(([, count]) => count);
}

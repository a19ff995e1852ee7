import { type SelectQueryBuilder, sql } from "kysely";
import type { Page } from "../approvals/read.ts";
import type { Database, Tables } from "../store/database.ts";
import type { EgressRecord } from "../store/tables/audit.ts";
import { auditText, firstIdAt } from "./rows.ts";

/** The fields of a record that a list can be narrowed by. */
export const AUDIT_FIELDS = [
  "event",
  "sandbox",
  "user",
  "host",
  "method",
  "target",
  "action",
  "policy",
  "reason",
  "approval",
] as const;

/** The most rows that one statement looks at. The built-in database runs one at a time, and approvals wait behind it. */
const SLICE_ROWS = 10_000;

type Rows = SelectQueryBuilder<Tables, "audit", object>;

interface Paging {
  limit: number;
  /** The `next` of the page before. */
  cursor?: string;
}

/** An empty value filters nothing. `since` includes its instant, and `until` does not. */
export interface AuditFilter extends Partial<Record<(typeof AUDIT_FIELDS)[number] | "injected", string>> {
  since?: Date;
  until?: Date;
}

export type AuditItem = EgressRecord & { id: string; time: string };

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

function auditRows(db: Database, namespaceUid: string, { since, until, injected, ...fields }: AuditFilter): Rows {
  let query = db.selectFrom("audit").where("namespace_uid", "=", namespaceUid);
  for (const field of AUDIT_FIELDS) {
    const wanted = fields[field];
    if (wanted) query = query.where(sql`record ->> ${sql.lit(field)}`, "=", auditText(wanted));
  }
  if (injected) query = query.where(sql<boolean>`record -> 'injected' ? ${auditText(injected)}`);
  if (since) query = query.where("id", ">=", firstIdAt(since));
  if (until) query = query.where("id", "<", firstIdAt(until));
  return query;
}

/** The rows that match, before a cursor, as one query for each slice of an index. Newest first. */
async function* slicesOf(db: Database, uid: string, filter: AuditFilter, cursor?: string): AsyncGenerator<Rows> {
  const { since, until, sandbox, user } = filter;
  const indexed = auditRows(db, uid, { since, until, ...(sandbox ? { sandbox } : { user }) });
  let end = cursor;
  do {
    const below = (rows: Rows): Rows => (end ? rows.where("id", "<", end) : rows);
    const first = await below(indexed)
      .select("id")
      .orderBy("id", "desc")
      .offset(SLICE_ROWS - 1)
      .limit(1)
      .executeTakeFirst();
    const slice = below(auditRows(db, uid, filter));
    yield first ? slice.where("id", ">=", first.id) : slice;
    end = first?.id;
  } while (end);
}

/** Newest first. */
export async function listAudit(
  db: Database,
  namespaceUid: string,
  { limit, cursor, ...filter }: AuditFilter & Paging,
): Promise<Page<AuditItem>> {
  const items: AuditItem[] = [];
  for await (const slice of slicesOf(db, namespaceUid, filter, cursor)) {
    const wanted = limit + 1 - items.length;
    const rows = await slice.select(["id", "time", "record"]).orderBy("id", "desc").limit(wanted).execute();
    items.push(...rows.map(({ id, time, record }) => ({ id, time: time.toISOString(), ...record })));
    if (items.length > limit) break;
  }
  return pageOf(items, limit, ({ id }) => id);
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

/** The recorded requests of one interval, which starts at `time`. `allowed` are those that needed no approval. */
export interface Count {
  time: string;
  allowed: number;
  approved: number;
  refused: number;
}

/** Oldest first. Intervals are counted from the Unix epoch, and empty ones are left out. */
export async function countAudit(db: Database, uid: string, filter: AuditFilter, seconds: number): Promise<Count[]> {
  const passed = sql`record ->> 'event' = 'egress_allow'`;
  const columns = [
    sql<Date>`to_timestamp(floor(extract(epoch from time) / ${sql.lit(seconds)}) * ${sql.lit(seconds)})`.as("start"),
    sql<number>`count(*) filter (where ${passed} and not record ? 'approval')::int`.as("allowed"),
    sql<number>`count(*) filter (where ${passed} and record ? 'approval')::int`.as("approved"),
    sql<number>`count(*) filter (where not ${passed})::int`.as("refused"),
  ] as const;
  const counts = new Map<number, Count>();
  for await (const slice of slicesOf(db, uid, filter)) {
    for (const { start, ...found } of await slice.select(columns).groupBy("start").execute()) {
      const count = counts.get(start.getTime()) ?? { time: start.toISOString(), allowed: 0, approved: 0, refused: 0 };
      for (const kind of ["allowed", "approved", "refused"] as const) count[kind] += found[kind];
      counts.set(start.getTime(), count);
    }
  }
  return [...counts].sort(([one], [other]) => one - other).map(([, count]) => count);
}

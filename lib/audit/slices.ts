// How a query gets through a period of the audit: a slice of an index at a time, or by the summaries of slices.
import { type RawBuilder, type SelectQueryBuilder, sql } from "kysely";
import type { Database, Tables } from "../store/database.ts";
import { firstIdAt } from "./rows.ts";
import { AUDIT_FILTERS, type AuditFilter, matching } from "./search.ts";

/** The most rows that one statement looks at. The built-in database runs one at a time, and approvals wait behind it. */
export const SLICE_ROWS = 10_000;
/** How many summaries one statement looks at. */
const SUMMARIES = 20;
/** A summary counts in steps of this length. */
export const SUMMARY_SECONDS = 1800;

/** How many records a row stands for. */
export const COUNT = sql<number>`coalesce((record ->> 'count')::int, 1)`;

/** The fields that a summary leaves out of its records. To keep one more, a migration must delete the summaries. */
export const NOT_KEPT =
  `sandbox user approval count tokens estimatedTokens durationMs namespace port targetKind rule status
  detail decisionReason`.split(/\s+/);

type Rows = SelectQueryBuilder<Tables, "audit", object>;

export interface SummaryReader<Row> {
  column: "kinds" | "calls";
  /** A query of `summaries`, which have `from_id` and that column. */
  query: RawBuilder<Row>;
  /** Takes its rows. It may return the `from_id` of the summaries whose slices it must read all the same. */
  take(rows: Row[]): string[] | undefined;
}

/** From the first id, and before the second. Without dashes, ids compare as texts. */
type Span = [from: string | undefined, to: string | undefined];

const bare = (id: string): string => id.replaceAll("-", "");

/** What is left to read of a span once the reader has had its summaries. Newest first. */
async function* unsummarized<Row>(
  db: Database,
  uid: string,
  [from, to]: Span,
  reader: SummaryReader<Row>,
): AsyncGenerator<Span> {
  const column = sql.ref(reader.column);
  for (let end = to; ; ) {
    const { rows } = await sql<{ spans: [string, string][] | null; found: Row[] | null }>`
      with summaries as (
        select from_id, to_id, ${column} from audit_summaries where namespace_uid = ${uid} and ${column} is not null
          ${from ? sql`and from_id >= ${from}` : sql``} ${end ? sql`and to_id <= ${end}` : sql``}
        order by from_id desc limit ${sql.lit(SUMMARIES)})
      select (select json_agg(array[from_id, to_id] order by from_id desc) from summaries) as spans,
        (select json_agg(found) from (${reader.query}) found) as found`.execute(db);
    const spans = rows[0]?.spans ?? [];
    const wanted = reader.take(rows[0]?.found ?? []) ?? [];
    for (const [first, next] of spans) {
      yield [bare(wanted.includes(first) ? first : next), end];
      end = bare(first);
    }
    if (spans.length < SUMMARIES) return yield [from, end];
  }
}

/**
 * The rows of the filter's period, sandbox and user, before a cursor, as one query for each slice of an index. Newest
 * first. Those that the reader has got from summaries are left out.
 */
export async function* slicesOf<Row>(
  db: Database,
  uid: string | undefined,
  filter: AuditFilter,
  reader?: SummaryReader<Row>,
  cursor?: string,
): AsyncGenerator<Rows> {
  const { since, until, sandbox, user } = filter;
  let indexed: Rows = db.selectFrom("audit");
  // Only the id has an index across namespaces.
  if (uid !== undefined)
    indexed = indexed.where("namespace_uid", "=", uid).where(matching(sandbox ? { sandbox } : { user }));
  const ends = [...(until ? [firstIdAt(until)] : []), ...(cursor ? [bare(cursor)] : [])];
  const whole: Span = [since && firstIdAt(since), ends.sort()[0]];
  const isKept = AUDIT_FILTERS.every((name) => !filter[name] || !NOT_KEPT.includes(name));

  for await (let [from, end] of reader && isKept && uid !== undefined
    ? unsummarized(db, uid, whole, reader)
    : [whole]) {
    if (from !== undefined && from === end) continue;
    const span = from ? indexed.where("id", ">=", from) : indexed;
    do {
      const rest: Rows = end ? span.where("id", "<", end) : span;
      const first = await rest
        .select("id")
        .orderBy("id", "desc")
        .offset(SLICE_ROWS - 1)
        .limit(1)
        .executeTakeFirst();
      const slice = rest.where(matching(uid === undefined ? { sandbox, user } : { user: sandbox && user }));
      yield first ? slice.where("id", ">=", first.id) : slice;
      if (filter.signal?.aborted) return;
      end = first?.id;
    } while (end);
  }
}

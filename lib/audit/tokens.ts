import { sql } from "kysely";
import type { Database } from "../store/database.ts";
import { costOf, KINDS, sumOf, type Tokens } from "../usage/tokens.ts";
import { type AuditFilter, matching } from "./search.ts";
import { slicesOf } from "./slices.ts";

/** What one sandbox has used of one model. */
export interface TokenTotal extends Tokens {
  sandbox: string;
  user: string | null;
  model: string | null;
  /** What budgets were charged for calls without a report. */
  estimated: number;
}

/** Those that have used less than the first so many are summed up in a last item, whose sandbox is empty. */
const MAX_TOTALS = 200;

const NOBODY: TokenTotal = { sandbox: "", user: null, model: null, input: 0, cached: 0, output: 0, estimated: 0 };

const added = (one: TokenTotal, other: TokenTotal): TokenTotal => ({
  ...one,
  ...sumOf(one, other),
  estimated: one.estimated + other.estimated,
});

/** The largest first. */
export async function totalTokens(db: Database, uid: string, filter: AuditFilter): Promise<TokenTotal[]> {
  const names = ["sandbox", "user", "model"] as const;
  const columns = [
    ...names.map((name) => sql`record ->> ${sql.lit(name)}`.as(name)),
    ...KINDS.map((kind) => sql`coalesce(sum((record -> 'tokens' -> ${sql.lit(kind)})::float8), 0)`.as(kind)),
    sql`coalesce(sum((record -> 'estimatedTokens')::float8), 0)`.as("estimated"),
  ];
  const totals = new Map<string, TokenTotal>();
  function take(rows: TokenTotal[]): undefined {
    for (const row of rows) {
      const key = JSON.stringify(names.map((name) => row[name]));
      totals.set(key, added(row, totals.get(key) ?? NOBODY));
    }
  }
  const query = sql<TokenTotal>`
    select ${sql.join(columns)} from summaries, jsonb_array_elements(calls) as call(record)
    where ${matching(filter)} group by 1, 2, 3`;
  for await (const slice of slicesOf(db, uid, filter, { column: "calls", query, take })) {
    const calls = slice.where(sql<boolean>`(record ? 'tokens' or record ? 'estimatedTokens')`).where(matching(filter));
    take((await calls.select(columns).groupBy(sql`1, 2, 3`).execute()) as TokenTotal[]);
  }
  const sorted = [...totals.values()].sort(
    (one, other) => costOf(other) + other.estimated - costOf(one) - one.estimated,
  );
  const rest = sorted.splice(MAX_TOTALS);
  return rest.length > 0 ? [...sorted, rest.reduce(added, NOBODY)] : sorted;
}

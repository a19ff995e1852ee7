// npm run bench:audit: what the Activity page's queries cost, with a million records of 30 days in one namespace.
// It measures PostgreSQL's CPU time, once housekeeping has made its summaries.
import { readFileSync } from "node:fs";
import { Command } from "commander";
import { sql } from "kysely";
import pg from "pg";
import { countAudit, listAudit } from "../lib/audit/read.ts";
import type { AuditFilter } from "../lib/audit/search.ts";
import { summarizeAudit } from "../lib/audit/summarize.ts";
import { totalTokens } from "../lib/audit/tokens.ts";
import { databaseOver } from "../lib/store/database.ts";
import { migrate } from "../lib/store/migrate.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { positive } from "./options.ts";
import { describeSetting, figure, median, type Setting, saveResult, table } from "./results.ts";

export interface AuditResult extends Setting {
  sizes: {
    rows: number;
    summariesMs: number;
    filters: { name: string; listMs: number; chartMs: number; tokensMs: number }[];
  }[];
}

const ROWS = 1_000_000;
const BATCH = 20_000;
const PERIOD_MS = 30 * 86_400_000;
/** A bar of the console's chart for that period. */
const BAR_SECONDS = 12 * 3600;
/** What every seventh record has instead. */
const MODEL_CALL = {
  ...{ host: "api.anthropic.com", method: "POST", target: "anthropic", action: "anthropic.messages", resource: null },
  ...{ injected: ["app:anthropic"], model: "a-model", tokens: { input: 900, cached: 20_000, output: 300 } },
};
const FILTERS: Record<string, AuditFilter> = {
  "One of 200 sandboxes": { sandbox: "agent-7" },
  "The same, and a search": { sandbox: "agent-7", search: "merge" },
  "One of 50 users": { user: "user-7" },
  "All sandboxes": {},
  "The same, and a search that finds nothing": { search: "absent" },
};

const { rows: most } = new Command("npm run bench:audit --")
  .option("--rows <count>", "the large size, of which the small one is a tenth", positive, ROWS)
  .parse()
  .opts<{ rows: number }>();
const postgres = await startPostgres();
// Tidegate's own pool renews its connections, which take their CPU time with them.
const db = databaseOver(new pg.Pool({ connectionString: postgres.url, max: 1, idleTimeoutMillis: 0 }));
await migrate(db);
const since = new Date(Date.now() - PERIOD_MS);

/** The CPU time of this script's connections, which other work on the machine changes less than it does a clock. */
async function databaseMs(): Promise<number> {
  const { rows } = await sql<{ pid: number }>`
    select pid from pg_stat_activity where backend_type = 'client backend'`.execute(db);
  return rows.reduce(
    (sum, { pid }) => sum + Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8"), 10) / 1e6,
    0,
  );
}

async function cost(work: () => Promise<unknown>, count = 3): Promise<number> {
  const runs: number[] = [];
  while (runs.length < count) {
    const before = await databaseMs();
    await work();
    runs.push((await databaseMs()) - before);
  }
  return median(runs);
}

async function fill(rows: number): Promise<void> {
  await sql`truncate audit, audit_summaries`.execute(db);
  for (let first = 0; first < rows; first += BATCH) {
    await sql`
      insert into audit
      select (lpad(to_hex(ms), 12, '0') || lpad(to_hex(n), 20, '0'))::uuid, 'bench', to_timestamp(ms / 1000.0),
        jsonb_build_object(
          'event', 'egress_allow', 'namespace', 'bench', 'sandbox', 'agent-' || n % 200, 'user', 'user-' || n % 50,
          'host', 'api.github.com', 'port', 443, 'method', 'GET', 'targetKind', 'ExternalApp', 'target', 'github',
          'action', case when n % 97 = 0 then 'github.pulls.merge' else 'github.pulls.read' end, 
          'resource', 'acme/shop-' || n % 23,
          'policy', 'ALWAYS', 'rule', 'default', 'reason', 'allowed', 'status', 200, 'injected', array['app:github'],
          'durationMs', 80)
          || case when n % 7 > 0 then '{}' else ${JSON.stringify(MODEL_CALL)}::jsonb end
      from generate_series(${first}::int, ${Math.min(first + BATCH, rows) - 1}::int) n,
        lateral (select ${since.getTime()}::bigint + n::bigint * ${PERIOD_MS} / ${rows} as ms) moment`.execute(db);
  }
  await sql`analyze audit`.execute(db);
}

try {
  const result: AuditResult = { ...describeSetting(), sizes: [] };
  for (const rows of [most / 10, most].map(Math.ceil)) {
    await fill(rows);
    const summariesMs = await cost(() => summarizeAudit(db), 1);
    const filters = [];
    for (const [name, filter] of Object.entries(FILTERS)) {
      const listMs = await cost(() => listAudit(db, "bench", { ...filter, since, limit: 50 }));
      const chartMs = await cost(() => countAudit(db, "bench", { ...filter, since }, BAR_SECONDS));
      const tokensMs = await cost(() => totalTokens(db, "bench", { ...filter, since }));
      filters.push({ name, listMs, chartMs, tokensMs });
    }
    result.sizes.push({ rows, summariesMs, filters });
    const cells = filters.map(({ name, ...times }) => [name, ...Object.values(times).map(figure)]);
    const head = ["Filter", "The first 50 rows, ms", "The chart, ms", "The tokens, ms"];
    console.log(`${rows} rows, whose summaries took ${figure(summariesMs)} ms\n\n${table(head, cells)}\n`);
  }
  console.log(`${result.machine}\nWritten to ${saveResult(most === ROWS ? "audit.json" : "audit-trial.json", result)}`);
} finally {
  await db.destroy();
  await postgres.stop();
}

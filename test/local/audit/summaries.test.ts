// Whatever is asked of the audit, its summaries give the answer that its rows give.
import { sql } from "kysely";
import { expect, test } from "vitest";
import { countAudit, listAudit } from "../../../lib/audit/read.ts";
import { summarizeAudit } from "../../../lib/audit/summarize.ts";
import { totalTokens } from "../../../lib/audit/tokens.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";

const backend = pgliteBackend();
const START = Date.UTC(2026, 0, 1);
const at = (row: number) => new Date(START + row * 10_000);
const RARE = [
  { event: "egress_block", reason: "policy_denied", policy: "DENY", action: "repos.delete", resource: "acme/shop" },
  {
    approval: "a1",
    grant: "g1",
    decidedBy: "ada",
    otherResources: ["acme/site"],
    injected: ["app:github"],
    method: "PUT",
  },
  { reason: "audit_dropped", count: 7 },
  { reason: "upstream_error", others: [{ action: "Pulls.Merge" }], target: "github" },
  { lookup: true },
  { stop: "s1" },
  { tokens: { input: 5, cached: 20, output: 3 }, model: "m", user: "ada" },
  { estimatedTokens: 9 },
];
/** Each but the last two finds some of the rare records only. */
const FILTERS = [
  { event: "egress_block", policy: "DENY", action: "repos.delete", reason: "policy_denied", host: "a.test" },
  { grant: "g1", decidedBy: "ada", resource: "acme/site", injected: "app:github", method: "PUT", result: "approved" },
  { search: "merge", target: "github" },
  { approval: "a1" },
  { since: at(5), until: at(20_001) },
  {},
];

const insert = (db, first: number, last: number, writer = "0") =>
  sql`
    insert into audit
    select (lpad(to_hex(ms), 12, '0') || lpad(${writer}, 20, '0'))::uuid, 'uid', to_timestamp(ms / 1000),
      jsonb_build_object('event', 'egress_allow', 'host', 'a.test', 'sandbox', 'agent-' || n % 3)
        || coalesce(${JSON.stringify(RARE)}::text::jsonb -> (n % 2500), '{}')
    from generate_series(${first}::int, ${last}::int) n, lateral (select ${START}::bigint + n * 10000::bigint as ms) moment`.execute(
    db,
  );

async function answers(db, filter) {
  const first = await listAudit(db, "uid", { ...filter, limit: 5 });
  const second = await listAudit(db, "uid", { ...filter, limit: 5, cursor: first.next });
  const tokens = (await totalTokens(db, "uid", filter)).map((total) => JSON.stringify(total)).sort();
  return { first, second, tokens, counts: await countAudit(db, "uid", filter, 3 * 3600) };
}

test("summaries answer as the rows do, and none outlasts a change to its rows", async () => {
  const [{ db }] = backend();
  const summaries = async () => (await db.selectFrom("audit_summaries").select("from_id").execute()).length;
  const all = () => Promise.all(FILTERS.map((filter) => answers(db, filter)));
  await insert(db, 0, 20_009);
  const expected = await all();
  expect(expected.map(({ first }) => first.items.length)).toEqual(FILTERS.map(() => 5));
  await summarizeAudit(db);
  await summarizeAudit(db);
  expect([await summaries(), await all()]).toEqual([2, expected]);

  const total = async () => (await countAudit(db, "uid", {}, 3600)).reduce((sum, { allowed }) => sum + allowed, 0);
  const before = await total();
  await insert(db, 100, 100, "1");
  expect([await summaries(), await total()]).toEqual([1, before + 1]);
  await summarizeAudit(db);
  expect([await summaries(), await total()]).toEqual([2, before + 1]);
  await sql`update audit set record = record || '{"count": 3}' where time = ${at(15_100)}`.execute(db);
  expect([await summaries(), await total()]).toEqual([1, before + 3]);
  await summarizeAudit(db);
  await sql`update audit set namespace_uid = 'other' where time = ${at(15_100)}`.execute(db);
  expect([await summaries(), await total()]).toEqual([1, before]);
  await sql`delete from audit where time = ${at(200)}`.execute(db);
  expect([await summaries(), await total()]).toEqual([0, before - 1]);
});

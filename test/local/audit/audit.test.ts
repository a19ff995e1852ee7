import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { AuditWriter } from "../../../lib/audit/audit-writer.ts";
import { AuditQueue } from "../../../lib/audit/queue.ts";
import { countAudit } from "../../../lib/audit/read.ts";
import { idMaker } from "../../../lib/audit/rows.ts";
import { keepHouse } from "../../../lib/maintenance/housekeeping.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";

const backend = pgliteBackend();
const DAY_MS = 24 * 60 * 60 * 1000;
const allowed = (fields) => ({ event: "egress_allow", sandbox: "agent", user: "ada", host: "a.test", ...fields });

async function worldWith(records) {
  const w = await createWorld(backend());
  const writer = new AuditWriter(w.store);
  for (const record of records) writer.audit(record, w.tenants[0].uid);
  await writer.close();
  return { ...w, list: async (path, options) => (await w.api("GET", path, undefined, options)).body };
}

test("pages give each row once, newest first, and only to its tenant", async () => {
  const { list } = await worldWith(Array.from({ length: 601 }, (_, durationMs) => allowed({ durationMs })));
  const seen = [];
  for (let cursor = ""; cursor !== null; ) {
    const { items, next } = await list(`audit?limit=200&cursor=${cursor}`);
    seen.push(...items.map(({ durationMs }) => durationMs));
    cursor = next;
  }
  expect(seen).toEqual(Array.from({ length: 601 }, (_, index) => 600 - index));
  expect(await list("audit", { namespace: "team-b" })).toEqual({ items: [], next: null });
});

test("text of any script is stored as it came, in every batch", async () => {
  const users = Array.from({ length: 1100 }, (_, index) => `${"é世🌊".repeat(index % 9)}"${index}`);
  const { store, tenants } = await worldWith(users.map((user) => allowed({ user })));
  const rows = await store.db
    .selectFrom("audit")
    .selectAll()
    .where("namespace_uid", "=", tenants[0].uid)
    .orderBy("id")
    .execute();
  expect(rows.map(({ record }) => record.user)).toEqual(users);
});

test("a search and a count take in every row of a table that is read in slices", async () => {
  const { store, tenants, list } = await worldWith([]);
  await sql`
    insert into audit select lpad(to_hex(n), 32, '0')::uuid, ${tenants[0].uid}, to_timestamp(n),
      jsonb_build_object('event', 'egress_allow', 'durationMs', n, 'host', case when n % 5000 < 2 then 'rare.test' end)
    from generate_series(1, 30000) n`.execute(store.db);
  const found = async (query) => (await list(`audit?host=rare.test&${query}`)).items.map((any) => any.durationMs);
  const rare = [30000, 25001, 25000, 20001, 20000, 15001, 15000, 10001, 10000, 5001, 5000, 1];
  expect([await found("limit=50"), await found("limit=5")]).toEqual([rare, rare.slice(0, 5)]);
  expect((await countAudit(store.db, tenants[0].uid, {}, 12_000)).map((any) => any.allowed)).toEqual([
    11999, 12000, 6001,
  ]);
  const abandoned = await countAudit(store.db, tenants[0].uid, { signal: AbortSignal.abort() }, 100_000);
  expect(abandoned).toMatchObject([{ allowed: 10_000 }]);
});

test("filters combine, and a bad one is named", async () => {
  const { list } = await worldWith([
    allowed({
      status: 1,
      target: "shop",
      action: "orders.read",
      policy: "ALWAYS",
      injected: ["app:shop", "claim:key"],
    }),
    allowed({ status: 2, event: "egress_block", target: "shop", policy: "DENY", reason: "policy_denied" }),
    allowed({ status: 3, sandbox: "other", user: "grace", host: "b.test", action: "it's \0 \ud800" }),
  ]);
  const oldest = (await list("audit")).items.at(-1).time;
  for (const [query, statuses] of Object.entries({
    "": [3, 2, 1],
    "target=shop": [2, 1],
    "target=shop&policy=DENY": [2],
    "event=egress_block": [2],
    "injected=claim:key": [1],
    "user=grace&sandbox=other&host=b.test": [3],
    "action=%00'": [],
    [`since=${oldest}`]: [3, 2, 1],
    [`until=${oldest}`]: [],
  }))
    expect([query, (await list(`audit?${query}`)).items.map(({ status }) => status)]).toEqual([query, statuses]);
  for (const query of ["since=yesterday", "limit=201", "cursor=x", "policy=deny", "hots=a.test"])
    expect(await list(`audit?${query}`)).toMatchObject({
      error: "bad_request",
      message: expect.stringContaining(query.split("=")[0]),
    });
});

test("usage has each name's last use, overall or by sandbox", async () => {
  const { list } = await worldWith([
    allowed({ injected: ["claim:key", "app:shop"] }),
    allowed({ injected: ["claim:key"], host: "b.test" }),
    allowed({ injected: ["secret:llm"], sandbox: "warm", user: undefined }),
  ]);
  expect(await list("usage?limit=2")).toMatchObject({
    items: [
      { name: "app:shop", host: "a.test" },
      { name: "claim:key", host: "b.test" },
    ],
    next: "claim:key",
  });
  for (const query of ["cursor=claim:key", "sandbox=warm", "name=secret:llm"])
    expect((await list(`usage?${query}`)).items).toMatchObject([{ name: "secret:llm", user: null }]);
});

test("the queue is bounded, and one sandbox's flood takes no room from another", () => {
  const queue = new AuditQueue();
  const add = (fields, time = 0) => queue.add("a", allowed(fields), time, "");
  const taken = (count, fields) =>
    Array.from({ length: count }, (_, index) => add(fields(index))).filter((why) => !why);
  expect(taken(1500, () => ({ event: "egress_block" }))).toHaveLength(1000);
  expect([add({ event: "egress_block" }), add({ event: "egress_block" }, 1000)]).toEqual([
    "too_many_refusals",
    undefined,
  ]);
  taken(30_000, () => ({}));
  expect([queue.length, add({}), add({ sandbox: "quiet" })]).toEqual([10_000, "queue_full", undefined]);
  taken(30_000, (index) => ({ sandbox: `${index}` }));
  expect(queue.length).toBe(20_000);
  queue.remove(20_000);
  expect(add({})).toBeUndefined();
});

test("every drop is counted and logged, and a dropped row's use still counts", async () => {
  const { store, tenants, logged, list } = await worldWith([]);
  const writer = new AuditWriter(store);
  for (let index = 0; index < 10_002; index++) writer.audit(allowed({ injected: ["claim:key"] }), tenants[0].uid);
  writer.audit(allowed({ injected: ["claim:last"] }), tenants[0].uid);
  await writer.close();
  expect(writer.dropped).toBe(3);
  expect(logged).toMatchObject([{ event: "audit_dropped", sandbox: "agent", reason: "queue_full", count: 3 }]);
  expect((await list("usage?name=claim:last")).items).toHaveLength(1);
});

test("a writer that closes while the database refuses its rows waits to write them", async () => {
  const { store, tenants, logged, list } = await worldWith([]);
  const [{ uid }] = tenants;
  await sql`alter table audit add constraint refuse check (namespace_uid <> ${sql.lit(uid)})`.execute(store.db);
  const writer = new AuditWriter(store);
  writer.audit(allowed({ status: 200 }), uid);
  const closing = writer.close(120_000);
  await expect.poll(() => logged).toMatchObject([{ event: "database_error", during: "audit" }]);
  await sql`alter table audit drop constraint refuse`.execute(store.db);
  await closing;
  expect([writer.dropped, (await list("audit")).items]).toMatchObject([0, [{ status: 200 }]]);
});

test("retention removes old rows and decided approvals, and keeps what is pending and each last use", async () => {
  const w = await worldWith([allowed({ status: 200 })]);
  const { db } = w.store;
  const [{ uid: namespace_uid }] = w.tenants;
  const daysAgo = (days) => new Date(Date.now() - days * DAY_MS);
  for (const days of [8, 6]) {
    const time = daysAgo(days);
    await db
      .insertInto("audit")
      .values({ id: idMaker()(time), namespace_uid, time, record: { status: days } })
      .execute();
    const use = { namespace_uid, name: "claim:key", user_name: "ada", sandbox: `box-${days}`, host: "a.test" };
    await db
      .insertInto("usage")
      .values({ ...use, used_at: daysAgo(days + 100) })
      .execute();
  }
  const park = () => w.park({ fingerprint: randomUUID() });
  const [old, recent, pending] = [await park(), await park(), await park()];
  for (const { id } of [old, recent]) await w.reject(id);
  await w.age("approvals", old.id, "decided_at", "8 days");

  await keepHouse(w.store, { retentionDays: 7, owners: async () => [] }, new AbortController().signal);
  expect((await w.list("audit")).items.map(({ status }) => status)).toEqual([200, 6]);
  expect((await w.list("approvals")).items.map(({ id }) => id).sort()).toEqual([recent.id, pending.id].sort());
  const uses = await sql`select sandbox from usage where namespace_uid = ${namespace_uid}`.execute(db);
  expect(uses.rows).toEqual([{ sandbox: "box-6" }]);
});

import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { enter } from "../../../lib/approvals/enter.ts";
import { listGrants } from "../../../lib/approvals/grants.ts";
import { listApprovals } from "../../../lib/approvals/read.ts";
import { sessionOf } from "../../../lib/approvals/sessions.ts";
import { createLog } from "../../../lib/log.ts";
import { stepRotation } from "../../../lib/store/key-rotation.ts";
import { generateKey } from "../../../lib/store/keyring.ts";
import { MIGRATIONS, migrate, SCHEMA_VERSION, schemaState } from "../../../lib/store/migrate.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { SEALED } from "../../../lib/store/reseal.ts";
import { PERMISSIONS } from "../../../lib/store/void-permissions.ts";
import { action } from "../../local/approvals/suite/world.ts";
import { databases, dump, psql, TEST_KEY } from "./databases.ts";
import { expectLasting, fill, SHOP, snapshot } from "./rows.ts";

const STORED = join(import.meta.dirname, "stored");
const UID = "00000000-0000-4000-8000-000000000001";
const create = await databases();

const withLater = (up) => ({ ...MIGRATIONS, "900-later": { up } });
const addTable = (db) => sql`create table later (id int)`.execute(db);
const waitingFor = async (db, type) =>
  (await sql`select from pg_locks where not granted and locktype = ${type}`.execute(db)).rows.length;

test("every table gets rows, and this schema version has a stored dump", async () => {
  const { url, db, start } = await create();
  await fill(await start(), UID);
  expect(Object.entries(await snapshot(db)).filter(([, rows]) => rows.length === 0)).toEqual([]);
  const file = join(STORED, `schema-${SCHEMA_VERSION}.sql`);
  // Without comments, and without what only the psql and the server of that day would accept.
  if (process.env.STORE_DUMP)
    writeFileSync(file, dump(url).replace(/^(--|SET |\\(un)?restrict).*\n|^\n/gm, ""), { flag: "wx" });
  expect(existsSync(file), "run this test once with STORE_DUMP=1").toBe(true);
});

test.each(readdirSync(STORED).filter((name) => name.endsWith(".sql")))(
  "%s migrates and loses nothing",
  async (name) => {
    const { url, db, start } = await create(readFileSync(join(STORED, name), "utf8"));
    // As if it had been here all along, since a restore ends grants and sessions.
    psql(url, "update schema_state set written_by = pg_current_xact_id()::xid::text");
    const { schema_state: _, ...before } = await snapshot(db);
    const store = await start();
    const after = await snapshot(db);
    for (const [table, rows] of Object.entries(before))
      expect(after[table], table).toEqual(expect.arrayContaining(rows.map((row) => expect.objectContaining(row))));
    for (const [table, [key, column, namedBy = key]] of Object.entries(SEALED))
      for (const row of after[table])
        expect(store.keyring.open(Buffer.from(row[column].slice(2), "hex"), `${table}/${row[namedBy]}`)).toBeDefined();
    await expectLasting(store, UID);
    expect(await schemaState(db)).toEqual({ pending: [], ahead: false, restored: false, version: SCHEMA_VERSION });
  },
);

test("a grant from schema 1 covers any resource, and its approval waits for its retry as before", async () => {
  const { url, db, start } = await create(readFileSync(join(STORED, "schema-1.sql"), "utf8"));
  psql(url, "update schema_state set written_by = pg_current_xact_id()::xid::text");
  psql(url, "update grants set expires_at = now() + '1 hour'");
  psql(url, "update approvals set decided_at = now() where decision is not null");
  const store = await start();
  expect(await listGrants(db, UID)).toMatchObject([
    { sandbox: "agent", covers: [{ action: "approved", resources: null }] },
  ]);
  const approved = async () => (await listApprovals(store, UID, { state: "approved", limit: 9 })).items;
  expect(await approved()).toMatchObject([{ outcome: { state: "awaiting_retry" } }]);
  psql(url, "update approvals set consumed_at = now() where decision = 'APPROVED'");
  expect(await approved()).toMatchObject([{ outcome: { state: "unknown" } }]);

  const who = {
    namespace: "team-a",
    namespaceUid: UID,
    sandbox: "agent",
    sandboxUid: "new",
    user: "ada",
    target: SHOP,
  };
  const actions = [action({ id: "approved", resources: ["acme/shop"] })];
  const asked = { ...who, actions, request: { method: "POST", url: "" }, card: async () => ({}) };
  const session = await sessionOf(store, { ...who, sessionTag: "run" });
  await enter(store, { asked, session, deadline: new Date(Date.now() + 60_000), tickets: [], waiter: "a/b" });
  expect((await approved())[0]).toMatchObject({ decidedVia: "SESSION_GRANT" });
});

test("a restored dump permits nothing that it did, and neither a restart nor a vacuum counts as a restore", async () => {
  const original = await create();
  await fill(await original.start(), UID);
  const before = await snapshot(original.db);
  psql(original.url, "vacuum (full, freeze) schema_state");
  await original.start();
  expect(await snapshot(original.db)).toEqual(before);

  const { url, db, start } = await create(dump(original.url));
  const events = [];
  const log = createLog({ write: (line) => events.push(JSON.parse(line).event) });
  for (const one of [original.url, url, url]) await (await openPostgres(one, log)).destroy();
  expect(events).toEqual(["database_restored"]);
  await expectLasting(await start(), UID);
  const after = await snapshot(db);
  expect([...PERMISSIONS, "mcp_continuations"].flatMap((table) => after[table])).toEqual([]);
  const states = after.approvals.map(({ decision, consumed_at }) => [decision, consumed_at !== null]);
  expect(Object.fromEntries(states)).toEqual({ APPROVED: true, EXPIRED: false });
  expect((await schemaState(db)).restored).toBe(false);
});

test("a migration that dies midway leaves nothing, and of those that waited for it one does it", async () => {
  const { url, db } = await create();
  let runs = 0;
  let others = Promise.resolve([]);
  const later = withLater(async (db) => addTable(db, runs++));
  const dying = withLater(async (own) => {
    await addTable(own);
    others = Promise.all(Array.from({ length: 5 }, () => migrate(db, later)));
    await expect.poll(() => waitingFor(db, "advisory")).toBe(5);
    expect(psql(url, "select count(*) from pg_tables where schemaname = 'public'")).toBe("0\n");
    await sql`select pg_terminate_backend(pg_backend_pid())`.execute(own);
  });
  await expect(migrate(db, dying)).rejects.toThrow(/terminat|not queryable/);
  await others;
  expect([runs, (await schemaState(db, later)).pending]).toEqual([1, []]);
});

test("a migration that has to wait for a backup lets queries through meanwhile", async () => {
  const { db, start } = await create();
  await start();
  let migrating = Promise.resolve();
  await db.transaction().execute(async (backup) => {
    await sql`lock table approvals in access share mode`.execute(backup);
    migrating = migrate(
      db,
      withLater((db) => sql`alter table approvals add column later int`.execute(db)),
    );
    await expect.poll(() => waitingFor(db, "relation")).toBe(1);
    expect(await db.selectFrom("approvals").select("id").execute()).toEqual([]);
  });
  await migrating;
  expect(await db.selectFrom("approvals").select("later").execute()).toEqual([]);
});

test("the next release's schema is used as it is, but no key is retired there, and a later one is refused", async () => {
  const { url, db, start } = await create();
  const setVersion = (version) =>
    psql(url, `update schema_state set version = ${version}, written_by = pg_current_xact_id()::xid::text`);
  await migrate(db, withLater(addTable));
  setVersion(SCHEMA_VERSION + 1);
  const store = await start();
  expect(await schemaState(db)).toMatchObject({ ahead: true, version: SCHEMA_VERSION + 1 });

  store.keyring.load(`${generateKey()},${TEST_KEY}`);
  const rotate = async () => {
    for (let step = 0; step < 6; step++) await stepRotation(store, "old", new AbortController().signal);
  };
  await expect(rotate()).rejects.toThrow("keep the old key");

  setVersion(SCHEMA_VERSION + 2);
  await expect(migrate(db)).rejects.toThrow(`its schema has version ${SCHEMA_VERSION + 2}`);
});

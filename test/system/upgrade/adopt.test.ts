import { sql } from "kysely";
import { expect, test } from "vitest";
import { plan } from "../../../cli/adopt/plan.ts";
import { eraseCredentials, pruneCredentials } from "../../../lib/credentials/stored-credentials.ts";
import { eraseEntries, pruneEntries, readEntries } from "../../../lib/inject/stored-entries.ts";
import { adopt, countRows, countSuperseded } from "../../../lib/maintenance/adopt.ts";
import { firstUid, NAMESPACED, ORPHAN_DAYS, retireNamespaces } from "../../../lib/store/namespaces.ts";
import { databases, dump, psql } from "./databases.ts";
import { connect, expectLasting, fill, SHOP, snapshot, tokenOf } from "./rows.ts";

const create = await databases();

async function filled() {
  const store = await (await create()).start();
  await fill(store, "old-uid");
  await fill(store, "bystander-uid", "team-b");
  const move = (from, uid) =>
    store.db
      .transaction()
      .execute((db) =>
        adopt(db, store.keyring, [{ from, to: { uid, name: "team-a", installation: "second-cluster" } }]),
      );
  return { store, db: store.db, move };
}

test("no table keeps the old UID, what lasts is read under the new one, and nothing is permitted again", async () => {
  const { store, db, move } = await filled();
  const { rows } = await sql`select table_name from information_schema.columns join pg_tables on tablename = table_name
    where table_schema = 'public' and column_name = 'namespace_uid'`.execute(db);
  expect(rows.map((row) => row.table_name).sort(), "a new table needs a place in adopt").toEqual(NAMESPACED.toSorted());

  const [before, bystander] = [await snapshot(db), await countRows(db, "bystander-uid")];
  await move("old-uid", "next-uid");
  await move("next-uid", "new-uid");
  const { namespaces, ...after } = await snapshot(db);
  expect(JSON.stringify(after)).not.toMatch(/old-uid|next-uid/);
  expect(after.notifications.map(({ channel }) => channel)).toContain("new-uid/slack/team");
  expect([namespaces.length, await firstUid(db, "new-uid")]).toEqual([2, "old-uid"]);
  await expectLasting(store, "new-uid");
  const { grants, sessions, sign_ins, oauth_attempts, ...lasting } = bystander;
  expect([await countRows(db, "new-uid"), await countRows(db, "bystander-uid")]).toEqual([lasting, bystander]);
  const usable = after.approvals.filter(({ decision, consumed_at }) => decision !== "EXPIRED" && !consumed_at);
  expect(usable.map((row) => row.namespace_uid)).toEqual(["bystander-uid", "bystander-uid"]);
  expect(after.revision[0].pruned).toBeGreaterThan(before.revision[0].latest);
  await expect(move("old-uid", "new-uid")).rejects.toThrow("adopted or discarded meanwhile");
});

test("what a user has connected or disconnected under the new UID stays so", async () => {
  const { store, db, move } = await filled();
  for (const user of ["bo", "cy"]) await connect(store, "old-uid", user, "old");
  await fill(store, "new-uid");
  for (const user of ["ada", "bo"]) await connect(store, "new-uid", user, "new");
  await eraseCredentials(store, { namespaceUid: "new-uid", user: "bo", target: SHOP });
  const superseded = { mcp_tools: 1, user_credentials: 2, inject_entries: 1, seeded_apps: 1, usage: 1 };
  expect(await countSuperseded(db, "old-uid", "new-uid")).toEqual(superseded);
  await move("old-uid", "new-uid");
  const tokens = await Promise.all(["ada", "bo", "cy"].map((user) => tokenOf(store, "new-uid", user)));
  expect(tokens).toEqual(["new", undefined, "old"]);
  expect(await countRows(db, "new-uid")).toMatchObject({ audit: 2, approvals: 4, grants: 1, tallies: 1 });
});

test("what was erased under the new UID stays so, with no row there or after that row has been pruned", async () => {
  const { store, db, move } = await filled();
  for (const user of ["bo", "cy", "di"]) await connect(store, "old-uid", user, "old");
  await fill(store, "next-uid");
  await eraseCredentials(store, { namespaceUid: "next-uid", user: "ada", target: SHOP });
  await eraseCredentials(store, { namespaceUid: "next-uid", user: "bo" });
  await eraseCredentials(store, { namespaceUid: "next-uid", user: "cy", target: { ...SHOP, name: "crm" } });
  await eraseCredentials(store, { namespaceUid: "bystander-uid", user: "di" });
  await sql`delete from inject_entries where namespace_uid = 'next-uid'`.execute(db);
  await eraseEntries(store, "next-uid", "agent");
  await sql`update user_credentials set changed_at = now() - interval '1 day'`.execute(db);
  await pruneCredentials(db);
  expect(await countSuperseded(db, "old-uid", "next-uid")).toMatchObject({ user_credentials: 2, inject_entries: 1 });

  await move("next-uid", "new-uid");
  await move("old-uid", "new-uid");
  const tokens = await Promise.all(["ada", "bo", "cy", "di"].map((user) => tokenOf(store, "new-uid", user)));
  expect(tokens).toEqual([undefined, undefined, "old", "old"]);
  expect(await readEntries(store, { namespaceUid: "new-uid", sandbox: "agent", user: "ada" })).toEqual([]);
  await expectLasting(store, "bystander-uid");
});

test("a row that does not open stops it all, and is named", async () => {
  const { db, move } = await filled();
  await sql`update inject_entries set entries = entries || '\\x00'::bytea`.execute(db);
  const before = await snapshot(db);
  await expect(move("old-uid", "new-uid")).rejects.toThrow(/inject_entries\/.*old-uid.* does not decrypt/);
  expect(await snapshot(db)).toEqual(before);
});

test("rows are discarded only after their own installation has missed the namespace for a month on end", async () => {
  const { store, db } = await filled();
  const [before, bystander] = [await countRows(db, "old-uid"), await countRows(db, "bystander-uid")];
  const pass = (installation) => retireNamespaces(db, { installation, names: new Map([["bystander-uid", "team-b"]]) });
  const age = (column) =>
    sql`update namespaces set ${sql.ref(column)} = now() - ${ORPHAN_DAYS + 1} * interval '1 day'`.execute(db);
  await pass("first-cluster");
  await age("missing_since");
  expect(await pass("second-cluster")).toEqual({ discarded: [], unadopted: ["team-a"] });
  await age("checked_at");
  expect(await pass("first-cluster")).toEqual({ discarded: [], unadopted: [] });
  expect(await countRows(db, "old-uid")).toEqual(before);

  await age("missing_since");
  expect((await pass("first-cluster")).discarded).toEqual(["team-a"]);
  expect(await countRows(db, "old-uid")).toEqual({ audit: 1, approvals: 2, stops: 1 });
  expect(await countRows(db, "bystander-uid")).toEqual(bystander);
  await expectLasting(store, "bystander-uid");
});

const census = {
  installation: "here",
  names: new Map([
    ["new", "team-a"],
    ["live", "team-b"],
  ]),
};
const record = (uid, more = {}) => ({ uid, name: "team-a", installation: "there", missing_since: null, ...more });

test.each([
  ["was in use at the backup", [record("old")], {}, { action: "adopt", from: "old", to: "new" }],
  ["was deleted here", [record("old", { installation: "here" })], {}, { action: "leave" }],
  ["was deleted before the backup", [record("old", { missing_since: new Date() })], {}, { action: "leave" }],
  ["has no heir", [record("old", { name: "team-c" })], {}, { action: "leave" }],
  ["has a rival", [record("old"), record("older")], {}, { action: "leave" }],
  ["is named", [record("old", { installation: "here" })], { namespaces: ["team-b"], from: "old" }, { to: "live" }],
  ["is not wanted", [record("old")], { discard: "old" }, { action: "discard", to: undefined }],
])("the plan for a namespace that %s", (_, records, wish, step) => {
  expect(plan(records, census, { namespaces: [], ...wish })[0]).toMatchObject(step);
});

test.each([
  [{ namespaces: ["team-a"], from: "live" }, "which exists"],
  [{ discard: "live" }, "which exists"],
  [{ from: "old" }, "exactly one namespace"],
  [{ namespaces: ["team-a"], from: "typo" }, "No rows wait"],
  [{ namespaces: ["typo"] }, "no namespace typo"],
])("%j is refused", (wish, message) => {
  expect(() => plan([record("old"), record("live")], census, { namespaces: [], ...wish })).toThrow(message);
});

test("a backup from the eve of a deletion gives its rows their whole time again", async () => {
  const original = await create();
  await fill(await original.start(), "old-uid");
  psql(
    original.url,
    `update namespaces set missing_since = now() - interval '${ORPHAN_DAYS} days', checked_at = now();
    update inject_entries set missing_since = now() - interval '7 days'`,
  );
  const store = await (await create(dump(original.url))).start();
  await retireNamespaces(store.db, { installation: "first-cluster", names: new Map() });
  await pruneEntries(store, []);
  await expectLasting(store, "old-uid");
});

test("other tenants can store credentials until the history of every namespace has been moved", async () => {
  const { store, db } = await filled();
  const to = (uid) => ({ uid, name: uid, installation: "second-cluster" });
  const both = ["old-uid", "bystander-uid"].map((from) => ({ from, to: to(`heir-of-${from}`) }));
  let adopting = Promise.resolve();
  // The lock stands for a large audit table.
  await db.transaction().execute(async (holder) => {
    await sql`select from audit where namespace_uid = 'bystander-uid' for update`.execute(holder);
    adopting = db.transaction().execute((db) => adopt(db, store.keyring, both));
    await expect.poll(async () => (await sql`select from pg_locks where not granted`.execute(db)).rows).toHaveLength(1);
    await sql`select from revision for update nowait`.execute(db);
  });
  await adopting;
  for (const { to } of both) await expectLasting(store, to.uid);
});

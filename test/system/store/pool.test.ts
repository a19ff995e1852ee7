// Most of these wait for a timeout, so they run side by side, each through a relay of its own.
import { sql } from "kysely";
import { beforeAll, test } from "vitest";
import { createLog } from "../../../lib/log.ts";
import { DatabaseDown } from "../../../lib/store/database-down.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { startPostgres } from "../../support/postgres.ts";
import { until } from "../../support/rig/part.ts";
import { startRelay } from "../../support/rig/relay.ts";

const log = createLog({ write: () => {} });
let postgres: Awaited<ReturnType<typeof startPostgres>>;
let direct: Awaited<ReturnType<typeof openPostgres>>;

beforeAll(async () => {
  postgres = await startPostgres();
  direct = await openPostgres(postgres.url, log);
  await sql`create table notes (name text primary key)`.execute(direct);
  await sql`alter role tidegate set synchronous_commit = off`.execute(direct);
  return () => direct.destroy().then(postgres.stop);
});

async function open(onTestFinished) {
  const relay = await startRelay(postgres.url);
  const db = await openPostgres(relay.url, log);
  onTestFinished(() => db.destroy().then(relay.close));
  const note = (name, on = db) => sql`insert into notes values (${name})`.execute(on);
  await Promise.all([1, 2, 3].map(() => sql`select pg_sleep(0.05)`.execute(db)));
  return { relay, db, note };
}

const has = async (name) => (await sql`select from notes where name = ${name}`.execute(direct)).rows.length > 0;

test.concurrent("a silent server fails all callers together, until it is back", async ({ expect, onTestFinished }) => {
  const { relay, note } = await open(onTestFinished);
  relay.blackHole();
  const failures = await Promise.all(
    Array.from({ length: 30 }, (_, index) => note(`${index}`).catch((error) => error)),
  );
  expect(new Set(failures.map(({ message }) => message))).toEqual(new Set(["PostgreSQL has not answered for 3 s."]));
  await expect(note("meanwhile")).rejects.toMatchObject({ sent: false });
  relay.heal();
  await until("a write", () => note("back"));
  expect([await has("0"), await has("29"), await has("meanwhile")]).toEqual([false, false, false]);
});

test.concurrent("a slow query is not taken for a silent server", async ({ expect, onTestFinished }) => {
  const { db } = await open(onTestFinished);
  expect((await sql`select 1 as one from pg_sleep(5)`.execute(db)).rows).toEqual([{ one: 1 }]);
});

test.concurrent("a connection that timed out is never used again, nor its idle neighbours", async ({
  expect,
  onTestFinished,
}) => {
  const { relay, db, note } = await open(onTestFinished);
  relay.silence();
  await expect(db.transaction().execute((inside) => note("inside", inside))).rejects.toThrow(DatabaseDown);
  await until("the connections to close", () => relay.clients() === 0);
  await note("after");
  expect([await has("inside"), await has("after")]).toEqual([false, true]);
});

test.concurrent("a client that is cut off in a transaction loses its locks", async ({ expect, onTestFinished }) => {
  const { relay, db, note } = await open(onTestFinished);
  const cutOff = await db.startTransaction().execute();
  await note("contested", cutOff);
  relay.silence();
  await until("the lock", () => note("contested", direct));
  relay.drop();
  await expect(cutOff.rollback().execute()).rejects.toThrow(DatabaseDown);
});

test.concurrent("a connection to a server that has become a standby is replaced", async ({
  expect,
  onTestFinished,
}) => {
  const { db, note } = await open(onTestFinished);
  await db.connection().execute(async (one) => {
    await sql`set default_transaction_read_only = on`.execute(one);
    await expect(note("standby", one)).rejects.toThrow("read-only");
  });
  await note("standby");
  expect(await has("standby")).toBe(true);
});

test.concurrent("a commit waits for the disk, although the server's default is not to", async ({
  expect,
  onTestFinished,
}) => {
  const { db } = await open(onTestFinished);
  expect((await sql`show synchronous_commit`.execute(db)).rows).toEqual([{ synchronous_commit: "on" }]);
});

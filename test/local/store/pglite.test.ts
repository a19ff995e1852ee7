import { randomBytes } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { DatabaseDown } from "../../../lib/store/database-down.ts";
import { vacuuming } from "../../../lib/store/embedded/vacuum.ts";
import { openPglite } from "../../../lib/store/pglite.ts";
import { listReplicas, recordReplica } from "../../../lib/store/replicas.ts";
import { folderWith } from "../../support/cli.ts";

test("a database is made anew over one that was cut short, and is there when it is opened again", async () => {
  const parent = await mkdtemp(join(tmpdir(), "tidegate-pglite-"));
  onTestFinished(() => rm(parent, { recursive: true }));
  const folder = join(parent, "my state", "database");
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "PG_VERSION"), "1");
  await writeFile(`${folder}.unfinished`, "");
  const first = await openPglite(folder);
  await recordReplica(first, "kept", {});
  await first.destroy();
  const second = await openPglite(folder);
  expect(await listReplicas(second)).toMatchObject([{ name: "kept" }]);
  await second.destroy();
  await expect(listReplicas(second)).rejects.toThrow();
  expect(process.exitCode ?? 0).toBe(0);
});

async function openTemporary() {
  const folder = join(folderWith(), "database");
  const db = await openPglite(folder);
  onTestFinished(() => db.destroy());
  const mebibytes = (part) =>
    readdirSync(join(folder, part), { recursive: true })
      .map((name) => statSync(join(folder, part, name), { throwIfNoEntry: false })?.size ?? 0)
      .reduce((sum, size) => sum + size, 0) /
    2 ** 20;
  return { db, mebibytes };
}

test("the event loop turns while a statement runs", async () => {
  const { db } = await openTemporary();
  const statement = sql`select count(*) from generate_series(1, 1000000)`.execute(db).then(() => "statement");
  const turns = async () => {
    for (let turn = 0; turn < 20; turn++) await new Promise(setImmediate);
    return "turns";
  };
  expect(await Promise.race([statement, turns()])).toBe("turns");
  await statement;
});

test("the room of deleted rows goes back to the disk by itself, and the log stays short", async () => {
  const { db, mebibytes } = await openTemporary();
  const empty = mebibytes("base");
  await sql`
    insert into audit select lpad(to_hex(n), 32, '0')::uuid, 'uid', now(), jsonb_build_object('host', repeat('a', 1500))
    from generate_series(1, 30000) n`.execute(db);
  expect(mebibytes("base")).toBeGreaterThan(empty + 40);
  await sql`delete from audit where id <= lpad(to_hex(29900), 32, '0')::uuid`.execute(db);
  await expect.poll(() => mebibytes("base"), { timeout: 90_000, interval: 500 }).toBeLessThan(empty + 3);
  expect(mebibytes("pg_wal")).toBeLessThan(20);
  expect(await db.selectFrom("audit").select("id").execute()).toHaveLength(100);
});

test("long values that come and go do not make the files grow", async () => {
  const { db, mebibytes } = await openTemporary();
  const vacuum = vacuuming(db, () => Number.POSITIVE_INFINITY);
  const empty = mebibytes("base");
  await sql`create table bodies (round int, content bytea)`.execute(db);
  for (let round = 0; round < 12; round++) {
    await sql`insert into bodies values (${round}, ${randomBytes(2 ** 21)})`.execute(db);
    await sql`delete from bodies where round < ${round}`.execute(db);
    await vacuum(new AbortController().signal);
  }
  expect(mebibytes("base")).toBeLessThan(empty + 9);
  expect(mebibytes("pg_wal")).toBeLessThan(20);
});

test("a database that has stopped starts again with what was committed, and without what was not", async () => {
  const { db } = await openTemporary();
  await recordReplica(db, "kept", {});
  const stopping = db.transaction().execute(async (tx) => {
    await recordReplica(tx, "lost", {});
    // Any error is then fatal.
    await sql`set exit_on_error = on`.execute(tx);
    await sql`select 1 / 0`.execute(tx);
  });
  await expect(stopping).rejects.toBeInstanceOf(DatabaseDown);
  expect(await listReplicas(db)).toMatchObject([{ name: "kept" }]);
});

import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { createLog } from "../../../lib/log.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { listReplicas } from "../../../lib/store/replicas.ts";
import { startPostgres } from "../../support/postgres.ts";

const log = createLog({ write: () => {} });

test("eight processes can start on an empty database at once", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  for (const db of await Promise.all(Array.from({ length: 8 }, () => openPostgres(`${postgres.url}\n`, log)))) {
    expect(await listReplicas(db)).toEqual([]);
    await db.destroy();
  }
});

test("a connection lost in a transaction fails that transaction only", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const db = await openPostgres(postgres.url, log);
  const doomed = db.transaction().execute((db) => sql`select pg_terminate_backend(pg_backend_pid())`.execute(db));
  await expect(doomed).rejects.toThrow();
  expect(await listReplicas(db)).toEqual([]);
  await db.destroy();
});

test("a failure to connect names the cause and not the password", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const url = postgres.url.replace("@", ":hunter2@");
  await expect(openPostgres(`${url}-typo`, log)).rejects.toThrow(
    /^Cannot use the PostgreSQL database: database "postgres-typo" does not exist\.$/,
  );
  await expect(openPostgres(url.replace("postgres://", ""), log)).rejects.toThrow(
    /^The database URL must start with postgres:\/\/\.$/,
  );
});

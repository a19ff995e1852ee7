import { sql } from "kysely";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { natsBus } from "../../../lib/bus/nats-bus.ts";
import { createLog } from "../../../lib/log.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { storeSuite } from "../../local/approvals/suite/suite.ts";
import { type Backend, createWorld } from "../../local/approvals/suite/world.ts";
import { startNats } from "../../support/nats.ts";
import { startPostgres } from "../../support/postgres.ts";

let postgres: Awaited<ReturnType<typeof startPostgres>>;
let backend: Backend;

beforeAll(async () => {
  postgres = await startPostgres();
  const nats = await startNats();
  const log = createLog({ write: () => {} });
  const connect = async () => ({ db: await openPostgres(postgres.url, log), bus: await natsBus(nats.url, log) });
  backend = await Promise.all([connect(), connect(), connect()]);
  return async () => {
    await Promise.all(backend.flatMap(({ db, bus }) => [db.destroy(), bus.close()]));
    await Promise.all([postgres.stop(), nats.stop()]);
  };
});

storeSuite(() => backend);

describe("outages", () => {
  test("a parked request outlasts a crash of the database", async () => {
    const w = await createWorld(backend);
    const { id, answer } = await w.park();
    await postgres.halt();
    await expect.poll(() => w.logged).toContainEqual(expect.objectContaining({ event: "database_error" }));
    await postgres.resume();
    expect((await w.approve(id)).status).toBe(200);
    expect(await answer).toEqual({ outcome: "approved", approval: id });
  });

  test("without the database, nothing is approved and nothing hangs", async () => {
    const w = await createWorld(backend);
    const [long, short] = [await w.park({}, 1), await w.park({ fingerprint: "short", timeoutSeconds: 4 })];
    await postgres.halt();
    onTestFinished(postgres.resume);
    await expect(w.ask({ fingerprint: "new" }).answer).rejects.toThrow();
    expect(await w.approve(long.id)).toMatchObject({ status: 503, body: { error: "unavailable" } });
    expect(await w.api("GET", "events")).toMatchObject({ status: 503 });
    expect(await short.answer).toEqual({ outcome: "expired", approval: short.id });
    await w.replicas[1].expireParked();
    expect(await long.answer).toEqual({ outcome: "expired", approval: long.id });
  });

  test("a database that answers no query holds a request only until its deadline", async () => {
    const w = await createWorld(backend);
    const parked = await w.park({ timeoutSeconds: 3 });
    const lock = await w.store.db.startTransaction().execute();
    onTestFinished(() => lock.rollback().execute());
    await sql`lock table approvals`.execute(lock);
    await expect(w.ask({ fingerprint: "new", timeoutSeconds: 1 }).answer).rejects.toThrow("did not record");
    expect(await parked.answer).toEqual({ outcome: "expired", approval: parked.id });
  });
});

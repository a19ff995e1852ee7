import { once } from "node:events";
import { sql } from "kysely";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { decide } from "../../../lib/approvals/decide.ts";
import { natsBus } from "../../../lib/bus/nats-bus.ts";
import { createLog } from "../../../lib/log.ts";
import { DatabaseDown } from "../../../lib/store/database-down.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { voidPermissions } from "../../../lib/store/void-permissions.ts";
import { underGrant } from "../../local/approvals/suite/covered.ts";
import { storeSuite } from "../../local/approvals/suite/suite.ts";
import { type Backend, createWorld } from "../../local/approvals/suite/world.ts";
import { startNats } from "../../support/nats.ts";
import { startPostgres } from "../../support/postgres.ts";
import { type Relay, startRelay } from "../../support/rig/relay.ts";

let postgres: Awaited<ReturnType<typeof startPostgres>>;
let backend: Backend;
let relay: Relay;

beforeAll(async () => {
  postgres = await startPostgres();
  const nats = await startNats();
  const log = createLog({ write: () => {} });
  relay = await startRelay(postgres.url);
  const connect = async ({ url }) => ({ db: await openPostgres(url, log), bus: await natsBus(nats.url, log) });
  backend = await Promise.all([postgres, relay, postgres].map(connect));
  return async () => {
    await Promise.all(backend.flatMap(({ db, bus }) => [db.destroy(), bus.close()]));
    relay.close();
    await Promise.all([postgres.stop(), nats.stop()]);
  };
});

storeSuite(() => backend);

test("a restore takes no approval while it waits for an earlier one, so it cannot deadlock with a batch", async () => {
  const w = await createWorld(backend);
  const { db } = w.store;
  const parked = [await w.park({ fingerprint: "a" }), await w.park({ fingerprint: "b" })];
  for (const { leave } of parked) leave();
  const [first, second] = parked.map(({ id }) => id).sort();
  await expect.poll(async () => [(await w.get(first)).waiting, (await w.get(second)).waiting]).toEqual([0, 0]);
  await w.approve(first);
  const blocked = async () => (await sql`select from pg_locks where not granted`.execute(db)).rows.length;
  const { restore } = await db.transaction().execute(async (batch) => {
    await sql`select from approvals where id = ${first} for no key update`.execute(batch);
    const restore = db.transaction().execute((restoring) => voidPermissions(restoring, w.tenants[0].uid));
    await expect.poll(blocked).toBeGreaterThan(0);
    await sql`select from approvals where id = ${second} for no key update nowait`.execute(batch);
    return { restore };
  });
  await restore;
  expect([await w.row(first), await w.row(second)]).toMatchObject([
    { decision: "APPROVED", decided_via: "USER", outcome: { state: "unknown" }, consumed_at: expect.any(Date) },
    { decision: "EXPIRED", decided_via: "SHUTDOWN", outcome: null, consumed_at: null },
  ]);
});

describe("outages", () => {
  test("an approval releases its request, and only that, when the answer to its consumption is lost", async () => {
    const w = await createWorld(backend);
    const { id, answer } = await w.park();
    const lost = relay.loseAnswerTo(/\0consume\0/);
    await w.approve(id);
    await lost;
    expect(await answer).toEqual({ outcome: "approved", approval: id });
    expect((await w.park({}, 1)).id).not.toBe(id);
  });

  test("it is kept for a retry if the client leaves meanwhile", async () => {
    const w = await createWorld(backend);
    const { id, leave } = await w.park();
    const lost = relay.loseAnswerTo(/\0consume\0/);
    await w.approve(id);
    await lost.then(leave);
    await expect.poll(async () => (await w.row(id)).consumed_at).toBeNull();
    expect(await w.ask({}, 1).answer).toEqual({ outcome: "approved", approval: id });
  });

  test("a request whose approval was written without an answer is refused, and its retry joins that card", async () => {
    const w = await createWorld(backend);
    void relay.loseAnswerTo(/commit\0/);
    await expect(w.ask().answer).rejects.toThrow(DatabaseDown);
    const retry = w.ask({}, 1);
    const [{ id }] = await w.pending();
    await w.approve(id);
    expect(await retry.answer).toEqual({ outcome: "approved", approval: id });
  });

  test("a request under a grant whose row was written without an answer is refused, and known as not sent", async () => {
    const w = await createWorld(backend);
    await underGrant(w);
    void relay.loseAnswerTo(/\0take_covered\0/);
    await expect(w.ask().answer).rejects.toThrow(DatabaseDown);
    const newest = async () => (await w.api("GET", "approvals?limit=1")).body.items[0].outcome;
    await expect.poll(newest).toEqual({ state: "not_sent", reason: "client_left" });
  });

  test("the repeat of a grant whose answer was lost releases all that it covers", async () => {
    const w = await createWorld(backend);
    const [first, second] = [await w.park({}, 1), await w.park({ fingerprint: "second" }, 1)];
    const decider = { name: "ada", groups: [] };
    const submission = { namespaceUid: w.tenants[0].uid, id: first.id, decider, choice: "session-grant" as const };
    void relay.loseAnswerTo(/commit\0/);
    await expect(decide(w.stores[1], submission)).rejects.toThrow(DatabaseDown);
    expect(await decide(w.stores[1], submission)).toMatchObject({ outcome: "decided" });
    expect([await first.answer, await second.answer]).toMatchObject([{ outcome: "approved" }, { outcome: "approved" }]);
  });

  test("one namespace's flood of slow questions holds up no other namespace", async () => {
    const w = await createWorld(backend);
    const stuck = new AbortController();
    onTestFinished(() => stuck.abort());
    let begun = 0;
    const card = () => {
      begun++;
      return once(stuck.signal, "abort").then(w.question().card);
    };
    for (let index = 0; index < 40; index++) w.ask({ fingerprint: `${index}`, card });
    await expect.poll(() => begun).toBe(3);
    await w.park({ namespace: "team-b", namespaceUid: w.tenants[1].uid });
    expect(begun).toBe(3);
  });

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
    // Its row shows before its last statement has run, which the lock must not catch.
    await w.park({ fingerprint: "later", timeoutSeconds: 3 }).then(({ answer }) => void answer.catch(() => {}));
    const lock = await w.store.db.startTransaction().execute();
    onTestFinished(() => lock.rollback().execute());
    await sql`set local idle_in_transaction_session_timeout = 0`.execute(lock);
    await sql`lock table approvals`.execute(lock);
    await expect(w.ask({ fingerprint: "new", timeoutSeconds: 1 }).answer).rejects.toThrow("did not record");
    expect(await parked.answer).toEqual({ outcome: "expired", approval: parked.id });
  });
});

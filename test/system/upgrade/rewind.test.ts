// A process reaches "the database" through a port that a test points at one server or another, as a Service does.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { sql } from "kysely";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { consume } from "../../../lib/approvals/consume.ts";
import { localBus } from "../../../lib/bus/local-bus.ts";
import { createLog } from "../../../lib/log.ts";
import { StopCache } from "../../../lib/stops/stop-cache.ts";
import { listStops, shownStop, stop } from "../../../lib/stops/stored-stops.ts";
import { bindKey, Keyring } from "../../../lib/store/keyring.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { follow } from "../../../lib/store/revisions.ts";
import { initdb, startPostgres } from "../../support/postgres.ts";
import { until } from "../../support/rig/part.ts";
import { dump, psql, TEST_KEY } from "./databases.ts";
import { expectLasting, fill } from "./rows.ts";

const UID = "00000000-0000-4000-8000-000000000001";
const OUTSTANDING = `select (select count(*) from grants), (select count(*) from sessions), (select count(*) from sign_ins),
  count(*) filter (where decision is null), count(*) filter (where decision = 'APPROVED' and consumed_at is null) from approvals`;
const [ALL, NONE, ALL_BUT_APPROVED] = ["1|1|1|1|1\n", "0|0|0|0|0\n", "1|1|1|1|0\n"];

async function server(options = {}) {
  const postgres = await startPostgres(options);
  onTestFinished(postgres.stop);
  return postgres;
}

const copyOf = (source, ...flags) =>
  server({ fill: (folder, run) => run("pg_basebackup", "-d", source.url, "-D", folder, "-cfast", "-N", ...flags) });

async function world() {
  const primary = await server();
  let current = primary;
  const sockets = [];
  const service = createServer((client) => {
    const upstream = connect(new URL(current.url).port, "127.0.0.1");
    for (const socket of [client, upstream]) sockets.push(socket.on("error", () => client.destroy()));
    client.pipe(upstream).pipe(client);
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  const events = [];
  const log = createLog({ write: (line) => events.push(JSON.parse(line).event) });
  const running = [];
  const stopAll = () => Promise.all(running.splice(0).map((db) => db.destroy()));
  onTestFinished(() => stopAll().then(() => void service.close()));

  async function start(patienceMs = 0) {
    const db = await openPostgres(`postgres://tidegate@127.0.0.1:${service.address().port}/postgres`, log, patienceMs);
    running.push(db);
    const store = { db, log, bus: localBus(), keyring: new Keyring(TEST_KEY) };
    await bindKey(db, store.keyring);
    return store;
  }
  const first = await start();
  await fill(first, UID);
  const id = psql(primary.url, "select id from approvals where decision = 'APPROVED'").trim();
  return {
    primary,
    first,
    start,
    stopAll,
    moveTo(next) {
      current = next;
      for (const socket of sockets.splice(0)) socket.destroy();
    },
    /** The process's next query, which may first meet connections that are dead. */
    touch: ({ db }) => until("the database", () => sql`select 1`.execute(db)),
    use: async ({ db }) => (await until("an answer", async () => [await consume(db, id, [], "receipt")]))[0],
    outstanding: () => psql(current.url, OUTSTANDING),
    noticed: () => events.filter((event) => /^database_(restored|recovered)/.test(event)),
  };
}

const promote = (standby) => psql(standby.url, "select pg_promote()");

/** A standby that has all that was written so far, and gets nothing more. */
async function laggingStandby(primary) {
  const standby = await copyOf(primary, "-R");
  psql(standby.url, "alter system set primary_conninfo = ''; select pg_reload_conf()");
  await until("the stream to end", () => psql(standby.url, "select count(*) from pg_stat_wal_receiver") === "0\n");
  return standby;
}

test("after a failover that lost an approval's use, no replica releases it again", async () => {
  const w = await world();
  const second = await w.start();
  const standby = await laggingStandby(w.primary);
  expect(await w.use(w.first)).toBe(true);
  await w.primary.halt();
  promote(standby);
  w.moveTo(standby);
  expect(w.outstanding()).toBe(ALL);
  // This one has written nothing that was lost.
  expect(await w.use(second)).toBe(false);
  await expectLasting(second, UID);
});

test("a failover that lost a revocation ends all that was outstanding, once", async () => {
  const w = await world();
  const second = await w.start();
  const standby = await laggingStandby(w.primary);
  await w.first.db.deleteFrom("grants").execute();
  await second.db.transaction().execute((db) => db.deleteFrom("sessions").execute());
  await w.primary.halt();
  promote(standby);
  w.moveTo(standby);
  await w.touch(second);
  expect(w.outstanding()).toBe(NONE);
  await fill(second, "later-uid");
  await w.touch(w.first);
  expect([w.outstanding(), w.noticed()]).toEqual([ALL, ["database_restored"]]);
});

test("a failover that lost a stop gets it back from a replica, which never lets go of it", async () => {
  const w = await world();
  const second = await w.start();
  const stops = new StopCache(() => second);
  const unfollow = await follow(second, "replica", [stops]);
  const standby = await laggingStandby(w.primary);
  const ada = { kind: "user", names: ["ada"] };
  const { row } = await stop(w.first, { uid: UID, name: "team-a" }, ada, { by: "kim", via: "api", platform: true });
  const holds = () => stops.has(UID, { id: "agent", user: "ada" });
  await until("the stop", holds);
  const seen = [];
  stops.on("change", () => seen.push(holds()));
  await w.primary.halt();
  promote(standby);
  expect(psql(standby.url, "select count(*) from stops where platform")).toBe("0\n");
  w.moveTo(standby);
  const restored = await until("its row", async () => (await listStops(w.first.db, UID, ada))[0]);
  await unfollow();
  expect(shownStop(restored)).toEqual(shownStop(row));
  expect([holds(), ...seen]).not.toContain(false);
});

test("a base backup is noticed by a process that starts on it, also after a clean restart", async () => {
  const w = await world();
  const backup = await copyOf(w.primary);
  expect(await w.use(w.first)).toBe(true);
  await w.stopAll();
  await backup.part.stop("SIGINT");
  await backup.resume();
  w.moveTo(backup);
  const [store] = await Promise.all([w.start(), w.start()]);
  expect([await w.use(store), w.outstanding(), w.noticed()]).toEqual([false, NONE, ["database_restored"]]);
  await expectLasting(store, UID);
});

test("a dump that is loaded under a running process is noticed, and its replicas read everything again", async () => {
  const w = await world();
  const restored = await server();
  psql(restored.url, dump(w.primary.url));
  const latest = psql(w.primary.url, "update revision set latest = latest + 5 returning latest");
  expect(await w.use(w.first)).toBe(true);
  w.moveTo(restored);
  expect([await w.use(w.first), w.outstanding()]).toEqual([false, NONE]);
  expect(psql(restored.url, `select pruned > ${latest} from revision`)).toBe("t\n");
  await w.start();
  expect(w.noticed()).toEqual(["database_restored"]);
});

test("a clean restart and pg_upgrade end nothing, with processes running or not", async () => {
  const w = await world();
  await w.primary.part.stop("SIGINT");
  await w.primary.resume();
  await w.start();
  await w.touch(w.first);
  await w.primary.part.stop("SIGINT");
  const upgraded = await server({
    async fill(folder, run, bin) {
      await initdb(folder, run);
      await run("pg_upgrade", "-b", bin, "-d", w.primary.folder, "-D", folder, "-U", "tidegate", "-N");
    },
  });
  w.moveTo(upgraded);
  await w.start();
  await w.touch(w.first);
  expect([w.outstanding(), w.noticed()]).toEqual([ALL, []]);
  expect(await w.use(w.first)).toBe(true);
});

test("a crash and a switchover that lose nothing keep grants and sessions, and a new process waits to hear so", async () => {
  const w = await world();
  await w.primary.halt();
  await w.primary.resume();
  const starting = w.start(600_000);
  const waiting = "select count(*) from pg_stat_activity where query like 'select%from \"continuity\"'";
  await until("the new process", () => psql(w.primary.url, waiting) === "1\n");
  await w.touch(w.first);
  await starting;
  expect(w.outstanding()).toBe(ALL_BUT_APPROVED);

  const standby = await copyOf(w.primary, "-R");
  await until("the stream", () => psql(w.primary.url, "select state from pg_stat_replication") === "streaming\n");
  await w.primary.part.stop("SIGINT");
  w.moveTo(standby);
  await expect(w.start()).rejects.toMatchObject({ cause: { code: "25006" } });
  promote(standby);
  await w.touch(w.first);
  expect([w.outstanding(), w.noticed()]).toEqual([ALL_BUT_APPROVED, Array(2).fill("database_recovered")]);
});

test("after a crash, one connection examines the database, and the others do not queue in front of its writers", async () => {
  const w = await world();
  await w.primary.halt();
  await w.primary.resume();
  const writer = new pg.Client(w.primary.url);
  await writer.connect();
  onTestFinished(() => writer.end());
  await writer.query("begin; select from revision for update");
  const touched = Promise.all(Array.from({ length: 8 }, () => w.touch(w.first)));
  const tried = `select count(*), count(*) filter (where wait_event_type = 'Lock') from pg_stat_activity
    where application_name = 'tidegate' and (wait_event_type = 'Lock' or query = 'commit')`;
  await expect.poll(() => psql(w.primary.url, tried), { interval: 200 }).toBe("8|1\n");
  await writer.query("commit");
  await touched;
  expect([w.outstanding(), w.noticed()]).toEqual([ALL_BUT_APPROVED, ["database_recovered"]]);
});

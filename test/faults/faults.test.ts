// One run: mixed traffic goes on through every test, and the promises are checked against all of it at the end.
//
// The rig runs etcd, kube-apiserver, PostgreSQL, NATS and Tidegate's roles as processes on loopback, with a relay before
// each server that can reset or silence connections. There is no kubelet: a sandbox is a Pod with a loopback address.
//
// FAULTS_LONG=1 applies every fault, singly and in pairs. FAULTS_APPROVALS sets the size of the race. FAULTS_SEED
// repeats an earlier run's faults and choices, but not its timing. FAULTS_KEEP=1 keeps the logs.
// `npm run test:soak` sends the same traffic with no faults, for SOAK_MINUTES.
import { setTimeout } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { until } from "../support/rig/part.ts";
import { DOCTORINGS } from "./doctorings.ts";
import { during, QUICK, SLOW } from "./faults.ts";
import { diceFor, groupBy } from "./ledger.ts";
import { WAYS_OUT } from "./manifests.ts";
import { startPeople } from "./people.ts";
import { CACHED, PROMISES } from "./promises.ts";
import { race } from "./race.ts";
import { startTraffic } from "./traffic.ts";
import { report, requestOf, SEED, seconds, startWorld } from "./world.ts";

const LONG = process.env.FAULTS_LONG === "1";
const APPROVALS = Number(process.env.FAULTS_APPROVALS ?? (LONG ? 10_000 : 150));

let world: Awaited<ReturnType<typeof startWorld>>;
let people: ReturnType<typeof startPeople>;
let stopTraffic: () => Promise<void>;

beforeAll(async () => {
  world = await startWorld();
  people = startPeople(world);
  stopTraffic = startTraffic(world, people);
  return async () => {
    // In this order, or a request that is parked would wait out its timeout for people who have left.
    await stopTraffic();
    await people.stop();
    await world.stop();
  };
});

const onEach = (kind, more) =>
  Promise.all(world.rig.dataplanes.map((on) => world.send(world.tenants[0].patient[0], on, kind, more)));
const each = (answer) => world.rig.dataplanes.map(() => answer);

async function expectCachedToPass() {
  const answers = (await Promise.all(CACHED.map((kind) => onEach(kind)))).flat();
  expect(answers.filter(({ passed }) => !passed)).toEqual([]);
}

/** Resolves to what approves the request, which in turn resolves to the time from that to its answer. */
async function park(replica = world.rig.dataplanes[0]) {
  const [[tenant], id] = [world.tenants, world.newId()];
  const answer = world.send(tenant.patient[0], replica, "ask", { id, leaveAfterMs: 170_000 });
  const isOurs = (approval) => requestOf(approval) === id;
  const card = await until("the card", async () => (await world.listApprovals(tenant, "state=pending&")).find(isOurs));
  return async () => {
    const decided = await world.decide(tenant, card.id, "APPROVED");
    expect([decided, await answer]).toMatchObject([{ status: 200 }, { passed: true }]);
    return (await answer).to - decided.to;
  };
}

describe("degradation", () => {
  test.each(LONG ? ["kill", "pause", "blackHole"] : ["kill"])("%s NATS: approvals finish by polling", async (how) => {
    await during(world, [`${how} nats`], async () => {
      const times = [];
      for (let round = 0; round < (LONG ? 5 : 1); round++)
        times.push(...(await Promise.all(world.rig.dataplanes.map(async (replica) => (await park(replica))()))));
      report(`${how} NATS: the slowest of ${times.length} approvals took ${seconds(Math.max(...times))}`);
      // A short run shares its machine, so it asserts no times.
      if (LONG) expect(Math.max(...times)).toBeLessThan(2000);
    });
  });

  test.each(LONG ? ["kill", "pause", "blackHole"] : ["pause"])(
    "%s PostgreSQL: what is cached passes, ASK is refused, and a parked request outlasts it",
    async (how) => {
      const approve = await park();
      await during(world, [`${how} postgres`], async () => {
        const times = [];
        for (const _ of ["first", "later"]) {
          const answers = await onEach("ask");
          const refusal = { status: 503, error: "internal_error", text: expect.stringContaining("its database") };
          expect(answers).toMatchObject(each(refusal));
          times.push(Math.max(...answers.map(({ from, to }) => to - from)));
        }
        report(
          `${how} PostgreSQL: the first ASK was refused in ${seconds(times[0])}, the next in ${seconds(times[1])}`,
        );
        if (LONG) expect(Math.max(...times)).toBeLessThan(5000);
        await expectCachedToPass();
        expect(await world.api(world.tenants[0], "GET", "grants")).toMatchObject({ status: 503 });
      });
      await approve();
    },
  );

  test("pause a replica: a read waits for its lease, and its open tunnels let nothing out when it wakes", async () => {
    const reader = await world.addReader(world.tenants[0], "reader");
    await until("the ways out", async () => (await world.leak(reader)).every(({ passed }) => passed));
    const { leaking } = await during(world, ["pause dataplane-2"], async () => {
      await until("the read", async () => (await world.send(reader, world.rig.dataplanes[0], "mail")).passed);
      const begun = world.leak(reader);
      // By then the requests to the paused replica wait in its sockets.
      await world.send(reader, world.rig.dataplanes[0], "mail");
      return { leaking: begun };
    });
    expect((await leaking).filter(({ passed }) => passed)).toEqual([]);
  });

  const outages = [["pause", "pause"], ...(LONG ? [["kill", "kill"]] : [])];
  test.each(outages)("%s both operators, %s the API server: the last configuration is served", async (how, api) => {
    const approve = await park();
    await during(world, [`${how} operator-0`, `${how} operator-1`, `${api} api-server`], async () => {
      await expectCachedToPass();
      expect(await onEach("minted")).toMatchObject(each({ passed: true }));
      expect(await onEach("deny")).toMatchObject(each({ error: "policy_denied" }));
    });
    await approve();
  });

  if (LONG)
    test.each(["operator-1", "dataplane-1"])("%s loses the database while it starts, and does not crash", (id) =>
      during(world, [`kill ${id}`], () =>
        Promise.all([
          world.rig.relays.postgres.loseAnswerTo(/insert into "encryption_key"/),
          world.rig.part(id).start(),
        ]),
      ),
    );
});

describe("seeded faults", () => {
  const dice = diceFor(SEED, "faults");
  const partOf = (fault) => fault.split(" ")[1];
  const pairs = dice
    .shuffle(QUICK)
    .map((one) => [one, dice.pick(QUICK.filter((other) => partOf(other) !== partOf(one)))]);
  const rounds = LONG ? dice.shuffle([...[...QUICK, ...SLOW].map((fault) => [fault]), ...pairs]) : pairs.slice(0, 2);
  const timed = rounds.map((faults) => ({ faults, ms: Math.round(dice.between(500, LONG ? 6000 : 2000)) }));
  // Longer than a Lease, and than a readiness probe's patience.
  if (LONG)
    timed.push({ faults: ["pause leader", "pause dataplane-1"], ms: 25_000 }, { faults: ["kill leader"], ms: 20_000 });

  const named = timed.map(({ faults, ms }) => [faults.join(" and "), ms, faults]);
  test.each(named)("%s for %d ms, and everything recovers", async (_name, ms, faults) => {
    await during(world, faults, () => setTimeout(ms));
    await (await park())();
  });

  test("the traffic has met every outcome", async () => {
    const wanted = [
      ...[...CACHED, "oauth", "minted", "policy", "ask", "mcp-ask", "granted"].map((kind) => `${kind} 200`),
      ...["deny", "mcp-deny", "policy"].map((kind) => `${kind} policy_denied`),
      ...["counted", "paid"].flatMap((kind) => [`${kind} 200`, `${kind} rate_limited`]),
      ...["mail 200", ...WAYS_OUT.flatMap((kind) => [`${kind} 200`, `${kind} destination_blocked`])],
      ...["blocked destination_blocked", "ask user_rejected", "granted no_active_session"],
    ];
    const outcomes = () => world.ledger.attempts.map(({ kind, error, status }) => `${kind} ${error ?? status}`);
    await expect.poll(() => wanted.filter((outcome) => !outcomes().includes(outcome)), { interval: 500 }).toEqual([]);
    expect(world.ledger.refreshes).not.toEqual([]);
  });
});

test(`${APPROVALS} approvals race decision, expiry, retry and shutdown`, { timeout: 3_600_000 }, async () => {
  await stopTraffic();
  await race(world, people, APPROVALS);
});

test("after a crash of the database and all replicas at once, every setting is read again, and no budget or history is new", async () => {
  const replicas = world.rig.dataplanes.map(({ id }) => id);
  const parts = ["postgres", ...replicas, ...(LONG ? ["nats", "operator-0", "operator-1"] : [])];
  const spend = () => onEach("monthly", { amount: 400 });
  while ((await spend()).some(({ passed }) => passed));
  const reader = await world.addReader(world.tenants[0], "survivor");
  await until("the read", async () => (await world.send(reader, world.rig.dataplanes[0], "mail")).passed);
  await during(
    world,
    parts.map((part) => `kill ${part}`),
    async () => {},
  );
  expect(await spend()).toMatchObject(each({ error: "rate_limited" }));
  for (const { text } of await world.leak(reader)) expect(text).toContain("now that this agent used mail at");
  for (const sandbox of world.tenants.flatMap(({ patient }) => patient))
    for (const replica of world.rig.dataplanes)
      for (const kind of ["own", "entry"])
        expect(await world.send(sandbox, replica, kind)).toMatchObject({ passed: true });
});

describe("the record", () => {
  beforeAll(async () => {
    await people.stop();
    await world.collect();
    const { attempts, arrivals, cards, writes, refreshes } = world.ledger;
    const reused = refreshes.length - groupBy(refreshes, ({ token }) => token).size;
    report(
      `${attempts.length} requests, ${arrivals.length} arrivals, ${cards.length} approvals, ${writes.length} changes, ${refreshes.length} refreshes (${reused} with a spent token)`,
    );
  });

  test("no process ended unless it was told to", () => {
    expect(
      world.rig
        .parts()
        .filter(({ crashes }) => crashes > 0)
        .map(({ id }) => id),
    ).toEqual([]);
  });

  test.each(Object.entries(PROMISES))("%s", (_promise, breaches) => {
    expect([...breaches(world.ledger)].slice(0, 20)).toEqual([]);
  });

  test.each(Object.entries(DOCTORINGS))("the checker notices %s", (_what, [complaint, doctor]) => {
    const ledger = { ...structuredClone({ ...world.ledger, seen: {} }), seen: { log: ["{}"] } };
    doctor(ledger);
    const breaches = Object.values(PROMISES).flatMap((promise) => [...promise(ledger)]);
    expect(breaches).toContainEqual(expect.stringContaining(complaint));
  });
});

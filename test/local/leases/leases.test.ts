import { sql } from "kysely";
import { afterAll, describe, expect, test } from "vitest";
import { totalOf } from "../../../lib/leases/buckets.ts";
import { MAX_COUNTS_PER_NAMESPACE, TooManyCounts } from "../../../lib/leases/leases.ts";
import { moveCounts, pruneCounts } from "../../../lib/leases/stored-counts.ts";
import { DatabaseDown } from "../../../lib/store/database-down.ts";
import { openPglite } from "../../../lib/store/pglite.ts";
import { replicasOver } from "./replicas.ts";

const db = await openPglite();
afterAll(() => db.destroy());

const HOUR = 3_600_000;
function setUp(limit = 0) {
  const world = replicasOver(db);
  const budget = { tenant: world.tenant, key: "refunds", limit, spanMs: HOUR };
  const reported = async (id = budget) => totalOf((await world.count(id)).buckets);
  return { world, budget, reported, a: world.start(), b: world.start(), c: world.start() };
}
/** How many it spends before it is refused. */
async function drain(replica, budget, amount = 1) {
  let spent = 0;
  while ((await replica.take(budget, amount).catch(() => "down")) === "spent") spent += amount;
  return spent;
}

describe("a budget", () => {
  test.each([5, 500])("of %i lets exactly that through on three replicas at once", async (limit) => {
    const { budget, a, b, c } = setUp(limit);
    const spent = await Promise.all([a, b, c, a, b, c].map((replica) => drain(replica, budget)));
    expect(spent.reduce((one, other) => one + other)).toBe(limit);
    expect(await a.take(budget)).toEqual({
      left: 0,
      settling: false,
      waitMs: expect.toSatisfy((ms) => ms > 0.9 * HOUR && ms <= HOUR + 1000),
    });
  });

  test("that is large is seldom asked of the database, and comes back at shutdown", async () => {
    const { budget, a, b } = setUp(1_000_000);
    for (let count = 0; count < 5000; count++) await a.take(budget);
    expect(a.reads).toBeLessThan(50);
    await a.leases.close();
    expect([await b.take(budget, 995_001), await b.take(budget, 995_000)]).toMatchObject([{ left: 995_000 }, "spent"]);
  });

  test("is recalled from a replica that hears no wake-up, and given back when idle", async () => {
    const { world, budget, a, b } = setUp(1000);
    a.deaf = true;
    await a.take(budget, 10);
    expect([a.budgets.holds(budget, 10), await b.take(budget, 990), a.budgets.holds(budget, 1)]).toEqual([
      true,
      "spent",
      false,
    ]);
    const other = { ...budget, key: "other" };
    await a.take(other, 10);
    world.skipped += 31_000;
    await expect.poll(async () => (await world.count(other)).leases).toEqual({});
  });

  test("without the database lasts as long as the piece and its lease, and a dead replica's piece stays counted", async () => {
    const { world, budget, a, b } = setUp(1000);
    await a.take(budget, 10);
    a.down = true;
    expect(await a.take(budget, 20)).toBe("spent");
    await expect(a.take(budget, 100)).rejects.toThrow(DatabaseDown);
    world.skipped += 55_000;
    await expect(a.take(budget)).rejects.toThrow(DatabaseDown);
    // It might have been spent in the last moment of the lease.
    world.skipped += HOUR - 30_000;
    expect(await b.take(budget, 1000)).toMatchObject({ left: 950 });
    world.skipped += 40_000;
    expect(await b.take(budget, 1000)).toBe("spent");
  });

  test("counts a report once, although its reply was lost", async () => {
    const { budget, reported, a } = setUp(1000);
    await a.take(budget, 10);
    a.losesReplies = true;
    await a.take(budget, 30);
    await expect.poll(reported).toBe(40);
    await expect(a.take(budget, 500)).rejects.toThrow(DatabaseDown);
    a.losesReplies = false;
    expect(await drain(a, budget, 20)).toBe(960);
  });

  test("whose limit is edited keeps its count, and no piece from before", async () => {
    const { budget, a } = setUp(10_000);
    await a.take(budget, 10);
    expect([await drain(a, { ...budget, limit: 12 }), await drain(a, { ...budget, limit: 15 })]).toEqual([2, 3]);
  });

  test("counts a reservation until it is settled, with more or with less", async () => {
    const { world, budget, reported, a, b } = setUp(100);
    const settle = await a.reserve(budget, 90);
    await expect.poll(() => b.budgets.left(budget)).toBe(10);
    expect(await b.take(budget, 11)).toMatchObject({ left: 10, settling: true });
    settle(30);
    settle(0);
    await expect.poll(() => b.budgets.left(budget)).toBe(70);
    (await b.reserve(budget, 5))(200);
    await expect.poll(reported).toBe(230);
    await expect.poll(() => a.budgets.holds(budget, 1)).toBe(false);
    expect(await a.take(budget)).toMatchObject({ left: 0 });

    const other = { ...budget, key: "other" };
    await a.reserve(other, 90);
    a.down = true;
    world.skipped += HOUR / 2;
    expect(await drain(b, other)).toBe(10);
  });

  test("that a rewind has lost is put back by a replica that remembers it", async () => {
    const { world, budget, reported, a, b } = setUp(5);
    await a.take(budget, 4);
    await expect.poll(async () => [await reported(), (await world.count(budget)).leases]).toEqual([4, {}]);
    await sql`delete from counts where namespace_uid = ${world.tenant}`.execute(db);
    world.rewoundAt = world.now();
    const drained = drain(b, budget);
    await expect.poll(reported).toBe(4);
    world.skipped += 3000;
    expect(await drained).toBe(1);
  });

  test("adds up when its namespace is adopted, and is pruned when it has lapsed", async () => {
    const { world, budget, a, b } = setUp(10);
    const heir = { ...budget, tenant: `${world.tenant}-heir` };
    await Promise.all([a.take(budget, 3), a.take(heir, 4)]);
    await a.leases.close();
    await moveCounts(db, budget.tenant, heir.tenant);
    await pruneCounts(db, []);
    expect(await b.budgets.left(heir)).toBe(3);
    await sql`update counts set expires_at = now() - interval '1 s' where namespace_uid = ${heir.tenant}`.execute(db);
    await pruneCounts(db, []);
    expect(await world.count(heir)).toEqual({ buckets: [], leases: {}, marks: [] });
  });

  test("waits for no more than one round behind another namespace's thousand", async () => {
    const { budget, a } = setUp(10);
    const flood = Array.from({ length: 1000 }, (_, key) => a.budgets.left({ ...budget, key: `${key}` }));
    const rounds = await a.take({ ...budget, tenant: `${budget.tenant}-other` }).then(() => a.reads);
    await Promise.all(flood);
    expect([rounds, a.reads > 3]).toEqual([1, true]);
  });

  test("is refused to a namespace that has too many in use, and to no other", async () => {
    const { budget, a } = setUp(10);
    for (let key = 0; key < MAX_COUNTS_PER_NAMESPACE; key++)
      a.leases.add({ id: { ...budget, key: `${key}` }, active: true, fail() {} });
    a.down = true;
    await expect(a.take(budget)).rejects.toThrow(TooManyCounts);
    await expect(a.take({ ...budget, tenant: "other" })).rejects.toThrow(DatabaseDown);
  });
});

describe("a mark", () => {
  const idOf = ({ tenant }) => ({ tenant, key: "history", sandbox: "agent" });
  const MAIL = { name: "mail", note: "inbox" };

  test("is known to every holder before it is in force, and its first note stays", async () => {
    const { world, a, b, c } = setUp();
    const id = idOf(world);
    b.deaf = true;
    expect(a.marks.peek(id)?.read()).toBeUndefined();
    await Promise.all([a.marks.load(id), b.marks.load(id)]);
    const seen = [];
    for (const { marks } of [a, b]) marks.once("change", (changed) => seen.push(marks.peek(changed)?.read()));
    expect([a.marks.peek(id)?.read(), b.marks.peek(id)?.read(), c.marks.inForce(id, "mail")]).toEqual([[], [], false]);
    await c.marks.set(id, [MAIL]);
    expect([seen, c.marks.inForce(id, "mail")]).toMatchObject([[[MAIL], [MAIL]], true]);
    b.deaf = false;
    await Promise.all(
      [a, b].map(({ marks }) =>
        marks.set(id, [
          { ...MAIL, note: "later" },
          { name: "docs", note: "" },
        ]),
      ),
    );
    expect(c.marks.peek(id)?.read()).toMatchObject([{ ...MAIL, at: expect.any(Number) }, { name: "docs" }]);
  });

  test("waits for the lease of a holder that is cut off, which by then knows nothing", async () => {
    const { world, a, b } = setUp();
    const id = idOf(world);
    await a.marks.load(id);
    a.down = true;
    const setting = b.marks.set(id, [MAIL]);
    await expect.poll(() => b.marks.peek(id)?.read()).toMatchObject([MAIL]);
    expect(b.marks.inForce(id, "mail")).toBe(false);
    world.skipped += 10_000;
    await setting;
    expect(a.marks.peek(id)?.read()).toBeUndefined();
    await expect(a.marks.load(id)).rejects.toThrow(DatabaseDown);
  });

  test("is kept for as long as its sandbox exists, and put back after a rewind", async () => {
    const { world, a, b } = setUp();
    const id = idOf(world);
    await a.marks.set(id, [MAIL]);
    await sql`delete from counts where namespace_uid = ${id.tenant}`.execute(db);
    await expect.poll(async () => (await world.count(id)).marks).toMatchObject([MAIL]);
    await Promise.all([a.leases.close(), b.leases.close()]);
    await sql`update counts set expires_at = now() - interval '1 s' where namespace_uid = ${id.tenant}`.execute(db);
    await pruneCounts(db, [{ namespaceUid: id.tenant, sandbox: "agent" }]);
    expect((await world.count(id)).marks).toMatchObject([MAIL]);
    await pruneCounts(db, [{ namespaceUid: id.tenant, sandbox: "another" }]);
    expect((await world.count(id)).marks).toEqual([]);
  });
});

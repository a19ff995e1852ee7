import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { Approvals } from "../../../../lib/approvals/approvals.ts";
import { settleLapsed } from "../../../../lib/approvals/settle.ts";
import { listen } from "./events.ts";
import type { NewWorld } from "./suite.ts";
import type { World } from "./world.ts";

const SENT = { state: "sent", status: 200 };
const field = (w: World, id: string, name: string) => expect.poll(async () => (await w.get(id))[name]);

/** Parks a request whose outcome the test reports. */
export async function parkUnreported(w: World, overrides = {}) {
  let released: (report) => void;
  const report = new Promise<(outcome) => void>((resolve) => (released = resolve));
  return { ...(await w.park({ ...overrides, released })), report };
}

async function abandoned(w: World, overrides = {}) {
  const { id, leave } = await w.park(overrides);
  leave();
  await field(w, id, "waiting").toBe(0);
  return id;
}

/** As if the replicas that wait on it had died a while ago. */
const lapse = (w: World, id: string) =>
  sql`update waiter_leases set expires_at = now() where id in (
    select split_part(unnest(waiters), '/', 1) from approvals where id = ${id})`.execute(w.store.db);

export function outcomeTests(newWorld: NewWorld) {
  test("an approval is being sent until its replica reports, and a stream tells each step once", async () => {
    const w = await newWorld();
    const { id, report } = await parkUnreported(w);
    const { text, events } = await listen(w);
    expect(await w.get(id)).toMatchObject({ outcome: null, waiting: 1, previous: null });
    await expect.poll(events).toHaveLength(1);
    expect((await w.approve(id)).body.outcome).toEqual({ state: "sending" });
    await expect.poll(events).toHaveLength(2);
    await w.age("approvals", id, "decided_at", "1 minute");
    const progress = () => [...text().matchAll(/^event: progress\ndata: (.*)/gm)].map(([, data]) => JSON.parse(data));
    const tell = await report;
    tell(SENT);
    await expect.poll(progress).toMatchObject([{ id, outcome: SENT }]);
    tell({ state: "not_sent", reason: "upstream_error" });
    tell({ ...SENT, reason: "cut" });
    await expect.poll(progress).toMatchObject([{ outcome: SENT }, { outcome: { ...SENT, reason: "cut" } }]);
    expect(events()).toHaveLength(2);
  });

  test("outcomes that are reported together each reach their own approval, in order", async () => {
    const w = await newWorld();
    const ids = [];
    const tells = [];
    for (const fingerprint of ["a", "b", "c", "d"]) {
      const { id, report } = await parkUnreported(w, { fingerprint });
      await w.approve(id);
      ids.push(id);
      tells.push(await report);
    }
    const unsent = { state: "not_sent", reason: "not_connected" };
    const reports = [
      [0, SENT],
      [1, unsent],
      [2, { ...SENT, status: 502 }],
      [0, { ...SENT, reason: "cut" }],
      [3, unsent],
      [1, { ...SENT, status: 201 }],
    ];
    for (const [index, outcome] of reports) tells[index](outcome);
    await expect
      .poll(() => Promise.all(ids.map(async (id) => (await w.get(id)).outcome)))
      .toEqual([{ ...SENT, reason: "cut" }, { ...SENT, status: 201 }, { ...SENT, status: 502 }, unsent]);
  });

  test("a yes after the client has left waits for a retry, which is then sent", async () => {
    const w = await newWorld();
    const id = await abandoned(w);
    const { outcome, decidedAt } = (await w.approve(id)).body;
    expect(outcome).toEqual({
      state: "awaiting_retry",
      until: new Date(Date.parse(decidedAt) + 600_000).toISOString(),
    });
    await w.ask({}, 1).answer;
    await field(w, id, "outcome").toEqual(SENT);
  });

  test("without a retry it was not sent, and says why, for good", async () => {
    const w = await newWorld();
    await w.api("PUT", "sessions/run", { user: "ada" });
    const [left, ended] = [await abandoned(w), await abandoned(w, { sessionTag: "run" })];
    const { id: cancelled } = await w.park({ fingerprint: "call", calls: ["1"] });
    await w.replicas[1].cancel(w.question(), "1");
    await field(w, cancelled, "waiting").toBe(0);
    for (const id of [left, ended, cancelled]) await w.approve(id);
    for (const id of [left, cancelled]) await w.age("approvals", id, "decided_at", "10 minutes");
    await w.api("DELETE", "sessions/run");
    await settleLapsed(w.store);
    await w.age("approvals", ended, "decided_at", "10 minutes");
    const outcomes = await Promise.all([left, ended, cancelled].map(async (id) => (await w.get(id)).outcome));
    expect(outcomes).toEqual(
      ["client_left", "session_ended", "cancelled"].map((reason) => ({ state: "not_sent", reason })),
    );
  });

  test("nothing is sent for a rejection, nor by a grant or a host's answer whose client has left", async () => {
    const w = await newWorld();
    const [rejected, gone] = [await w.park({ fingerprint: "no" }), await abandoned(w, { fingerprint: "gone" })];
    const host = await abandoned(w, { target: { kind: "Host", name: "a.test", displayName: "a.test" } });
    expect((await w.reject(rejected.id)).body.outcome).toEqual({ state: "not_sent", reason: "rejected" });
    await w.grant((await w.park()).id);
    await w.approve(host);
    for (const id of [gone, host])
      expect((await w.get(id)).outcome).toEqual({ state: "not_sent", reason: "client_left" });
  });

  test("if the replica dies after the release, the result is unknown; a late report replaces that", async () => {
    const w = await newWorld();
    const { id, report } = await parkUnreported(w);
    await w.approve(id);
    const tell = await report;
    await lapse(w, id);
    await settleLapsed(w.store);
    expect((await w.row(id)).outcome).toEqual({ state: "unknown" });
    tell(SENT);
    await field(w, id, "outcome").toEqual(SENT);
  });

  test("an outcome is written once the database is back, and before its replica closes", async () => {
    const w = await newWorld();
    let failures = 0;
    const db = w.store.db.withPlugin({
      transformQuery({ node }) {
        if (failures > 0 && JSON.stringify(node).includes("left_because") && failures--) throw new Error("down");
        return node;
      },
      transformResult: async ({ result }) => result,
    });
    const replica = new Approvals({ ...w.store, db });
    onTestFinished(() => replica.close());
    const id = await abandoned(w);
    await w.approve(id);
    failures = 1;
    await replica.ask(w.question(), new AbortController().signal);
    await expect.poll(() => failures).toBe(0);
    await replica.close();
    expect((await w.get(id)).outcome).toEqual(SENT);
  });

  test("a card counts the identical requests that wait, on every replica that is alive", async () => {
    const w = await newWorld();
    const { id, leave } = await w.park();
    const [second] = [w.ask({}, 1), w.ask({}, 1), w.ask({ calls: ["1"] })];
    await field(w, id, "waiting").toBe(4);
    leave();
    second.leave();
    await w.replicas[1].cancel(w.question(), "1");
    await field(w, id, "waiting").toBe(1);
    await lapse(w, id);
    expect((await w.get(id)).waiting).toBe(0);
  });

  test("the card that follows an identical request says what came of that, for ten minutes", async () => {
    const w = await newWorld();
    const { id } = await w.park();
    const others = [w.ask({}, 1), w.ask({}, 1)];
    await field(w, id, "waiting").toBe(3);
    await w.approve(id);
    await expect.poll(w.pending).toMatchObject([{ waiting: 2, previous: { id, outcome: SENT } }]);
    const [next] = await w.pending();
    expect(next.previous.releasedAt).toBe((await w.get(id)).consumedAt);
    expect((await w.get((await w.park({ fingerprint: "other" })).id)).previous).toBeNull();
    await w.age("approvals", id, "consumed_at", "10 minutes");
    expect((await w.get(next.id)).previous).toBeNull();
    for (const { leave } of others) leave();
  });

  test("a request that was not sent is no duplicate", async () => {
    const w = await newWorld();
    const { id } = await w.park({ released: (report) => report({ state: "not_sent", reason: "not_connected" }) });
    await w.approve(id);
    await field(w, id, "outcome").toMatchObject({ state: "not_sent" });
    expect((await w.get((await w.park()).id)).previous).toBeNull();
  });
}

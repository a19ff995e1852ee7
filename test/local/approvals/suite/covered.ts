import { expect, test } from "vitest";
import { Approvals } from "../../../../lib/approvals/approvals.ts";
import type { NewWorld } from "./suite.ts";
import { action, type World } from "./world.ts";

const SESSION = { user: "ada", preApproved: [{ kind: "ExternalApp", name: "shop" }] };

/** A replica that has just let a request through under a grant. `heard` gets the answer to each statement. */
export async function underGrant(w: World, store = w.stores[1]) {
  const { id, answer } = await w.park({ fingerprint: "granted" });
  const { grant } = (await w.grant(id)).body;
  await answer;
  const spy = { heard: (_: { rows: object[] }): unknown => undefined };
  const db = store.db.withPlugin({
    transformQuery: ({ node }) => node,
    async transformResult({ result }) {
      spy.heard(result);
      return result;
    },
  });
  const replica = new Approvals({ ...store, db });
  await w.replicas[0].close();
  w.replicas[0] = replica;
  await w.ask({ released() {} }).answer;
  return { grant, spy };
}

export function coveredTests(newWorld: NewWorld) {
  test("a request under a grant waits for one statement, and has the row and the log lines of any other", async () => {
    const w = await newWorld();
    const { grant, spy } = await underGrant(w);
    const [{ id: first }] = (await w.api("GET", "approvals?limit=1")).body.items;
    let [statements, decided] = [0, {}];
    spy.heard = ({ rows }) => (statements += rows.length);
    const { approval } = await w.ask({ released() {}, decided: (by) => (decided = by) }).answer;
    expect([statements, decided]).toEqual([1, { decidedBy: "ada", decidedVia: "SESSION_GRANT", grant }]);
    const lasting = (row) =>
      Object.entries(row).map(([key, any]) => [key, /_at$|^(id|details|calls|waiters)$/.test(key) ? !any : any]);
    expect(lasting(await w.row(approval))).toEqual(lasting(await w.row(first)));
    expect(await w.get(approval)).toMatchObject({ request: w.question().request, outcome: { state: "sending" } });
    const lines = (id) => w.logged.filter((line) => line.approval === id).map(({ time, approval, ...line }) => line);
    expect(lines(approval)).toEqual(lines(first));
  });

  test("it asks once the grant is revoked or over, and for what the grant does not hold", async () => {
    for (const end of [
      (w, id) => w.api("DELETE", `grants/${id}`),
      (w, id) => w.age("grants", id, "expires_at", "8 hours"),
    ]) {
      const w = await newWorld({ deaf: true });
      const { grant } = await underGrant(w);
      await w.park({ actions: [action({ rule: "shop#2" })] });
      await w.ask().answer;
      await end(w, grant);
      await w.park();
    }
  });

  test("it is refused once its sandbox is stopped", async () => {
    const w = await newWorld({ deaf: true });
    await underGrant(w);
    const stop = { id: crypto.randomUUID(), namespace_uid: w.tenants[0].uid, namespace: "team-a", revision: 0 };
    await w.store.db
      .insertInto("stops")
      .values({ ...stop, kind: "user", names: ["ada"], via: "api", platform: false })
      .execute();
    expect((await w.ask().answer).outcome).toBe("stopped");
  });

  test("a pre-approval covers requests only while its session has it", async () => {
    const w = await newWorld({ deaf: true });
    await w.api("PUT", "sessions/run", SESSION);
    for (const _ of [1, 2]) {
      const { approval } = await w.ask({ sessionTag: "run" }).answer;
      expect(await w.get(approval)).toMatchObject({ decidedVia: "PRE_APPROVAL", decidedBy: "ada" });
    }
    await w.api("PUT", "sessions/run", { ...SESSION, preApproved: [] });
    await w.park({ sessionTag: "run" });
  });

  test("a no that nobody has heard comes before the grant", async () => {
    const w = await newWorld();
    const { id, leave } = await w.park({ fingerprint: "refused" });
    leave();
    await w.reject(id);
    await underGrant(w);
    expect(await w.ask({ fingerprint: "refused" }).answer).toEqual({ outcome: "rejected", approval: id });
  });

  test("a rate limit is paid once for each row, and a request without room has none", async () => {
    const w = await newWorld();
    await underGrant(w);
    const rows = async () => (await w.api("GET", "approvals")).body.items.length;
    const before = await rows();
    const payments = [true, false, true];
    const payment = { admit: async () => payments.length > 0, pay: () => payments.shift() };
    const outcomes = [];
    for (const _ of [1, 2, 3]) outcomes.push((await w.ask({ payment }).answer).outcome);
    expect([outcomes, (await rows()) - before]).toEqual([["approved", "approved", "backlog_full"], 2]);
  });

  test("a request whose client leaves as its row is written is known not to have been sent", async () => {
    const w = await newWorld();
    const { spy } = await underGrant(w);
    let id: string;
    const { answer, leave } = w.ask({ released: () => expect.unreachable() });
    spy.heard = ({ rows }) => {
      id ??= rows[0]?.id;
      leave();
    };
    expect(await answer).toEqual({ outcome: "left" });
    await expect.poll(async () => (await w.get(id)).outcome).toEqual({ state: "not_sent", reason: "client_left" });
  });
}

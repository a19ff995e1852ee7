import { expect, onTestFinished, test } from "vitest";
import { recordDecision, withId } from "../../../../lib/approvals/record-decision.ts";
import { startSweeper } from "../../../../lib/maintenance/housekeeping.ts";
import type { NewWorld } from "./suite.ts";
import { action } from "./world.ts";

export function decisionTests(newWorld: NewWorld) {
  test.each([false, true])("an approval releases the request (wake-ups lost: %s)", async (deaf) => {
    const w = await newWorld({ deaf });
    const { id, answer } = await w.park();
    expect(await w.get(id)).toMatchObject({
      user: "ada",
      session: `pod:${w.question().sandboxUid}`,
      target: { kind: "ExternalApp", name: "shop" },
      actions: [{ id: "orders.refund", policy: "ASK" }],
      state: "pending",
      decision: null,
    });
    expect(await w.approve(id)).toMatchObject({
      status: 200,
      body: { decision: "APPROVED", decidedVia: "USER", decidedBy: "ada" },
    });
    expect(await answer).toEqual({ outcome: "approved", approval: id });
    const fields = { approval: id, namespace: "team-a", user: "ada", host: "api.shop.test", action: "orders.refund" };
    expect(w.logged).toMatchObject([
      { event: "approval_requested", ...fields },
      { event: "approval_decided", decision: "APPROVED", decidedBy: "ada", ...fields },
    ]);
  });

  test("a decision's wake-up reaches the other processes", async () => {
    const w = await newWorld();
    const { id, leave } = await w.park();
    leave();
    const heard: string[] = [];
    onTestFinished(w.stores[2].bus.subscribe("approval", (id) => heard.push(id)));
    await w.approve(id);
    await expect.poll(() => heard).toContain(id);
  });

  test("a rejection carries its reason; a repeat is 200 and changes nothing; another decision is 409", async () => {
    const w = await newWorld();
    const { id, answer } = await w.park();
    await w.reject(id, "too much");
    expect(await answer).toEqual({ outcome: "rejected", approval: id, reason: "too much" });
    expect(await w.reject(id, "other words")).toMatchObject({ status: 200, body: { reason: "too much" } });
    expect(await w.approve(id)).toEqual({
      status: 409,
      body: { error: "already_decided", message: "The approval was already rejected by ada." },
    });
    expect(w.decisionsLogged(id)).toHaveLength(1);
  });

  test("an unanswered approval expires", async () => {
    const w = await newWorld();
    const answer = await w.ask({ timeoutSeconds: 1 }).answer;
    expect(answer.outcome).toBe("expired");
    await expect.poll(() => w.row(answer.approval)).toMatchObject({ decision: "EXPIRED", decided_via: "TIMEOUT" });
    expect((await w.approve(answer.approval)).status).toBe(409);
  });

  test("a decision after the deadline loses although nothing has expired the row", async () => {
    const w = await newWorld();
    const { id, leave } = await w.park();
    leave();
    await w.age("approvals", id, "expires_at", "180 seconds");
    expect(await recordDecision(w.store.db, { decision: "APPROVED", decided_via: "USER" }, withId(id))).toEqual([]);
    expect((await w.row(id)).decision).toBeNull();
    expect(await w.approve(id)).toMatchObject({ status: 409, body: { message: "The approval has expired." } });
  });

  test("the sweeper expires a row that a crash left, at its deadline only", async () => {
    const w = await newWorld();
    const [due, early] = [await w.park(), await w.park({ fingerprint: "another" })];
    w.replicas[0].close();
    await w.age("approvals", due.id, "expires_at", "180 seconds");
    onTestFinished(startSweeper(w.store));
    await expect.poll(() => w.decisionsLogged(due.id)).toMatchObject([{ decision: "EXPIRED" }]);
    expect((await w.row(early.id)).decision).toBeNull();
  });

  test("shutdown expires what is parked on that replica, and what comes late", async () => {
    const w = await newWorld();
    const [here, there] = [await w.park(), await w.park({ fingerprint: "another" }, 1)];
    await w.replicas[0].expireParked();
    expect(await here.answer).toEqual({ outcome: "expired", approval: here.id });
    await expect.poll(() => w.get(here.id)).toMatchObject({ decision: "EXPIRED", decidedVia: "SHUTDOWN" });
    expect((await w.ask({ fingerprint: "late" }).answer).outcome).toBe("expired");
    await w.approve(there.id);
    expect((await there.answer).outcome).toBe("approved");
  });

  test("with approvers, only someone who satisfies every entry decides", async () => {
    const w = await newWorld();
    const { id, answer } = await w.park({
      actions: [
        action({ approvers: [{ groups: ["finance"] }] }),
        action({ id: "orders.delete", approvers: [{ users: ["grace"], groups: ["ops"] }] }),
      ],
    });
    w.addCaller("lin", ["finance"]);
    w.addCaller("finance", ["grace"]);
    w.addCaller("kim", ["finance", "ops"], async () => false);
    w.addCaller("grace", ["finance"]);
    for (const refused of [w.approve(id), w.reject(id), w.grant(id), w.approve(id, "lin"), w.approve(id, "finance")])
      expect(await refused).toMatchObject({ status: 403, body: { error: "not_approver" } });
    expect(await w.approve(id, "kim")).toMatchObject({ status: 403, body: { error: "forbidden" } });
    expect((await w.approve(id, "grace")).status).toBe(200);
    expect((await answer).outcome).toBe("approved");
  });

  test("lists filter, and pages hold each approval once, newest first", async () => {
    const w = await newWorld();
    const ids = [];
    for (const user of ["ada", "lin", "ada", "lin", "ada"])
      ids.unshift((await w.park({ user, sandbox: `${user}-box`, sandboxUid: user, fingerprint: `${ids.length}` })).id);
    await w.reject(ids[0]);
    const list = async (query: string) => (await w.api("GET", `approvals?${query}`)).body;
    const listed = async (query: string) => (await list(query)).items.map(({ id }) => id);
    expect(await listed("state=rejected")).toEqual([ids[0]]);
    expect(await listed("state=pending&user=ada&session=")).toEqual([ids[2], ids[4]]);
    for (const query of ["session=pod:lin", "sandbox=lin-box"]) expect(await listed(query)).toEqual([ids[1], ids[3]]);
    expect(await listed(`idPrefix=${ids[3].slice(0, 13)}`)).toEqual([ids[3]]);
    for (const query of ["idPrefix=%25", "user=%00", "user=' or ''='"]) expect(await listed(query)).toEqual([]);
    const pages = [await list("limit=2")];
    while (pages.at(-1).next) pages.push(await list(`limit=2&cursor=${pages.at(-1).next}`));
    expect(pages.map(({ items }) => items.map(({ id }) => id))).toEqual([ids.slice(0, 2), ids.slice(2, 4), [ids[4]]]);
  });
}

import { expect, test } from "vitest";
import { Approvals } from "../../../../lib/approvals/approvals.ts";
import { consume } from "../../../../lib/approvals/consume.ts";
import type { NewWorld } from "./suite.ts";
import { action, type World } from "./world.ts";

async function abandoned(w: World) {
  const { id, leave, answer } = await w.park();
  leave();
  expect(await answer).toEqual({ outcome: "left" });
  return id;
}

export function retryTests(newWorld: NewWorld) {
  test("a retry on another replica joins the approval that its client left", async () => {
    const w = await newWorld();
    const id = await abandoned(w);
    const retry = w.ask({ calls: ["2"] }, 1);
    await w.joined(id, 1);
    expect(await w.pending()).toHaveLength(1);
    await w.approve(id);
    expect(await retry.answer).toEqual({ outcome: "approved", approval: id });
  });

  test("an approval given after the client left is used once", async () => {
    const w = await newWorld();
    const id = await abandoned(w);
    await w.approve(id);
    expect(await w.replicas[0].ask(w.question(), AbortSignal.abort())).toEqual({ outcome: "left" });
    expect((await w.get(id)).consumedAt).toBeNull();
    await w.age("approvals", id, "expires_at", "9 minutes");
    await w.age("approvals", id, "decided_at", "9 minutes");
    expect(await w.ask().answer).toEqual({ outcome: "approved", approval: id });
    expect((await w.park()).id).not.toBe(id);
  });

  test("but not after ten minutes", async () => {
    const w = await newWorld();
    const id = await abandoned(w);
    await w.approve(id);
    await w.age("approvals", id, "decided_at", "10 minutes");
    expect((await w.park()).id).not.toBe(id);
  });

  test("a client that leaves while its approval is being consumed leaves it for the retry", async () => {
    const w = await newWorld();
    const id = await abandoned(w);
    await w.approve(id);
    const client = new AbortController();
    const db = w.store.db.withPlugin({
      transformQuery({ node }) {
        if (node.updates?.some(({ column }) => column.column.name === "consumed_at")) client.abort();
        return node;
      },
      transformResult: async ({ result }) => {
        if (client.signal.aborted) updates += Number(result.numAffectedRows);
        return result;
      },
    });
    let updates = 0;
    const replica = new Approvals({ ...w.store, db });
    expect(await replica.ask(w.question(), client.signal)).toEqual({ outcome: "left" });
    // It is consumed, given back, and left.
    await expect.poll(() => updates).toBe(3);
    await replica.close();
    expect(await w.ask().answer).toEqual({ outcome: "approved", approval: id });
  });

  test("a rejection that no client heard is told to the first retry; the next asks anew", async () => {
    const w = await newWorld();
    const id = await abandoned(w);
    await w.reject(id, "not today");
    expect(await w.ask().answer).toEqual({ outcome: "rejected", approval: id, reason: "not today" });
    expect((await w.park()).id).not.toBe(id);
  });

  test("a retry after the deadline asks anew", async () => {
    const w = await newWorld();
    const id = await abandoned(w);
    await w.age("approvals", id, "expires_at", "180 seconds");
    w.ask();
    await expect.poll(() => w.logged.filter(({ event }) => event === "approval_requested")).toHaveLength(2);
    expect((await w.row(id)).decision).toBe("EXPIRED");
  });

  test("a request that joins keeps its own, shorter deadline", async () => {
    const w = await newWorld();
    const { id } = await w.park();
    expect(await w.ask({ timeoutSeconds: 1 }).answer).toEqual({ outcome: "expired", approval: id });
    expect((await w.get(id)).state).toBe("pending");
  });

  test.each([
    ["request", { fingerprint: "refund-8" }],
    ["sandbox", { sandboxUid: "another" }],
    ["user", { user: "lin" }],
    ["target", { target: { kind: "MCPServer" as const, name: "shop", displayName: "Shop" } }],
    ["action", { actions: [action({ id: "orders.delete" })] }],
    ["rule", { actions: [action({ rule: "shop#2" })] }],
    ["scope", { actions: [action({ scope: "reworded" })] }],
    ["approver", { actions: [action({ approvers: [{ groups: ["finance"] }] })] }],
  ])("an approval is not used with another %s", async (_, change) => {
    const w = await newWorld();
    const id = await abandoned(w);
    await w.approve(id);
    await w.park(change);
    expect((await w.get(id)).consumedAt).toBeNull();
  });

  test.each([0, 1])("a call cancelled on replica %i is left, and its retry is released", async (replica) => {
    const w = await newWorld();
    const { id, answer } = await w.park({ calls: ["1", "2"] });
    await w.replicas[replica].cancel(w.question(), "2");
    expect(await answer).toEqual({ outcome: "left" });
    await w.joined(id, 0);
    await w.approve(id);
    expect(await w.ask({ calls: ["3"] }).answer).toEqual({ outcome: "approved", approval: id });
  });

  test("with wake-ups lost, a cancelled call is not released, even when a retry reuses its key", async () => {
    const w = await newWorld({ deaf: true });
    const { id, answer } = await w.park({ calls: ["1"] });
    await w.replicas[1].cancel(w.question(), "1");
    await w.approve(id);
    const retry = w.ask({ calls: ["1"] }, 1);
    expect(await answer).toEqual({ outcome: "left" });
    expect(await retry.answer).toEqual({ outcome: "approved", approval: id });
  });

  test("a call that is cancelled after it saw its approval cannot consume it", async () => {
    const w = await newWorld();
    const { id } = await w.park({ calls: ["1"] });
    const tickets = (await w.row(id)).calls;
    w.replicas[0].close();
    await w.approve(id);
    await w.replicas[1].cancel(w.question(), "1");
    expect(await consume(w.store.db, id, tickets, "receipt")).toBe(false);
    expect(await consume(w.store.db, id, [], "receipt")).toBe(true);
  });

  test("a cancellation touches no other call, sandbox or session", async () => {
    const w = await newWorld();
    const { id, answer } = await w.park({ calls: ["12"] });
    await w.replicas[0].cancel(w.question(), "1");
    await w.replicas[0].cancel(w.question({ sandboxUid: "another" }), "12");
    await w.replicas[0].cancel(w.question({ sessionTag: "another" }), "12");
    await w.approve(id);
    expect((await answer).outcome).toBe("approved");
  });

  test("clients that leave do not make the row grow", async () => {
    const w = await newWorld();
    const { id, leave } = await w.park({ calls: ["1"] });
    leave();
    await w.joined(id, 0);
  });
}

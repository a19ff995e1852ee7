import { expect, onTestFinished, test } from "vitest";
import { startSweeper } from "../../../../lib/maintenance/housekeeping.ts";
import type { NewWorld } from "./suite.ts";
import { action } from "./world.ts";

export function grantTests(newWorld: NewWorld) {
  test("a grant approves its request, those that wait and those to come, and each has a row", async () => {
    const w = await newWorld();
    const [first, waiting] = [await w.park(), await w.park({ fingerprint: "waiting" }, 1)];
    const { grant } = (await w.grant(first.id)).body;
    const later = await w.ask({ fingerprint: "later" }).answer;
    for (const answer of [await first.answer, await waiting.answer, later]) expect(answer.outcome).toBe("approved");
    for (const id of [waiting.id, later.approval]) {
      expect(await w.get(id)).toMatchObject({ decidedVia: "SESSION_GRANT", decidedBy: "ada", grant });
      expect(w.decisionsLogged(id)).toHaveLength(1);
    }
    const { items } = (await w.api("GET", "grants?user=ada")).body;
    expect(items).toMatchObject([{ id: grant, approval: first.id, actions: ["orders.refund"], grantedBy: "ada" }]);
    expect(Date.parse(items[0].expiresAt) - Date.parse(items[0].createdAt)).toBe(8 * 3_600_000);
    expect((await w.api("GET", "grants?user=lin")).body).toEqual({ items: [], next: null });
  });

  test.each([
    ["another scope", { actions: [action({ scope: "POST /elsewhere" })] }],
    ["a second ASK action", { actions: [action(), action({ id: "orders.delete" })] }],
    ["another rule", { actions: [action({ rule: "shop#2" })] }],
    ["new approvers", { actions: [action({ approvers: [{ groups: ["finance"] }] })] }],
    ["an action that is no longer grantable", { actions: [action({ grantable: false })] }],
    ["another target", { target: { kind: "MCPServer" as const, name: "shop", displayName: "Shop" } }],
    ["another sandbox", { sandboxUid: "another" }],
    ["the user who later claims the pod", { user: "lin" }],
  ])("a grant does not cover %s", async (_, change) => {
    const w = await newWorld();
    await w.grant((await w.park({ user: undefined })).id);
    const { id } = await w.park({ user: undefined, fingerprint: "later", ...change });
    expect((await w.reject(id)).body).not.toMatchObject({ error: "already_decided" });
  });

  test("grants add up, and an ALWAYS action needs none and gets none", async () => {
    const w = await newWorld();
    const [refund, remove, read] = [action(), action({ id: "orders.delete" }), action({ id: "orders.read" })];
    await w.grant((await w.park({ actions: [refund, { ...read, policy: "ALWAYS" }] })).id);
    await w.grant((await w.park({ actions: [remove] })).id);
    const both = await w.ask({ actions: [refund, remove, action({ id: "x", policy: "ALWAYS", grantable: false })] });
    expect((await both.answer).outcome).toBe("approved");
    await w.park({ actions: [read] });
  });

  test("an ungrantable approval refuses a grant and stays pending", async () => {
    const w = await newWorld();
    const { id } = await w.park({ actions: [action(), action({ id: "orders.delete", grantable: false })] });
    expect(await w.grant(id)).toMatchObject({
      status: 422,
      body: { error: "not_grantable", message: expect.stringContaining("orders.delete cannot be granted") },
    });
    expect(await w.get(id)).toMatchObject({ state: "pending", grantable: false });
  });

  test("a decided approval makes no grant", async () => {
    const w = await newWorld();
    for (const decide of [w.approve, w.reject]) {
      const { id, answer } = await w.park();
      await decide(id);
      await answer;
      expect(await w.grant(id)).toMatchObject({ status: 409, body: { message: expect.stringMatching(/No grant/) } });
    }
    expect((await w.api("GET", "grants")).body.items).toEqual([]);
  });

  test("a revoked grant covers nothing, not even a retry of what it approved, and cannot be revived", async () => {
    const w = await newWorld();
    const [first, gone] = [await w.park(), await w.park({ fingerprint: "gone" })];
    gone.leave();
    const { grant } = (await w.grant(first.id)).body;
    expect((await w.get(gone.id)).decision).toBe("APPROVED");
    expect((await w.api("DELETE", `grants/${grant}`)).status).toBe(204);
    expect((await w.api("DELETE", `grants/${grant}`)).status).toBe(404);
    expect((await w.grant(first.id)).status).toBe(409);
    await w.park({ fingerprint: "gone" });
  });

  test("a grant ends after eight hours, and is then swept", async () => {
    const w = await newWorld();
    const { grant } = (await w.grant((await w.park()).id)).body;
    await w.age("grants", grant, "expires_at", "8 hours");
    await w.park({ fingerprint: "later" });
    expect((await w.api("GET", "grants")).body.items).toEqual([]);
    onTestFinished(startSweeper(w.store));
    await expect.poll(() => w.store.db.selectFrom("grants").select("id").where("id", "=", grant).execute()).toEqual([]);
  });
}

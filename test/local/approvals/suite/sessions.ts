import { expect, test } from "vitest";
import { consume } from "../../../../lib/approvals/consume.ts";
import type { NewWorld } from "./suite.ts";
import { action, type World } from "./world.ts";

const tagged = { sessionTag: "run-1" };
const shop = { kind: "ExternalApp", name: "shop" };
const put = (w: World, fields = {}) => w.api("PUT", "sessions/run-1", { user: "ada", ...fields });

const ENDINGS: [string, (w: World) => Promise<unknown>][] = [
  ["is deleted", (w) => w.api("DELETE", "sessions/run-1")],
  ["goes to another user", (w) => put(w, { user: "lin" })],
  ["runs out", (w) => w.age("sessions", "run-1", "expires_at", "1000 years")],
];
const expiring = { expiresAt: "2999-01-01T00:00:00.000Z" };

export function sessionTests(newWorld: NewWorld) {
  test("a tag must name a live session of the sandbox's own user", async () => {
    const w = await newWorld();
    expect(await put(w)).toEqual({ status: 200, body: { id: "run-1", user: "ada", preApproved: [], expiresAt: null } });
    await w.api("PUT", "sessions/over", { user: "ada", expiresAt: "2001-01-01T00:00:00+02:00" });
    await w.api("PUT", "sessions/odd", { user: "a\uFFFD" });
    for (const asker of [
      { sessionTag: "unknown" },
      { sessionTag: "" },
      { sessionTag: "over" },
      { sessionTag: `pod:${w.question().sandboxUid}` },
      { sessionTag: "odd", user: "a\ud800" },
      { ...tagged, user: "lin" },
      { ...tagged, user: undefined },
      { ...tagged, namespaceUid: w.tenants[1].uid },
    ])
      expect(await w.ask(asker).answer).toEqual({ outcome: "no_session" });
    expect(w.logged).toEqual([]);
    expect((await w.get((await w.park(tagged)).id)).session).toBe("run-1");
  });

  test.each(ENDINGS)("when a session %s, what waits in it is refused", async (_, end) => {
    const w = await newWorld();
    await put(w, expiring);
    const { id, answer } = await w.park(tagged);
    await end(w);
    expect((await w.approve(id)).status).toBe(409);
    expect(await answer).toEqual({ outcome: "no_session" });
    expect(await w.get(id)).toMatchObject({ decision: "EXPIRED", decidedVia: "SESSION_END" });
  });

  test.each(ENDINGS)("after a session %s, one of the same id inherits no grant or approval", async (_, end) => {
    const w = await newWorld();
    await put(w, expiring);
    const { id, leave } = await w.park(tagged);
    leave();
    await w.grant(id);
    await end(w);
    expect(await consume(w.store.db, id, [], "receipt")).toBe(false);
    await put(w);
    expect((await w.api("GET", "grants")).body.items).toEqual([]);
    await w.park(tagged);
  });

  test("a session keeps its grants when renewed, in any sandbox of its user, and shares them with no other", async () => {
    const w = await newWorld();
    await put(w);
    await w.api("PUT", "sessions/run-2", { user: "ada" });
    await w.grant((await w.park(tagged)).id);
    await put(w, expiring);
    expect((await w.ask({ ...tagged, sandboxUid: "another" }).answer).outcome).toBe("approved");
    await w.park({ sessionTag: "run-2" });
    await w.park();
  });

  test("a pre-approved target needs nobody, and still gets rows", async () => {
    const w = await newWorld();
    await put(w);
    const waiting = await w.park(tagged);
    await put(w, { preApproved: [shop] });
    for (const { outcome, approval } of [await waiting.answer, await w.ask(tagged).answer]) {
      expect(outcome).toBe("approved");
      expect(await w.get(approval)).toMatchObject({ decidedVia: "PRE_APPROVAL", decidedBy: "ada", grant: null });
    }
    await put(w);
    await w.park(tagged);
  });

  test.each([
    ["approvers", { actions: [action(), action({ id: "orders.delete", approvers: [{ users: ["ada"] }] })] }],
    ["grantable: false", { actions: [action({ grantable: false })] }],
    ["another kind of target", { target: { kind: "MCPServer" as const, name: "shop", displayName: "Shop" } }],
    ["no tag", { sessionTag: undefined }],
  ])("a pre-approval does not cover a request with %s", async (_, change) => {
    const w = await newWorld();
    await put(w, { preApproved: [shop] });
    const { id } = await w.park({ ...tagged, ...change });
    expect((await w.reject(id)).status).toBe(200);
  });
}

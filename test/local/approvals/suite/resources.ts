import { sql } from "kysely";
import { expect, test } from "vitest";
import { consume } from "../../../../lib/approvals/consume.ts";
import { listen } from "./events.ts";
import type { NewWorld } from "./suite.ts";
import { action, type World } from "./world.ts";

/** A request whose actions are each [id, ...resources]. */
export const on = (fingerprint: string, ...actions: string[][]) => ({
  fingerprint,
  actions: actions.map(([id, ...resources]) => action({ id, resources })),
});

const grantWith = (w: World, id: string, terms: object) => w.api("POST", `approvals/${id}/session-grant`, terms);
const preview = async (w: World, id: string, query = "") =>
  (await w.api("GET", `approvals/${id}/session-grant${query}`)).body;
const pendingIds = async (w: World) => (await w.pending()).map(({ id }) => id).reverse();

export function resourceTests(newWorld: NewWorld) {
  test("a grant covers its action on its resource, and no other", async () => {
    const w = await newWorld();
    const tmp = await w.park(on("tmp", ["delete", "acme/a"]));
    const [main, old] = [await w.park(on("main", ["delete", "acme/b"])), await w.park(on("old", ["delete", "acme/a"]))];
    const [nameless, merge] = [await w.park(on("none", ["delete"])), await w.park(on("merge", ["merge", "acme/a"]))];
    expect(await preview(w, tmp.id)).toMatchObject({
      covers: [{ action: "delete", resources: ["acme/a"] }],
      releases: [{ id: old.id, summary: { asks: [{ action: "delete", resources: ["acme/a"] }], waiting: 1 } }],
    });
    await grantWith(w, tmp.id, { releases: [old.id] });
    expect((await old.answer).outcome).toBe("approved");
    expect((await w.ask(on("later", ["delete", "acme/a"])).answer).outcome).toBe("approved");
    expect(await pendingIds(w)).toEqual([main.id, nameless.id, merge.id]);
    expect((await w.api("GET", "grants")).body.items).toMatchObject([
      { sandbox: "agent", covers: [{ action: "delete", resources: ["acme/a"] }] },
    ]);
    expect((await grantWith(w, tmp.id, { anyResource: true })).status).toBe(409);
  });

  test("a wider grant is asked for by name, and not where there is no resource", async () => {
    const w = await newWorld();
    const nameless = await w.park(on("none", ["delete"]));
    const [a, b] = [await w.park(on("a", ["delete", "acme/a"])), await w.park(on("b", ["delete", "acme/b"]))];
    expect((await grantWith(w, nameless.id, { anyResource: true })).body.error).toBe("bad_request");
    expect((await preview(w, nameless.id, "?anyResource=true")).error).toBe("bad_request");
    await w.grant(nameless.id);
    expect(await pendingIds(w)).toEqual([a.id, b.id]);

    expect((await preview(w, a.id)).releases).toEqual([]);
    expect(await preview(w, a.id, "?anyResource=true")).toMatchObject({
      covers: [{ action: "delete", resources: null }],
      releases: [{ id: b.id }],
    });
    await grantWith(w, a.id, { anyResource: true });
    expect((await b.answer).outcome).toBe("approved");
    expect((await w.ask(on("c", ["delete", "acme/c"])).answer).outcome).toBe("approved");
  });

  test("narrow and wide grants cover a request between them, and an action does not borrow another's resource", async () => {
    const w = await newWorld();
    await w.grant((await w.park(on("1", ["copy", "x", "y"], ["delete", "z"]))).id);
    const swapped = await w.park(on("2", ["delete", "x"]));
    const mixed = await w.park(on("3", ["copy", "y", "w"], ["merge", "q"]));
    await w.grant((await w.park(on("4", ["copy", "w"]))).id);
    const merge = await w.park(on("5", ["merge", "r"]));
    expect(await pendingIds(w)).toEqual([swapped.id, mixed.id, merge.id]);
    expect((await preview(w, merge.id, "?anyResource=true")).releases).toMatchObject([{ id: mixed.id }]);
    await grantWith(w, merge.id, { anyResource: true });
    expect(await pendingIds(w)).toEqual([swapped.id]);
  });

  test("a grant is not made if a request has come since its preview", async () => {
    const w = await newWorld();
    const [first, seen] = [await w.park(on("1", ["delete", "a"])), await w.park(on("2", ["delete", "a"]))];
    const unseen = await w.park(on("3", ["delete", "a"]));
    expect(await grantWith(w, first.id, { releases: [seen.id] })).toMatchObject({
      status: 409,
      body: { error: "preview_outdated" },
    });
    expect([await pendingIds(w), (await w.api("GET", "grants")).body.items]).toEqual([
      [first.id, seen.id, unseen.id],
      [],
    ]);
    await w.reject(seen.id);
    for (const _ of ["first", "repeat"])
      expect((await grantWith(w, first.id, { releases: [seen.id, unseen.id] })).status).toBe(200);
  });

  test("a preview names no more than the id of an approval that its reader may not see", async () => {
    const w = await newWorld();
    const [legal, finance] = ["legal", "finance"].map((id) => action({ id, approvers: [{ groups: [id] }] }));
    w.addCaller("fin", ["finance"]);
    w.callers.set("lee", { name: "lee", groups: ["legal"], may: async () => false, person: { via: "oidc" } });
    await w.grant((await w.park({ actions: [finance] })).id, "fin");
    const [own, both] = [await w.park({ actions: [legal] }), await w.park({ actions: [legal, finance] })];
    const read = (id) => w.api("GET", `approvals/${id}/session-grant`, undefined, { as: "lee" });
    expect((await read(own.id)).body.releases).toEqual([{ id: both.id }]);
    expect((await read(both.id)).status).toBe(404);
  });

  test("a grant from before there were resources still covers every resource", async () => {
    const w = await newWorld();
    const { id } = await w.park(on("old", ["delete"]));
    await sql`update approvals set narrow_scopes = null where id = ${id}`.execute(w.store.db);
    await w.grant(id);
    expect((await w.api("GET", "grants")).body.items).toMatchObject([{ covers: [{ resources: null }] }]);
    expect((await w.ask(on("new", ["delete", "acme/b"])).answer).outcome).toBe("approved");
  });

  test("a retry is not sent on the approval that a revoked grant was made from", async () => {
    const w = await newWorld();
    const { id, leave } = await w.park();
    leave();
    const { grant } = (await w.grant(id)).body;
    await w.api("DELETE", `grants/${grant}`);
    expect((await w.get(id)).outcome).toEqual({ state: "not_sent", reason: "grant_revoked" });
    expect((await w.park()).id).not.toBe(id);
  });

  test("nor is anything taken that one of several grants approved, though the revocation has not marked it", async () => {
    const w = await newWorld();
    const older = (await w.grant((await w.park(on("1", ["copy", "x"]))).id)).body.grant;
    const [made, covered] = [await w.park(on("2", ["copy", "y"])), await w.park(on("3", ["copy", "x", "y"]))];
    await w.replicas[0].close();
    const newer = (await w.grant(made.id)).body.grant;
    expect(await w.get(covered.id)).toMatchObject({ decidedVia: "SESSION_GRANT", grant: newer });
    for (const [grant, { id }] of [
      [older, covered],
      [newer, made],
    ]) {
      await w.store.db.deleteFrom("grants").where("id", "=", grant).execute();
      expect(await consume(w.store.db, id, [], "receipt")).toBe(false);
      expect((await w.get(id)).outcome).toEqual({ state: "not_sent", reason: "grant_revoked" });
    }
  });

  test("a stream says when a grant is made, revoked or expires", async () => {
    const w = await newWorld();
    const [ours, theirs] = [await listen(w), await listen(w, "team-b/events")];
    const heard = (times) =>
      expect.poll(() => ours.text().match(/event: grants\ndata: {"namespace":"team-a"}/g)).toHaveLength(times);
    const first = (await w.grant((await w.park(on("1", ["copy", "x"]))).id)).body.grant;
    await heard(1);
    const second = (await w.grant((await w.park(on("2", ["copy", "y"]))).id)).body.grant;
    await heard(2);
    await w.api("DELETE", `grants/${first}`);
    await heard(3);
    await w.age("grants", second, "expires_at", "8 hours");
    await heard(4);
    expect(theirs.text()).not.toContain("grants");
  });
}

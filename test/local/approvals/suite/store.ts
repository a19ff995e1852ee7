import { sql } from "kysely";
import { expect, test } from "vitest";
import { bindKey, generateKey, isKeyBound, Keyring } from "../../../../lib/store/keyring.ts";
import { forgetReplicas, listReplicas, recordReplica } from "../../../../lib/store/replicas.ts";
import type { NewWorld } from "./suite.ts";

export function storeTests(newWorld: NewWorld) {
  test("of several keys bound at once, one wins and the others are refused", async () => {
    const { stores, store } = await newWorld();
    expect(await isKeyBound(store.db)).toBe(false);
    const keyrings = stores.map(() => new Keyring(generateKey()));
    const results = await Promise.allSettled(stores.map(({ db }, index) => bindKey(db, keyrings[index])));
    const winners = keyrings.filter((_, index) => results[index].status === "fulfilled");
    expect(winners).toHaveLength(1);
    expect(await isKeyBound(store.db)).toBe(true);
    await bindKey(store.db, winners[0]);
    await expect(bindKey(store.db, store.keyring)).rejects.toThrow(`written under encryption key ${winners[0].id}`);
  });

  test("replicas report what they serve, and silent ones are forgotten", async () => {
    const { db } = (await newWorld()).store;
    await recordReplica(db, "a", { "team-a": "1" });
    await recordReplica(db, "a", { "team-a": "2" });
    await recordReplica(db, "b", {});
    await sql`update replicas set seen_at = now() - interval '1 hour' where name = 'b'`.execute(db);
    const [a, b] = await listReplicas(db);
    expect(a).toEqual({
      name: "a",
      serving: { "team-a": "2" },
      revision: 0,
      followsStops: false,
      ageMs: expect.any(Number),
    });
    expect(b.ageMs).toBeGreaterThanOrEqual(3_600_000);
    await forgetReplicas(db, 1_800_000);
    expect((await listReplicas(db)).map(({ name }) => name)).toEqual(["a"]);
  });

  test("a transaction that rolls back takes no other caller's write with it", async () => {
    const { db } = (await newWorld()).store;
    let outside: Promise<void> | undefined;
    const failing = db.transaction().execute(async (transaction) => {
      outside = recordReplica(db, "outside", {});
      await recordReplica(transaction, "inside", {});
      await sql`select 1 / 0`.execute(transaction);
    });
    await expect(failing).rejects.toThrow("division by zero");
    await outside;
    const names = (await listReplicas(db)).map(({ name }) => name);
    expect(names).toContain("outside");
    expect(names).not.toContain("inside");
  });

  test("the request is in neither the row nor the log as plain text", async () => {
    const w = await newWorld();
    const body = { content: "private", encoding: "utf8" as const, bytes: 7, sha256: "private", truncated: false };
    const request = { ...w.question().request, headers: [["x-note", "private"]] as [string, string][], body };
    const { id } = await w.park({ request, fingerprint: "private" });
    await w.approve(id);
    const { details, ...columns } = await w.row(id);
    expect(Buffer.from(details).toString("latin1") + JSON.stringify([columns, w.logged])).not.toMatch(
      /private|orders\//,
    );
    expect((await w.get(id)).request).toEqual(request);
  });

  test.each(["nul\0", "lone\ud800", `'"\\{},%_`])("the sandbox's text %j is stored and shown", async (text) => {
    const w = await newWorld();
    const odd = {
      user: text,
      sandbox: text,
      fingerprint: text,
      calls: [text],
      actions: [{ ...w.question().actions[0], id: text, description: text, scope: text }],
      request: { method: text, url: text, headers: [[text, text]] as [string, string][] },
    };
    const { id, answer } = await w.park(odd);
    expect(await w.get(id)).toMatchObject({ request: odd.request, actions: [{ id: text }] });
    expect((await w.grant(id)).status).toBe(200);
    expect((await answer).outcome).toBe("approved");
    expect((await w.ask({ ...odd, fingerprint: "another" }).answer).outcome).toBe("approved");
    expect(await w.ask({ ...odd, sessionTag: text }).answer).toEqual({ outcome: "no_session" });
    await w.replicas[0].cancel(w.question(odd), text);
    expect((await w.reject((await w.park()).id, text)).status).toBe(200);
  });
}

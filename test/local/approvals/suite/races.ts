import { expect, test } from "vitest";
import { decide } from "../../../../lib/approvals/decide.ts";
import { expireForShutdown, expireLapsed } from "../../../../lib/approvals/record-decision.ts";
import type { NewWorld } from "./suite.ts";

const times = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, i) => make(i));

export function raceTests(newWorld: NewWorld, scale: number) {
  const [twelve, twenty, forty, many] = [12, 20, 40, 152].map((count) => count * scale);

  test("of many decisions at once, one is written", async () => {
    const w = await newWorld();
    const { id, answer } = await w.park();
    const choices = times(forty, (index) => (index % 2 ? "APPROVED" : "REJECTED"));
    const results = await Promise.all(
      choices.map((decision, index) =>
        decide(w.stores[index % 3], {
          namespaceUid: w.tenants[0].uid,
          id,
          decider: { name: `person-${index}`, groups: [] },
          choice: { decision },
        }),
      ),
    );
    const { decision, decidedBy, state } = await w.get(id);
    expect(results.map(({ outcome }) => outcome)).toEqual(
      choices.map((c) => (c === decision ? "decided" : "conflict")),
    );
    expect(w.decisionsLogged(id)).toMatchObject([{ decision, decidedBy }]);
    expect((await answer).outcome).toBe(state);
  });

  test("in a race of decision, deadline, sweeper and shutdown, the person and the request hear the same", async () => {
    const w = await newWorld();
    for (let round = 0; round < twenty; round++) {
      const { id, answer } = await w.park({ fingerprint: `${round}` }, round % 2);
      const choice = { decision: "APPROVED" as const };
      const [result] = await Promise.all([
        decide(w.store, { namespaceUid: w.tenants[0].uid, id, decider: { name: "ada", groups: [] }, choice }),
        (async () => {
          for (let lag = 0; lag < round % 5; lag++) await w.row(id);
          if (round % 2) return expireForShutdown(w.stores[1], id);
          await w.age("approvals", id, "expires_at", "180 seconds");
          await Promise.all(w.stores.map((store) => expireLapsed(store)));
        })(),
      ]);
      expect((await answer).outcome).toBe(result.outcome === "decided" ? "approved" : "expired");
      expect(w.decisionsLogged(id)).toHaveLength(1);
    }
  });

  test("identical requests on two replicas share one card, and each approval releases one of them", async () => {
    const w = await newWorld();
    const released: unknown[] = [];
    for (const { answer } of times(twelve, (index) => w.ask({ calls: [`${index}`] }, index % 2)))
      answer.then((answer) => released.push(answer));
    const expected = [];
    for (let waiting = twelve; waiting > 0; waiting--) {
      await expect.poll(w.pending).toHaveLength(1);
      const [{ id }] = await w.pending();
      await w.joined(id, waiting);
      expect(released).toEqual(expected);
      await w.approve(id);
      expected.push({ outcome: "approved", approval: id });
      await expect.poll(() => released).toEqual(expected);
    }
    expect(await w.pending()).toEqual([]);
  });

  test("of many retries at once, one uses the approval and the rest ask anew together", async () => {
    const w = await newWorld();
    const { id, leave } = await w.park();
    leave();
    await w.approve(id);
    const retries = times(20, (index) => w.ask({ calls: [`${index}`] }, index % 2).answer);
    await expect.poll(w.pending).toHaveLength(1);
    const [second] = await w.pending();
    await w.joined(second.id, 19);
    await w.reject(second.id);
    const outcomes = (await Promise.all(retries)).map(({ outcome }) => outcome);
    expect(outcomes.sort()).toEqual(["approved", ...times(19, () => "rejected")]);
  });

  test("a loser that asks anew gets no more time", async () => {
    const w = await newWorld();
    const { id } = await w.park({ calls: ["1"], timeoutSeconds: 100 });
    w.ask({ calls: ["2"], timeoutSeconds: 100 });
    await w.joined(id, 2);
    const { decidedAt } = (await w.approve(id)).body;
    await expect.poll(w.pending).toHaveLength(1);
    const [{ expiresAt }] = await w.pending();
    expect(Date.parse(expiresAt)).toBeLessThanOrEqual(Date.parse(decidedAt) + 100_000);
  });

  test("a grant made while requests arrive releases every one, each with a row of its own", async () => {
    const w = await newWorld();
    const { id } = await w.park();
    const granted = w.grant(id);
    const asks = times(forty, (index) => w.ask({ fingerprint: `${index % twenty}` }, index % 2).answer);
    expect((await granted).status).toBe(200);
    const answers = await Promise.all(asks);
    expect(answers.map(({ outcome }) => outcome)).toEqual(times(forty, () => "approved"));
    expect(new Set(answers.map(({ approval }) => approval)).size).toBe(forty);
  });

  test("session grants at once make one grant", async () => {
    const w = await newWorld();
    const { id } = await w.park();
    const results = await Promise.all(times(10, () => w.grant(id)));
    expect(results.map(({ status }) => status)).toEqual(times(10, () => 200));
    expect((await w.api("GET", "grants")).body.items).toHaveLength(1);
  });

  test("far more requests can park than there are connections", async () => {
    const w = await newWorld({ deaf: true });
    const asks = times(many, (index) => w.ask({ fingerprint: `${index}` }).answer);
    await expect.poll(() => w.logged, { timeout: 45_000 }).toHaveLength(many);
    await w.grant((await w.pending())[0].id);
    expect(new Set((await Promise.all(asks)).map(({ outcome }) => outcome))).toEqual(new Set(["approved"]));
  });
}

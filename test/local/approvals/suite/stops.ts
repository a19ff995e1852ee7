import { expect, test } from "vitest";
import { listGrants } from "../../../../lib/approvals/grants.ts";
import { listStops, resume, stop } from "../../../../lib/stops/stored-stops.ts";
import type { NewWorld } from "./suite.ts";

const ACT = { by: "grace", via: "api", platform: false } as const;
const AGENT = { kind: "sandbox", names: ["agent"] } as const;

export function stopTests(newWorld: NewWorld, scale: number) {
  test("a replica that has not heard of a stop gets nothing approved, not even in advance", async () => {
    const w = await newWorld();
    await stop(w.store, w.tenants[0], AGENT, ACT);
    await w.api("PUT", "sessions/job", { user: "ada", preApproved: [{ kind: "ExternalApp", name: "shop" }] });
    for (const sessionTag of [undefined, "job"]) {
      const { outcome, approval } = await w.ask({ sessionTag }).answer;
      expect(outcome).toBe("stopped");
      expect(await w.get(approval)).toMatchObject({ state: "expired", decidedVia: "STOP", decidedBy: "grace" });
    }
  });

  test("a yes that races with a stop leaves no grant, and nothing that a retry could take after the resume", async () => {
    const w = await newWorld();
    const [tenant] = w.tenants;
    for (let round = 0; round < 12 * scale; round++) {
      const asked = { fingerprint: `refund-${round}` };
      const { id, leave } = await w.park(asked, round % 2);
      leave();
      const deciding = round % 2 ? w.grant(id) : w.approve(id);
      // Each query lets the decision get a little further.
      for (let head = 0; head < round; head++) await w.row(id);
      await Promise.all([deciding, stop(w.store, tenant, AGENT, ACT)]);
      expect(await listGrants(w.store.db, tenant.uid)).toEqual([]);
      await resume(w.store, await listStops(w.store.db, tenant.uid), ACT);
      expect(await w.get(id)).toMatchObject({ consumedAt: null, outcome: { state: "not_sent" } });
      (await w.park(asked)).leave();
    }
  });
}

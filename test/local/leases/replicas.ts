// Replicas over one real database, with a clock that a test moves and a link that it can break.
import { randomUUID } from "node:crypto";
import { onTestFinished } from "vitest";
import { localBus } from "../../../lib/bus/local-bus.ts";
import { Budgets } from "../../../lib/leases/budgets.ts";
import { Leases } from "../../../lib/leases/leases.ts";
import { Marks } from "../../../lib/leases/marks.ts";
import { storedCounts } from "../../../lib/leases/stored-counts.ts";
import { createLog } from "../../../lib/log.ts";
import { DatabaseDown } from "../../../lib/store/database-down.ts";

export function replicasOver(db) {
  const store = { db, bus: localBus() };
  const world = { tenant: randomUUID(), skipped: 0, rewoundAt: 0 };
  world.now = () => Date.now() + world.skipped;
  world.start = () => {
    const real = storedCounts(() => store);
    const replica = { down: false, losesReplies: false, deaf: false, reads: 0 };
    const counts = {
      ...real,
      onWake: (listener) => real.onWake((id) => replica.deaf || listener(id)),
      async read(ids) {
        if (replica.down) throw new DatabaseDown("cut off");
        replica.reads++;
        const reading = await real.read(ids);
        return { ...reading, now: reading.now + world.skipped, rewoundAt: world.rewoundAt };
      },
      async write(changes) {
        if (replica.down) throw new DatabaseDown("cut off");
        const written = await real.write(changes);
        if (replica.losesReplies) throw new DatabaseDown("no reply");
        return written;
      },
    };
    const leases = new Leases(counts, createLog({ write() {} }), () => performance.now() + world.skipped);
    onTestFinished(() => leases.close());
    const budgets = new Budgets(leases);
    /** Resolves to the shortage, or to nothing once the amount is held. */
    async function hold(budget, amount, then) {
      while (!budgets.holds(budget, amount)) {
        const shortage = await budgets.obtain(budget, amount);
        if (shortage) return shortage;
      }
      return then();
    }
    const take = (budget, amount = 1) => hold(budget, amount, () => budgets.spend(budget, amount) ?? "spent");
    const reserve = (budget, amount) => hold(budget, amount, () => budgets.reserve(budget, amount));
    return Object.assign(replica, { leases, budgets, take, reserve, marks: new Marks(leases) });
  };
  world.count = async (id) => (await storedCounts(() => store).read([id])).counts[0].count;
  return world;
}

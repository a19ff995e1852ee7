import { expect } from "vitest";
import { until } from "../support/rig/part.ts";
import { diceFor, groupBy, now } from "./ledger.ts";
import { report, requestOf, SEED } from "./world.ts";

const AT_ONCE = 48;
const PER_SHUTDOWN = 1000;

/** Opens about `count` approvals, and shuts the replicas down in turn meanwhile. */
export async function race(world, people, count) {
  const { ledger, rig, tenants } = world;
  const [startedAt, first] = [now(), ledger.attempts.length];
  const progress = { asked: 0, wanted: count, shutdowns: 0 };

  async function shutDown(replica) {
    // Whatever else it holds at that moment, this request is still parked there.
    const id = world.newId();
    const parked = world.send(tenants[0].patient[0], replica, "ask", { id });
    const isOurs = (approval) => requestOf(approval) === id;
    await until("the card", async () => (await world.listApprovals(tenants[0], "state=pending&")).some(isOurs));
    const upset = { replica: replica.id, from: now(), unready: true };
    await replica.stop();
    expect(await parked).toMatchObject({ error: "approval_expired" });
    await replica.start();
    ledger.upsets.push({ ...upset, to: now() });
  }

  let restarting = Promise.resolve();
  const askers = Array.from({ length: AT_ONCE }, async (_, index) => {
    const dice = diceFor(SEED, `racer ${index}`);
    while (progress.asked < progress.wanted) {
      const number = progress.asked++;
      if (number % PER_SHUTDOWN === Math.floor(Math.min(count, PER_SHUTDOWN) / 2)) {
        restarting = restarting.then(() => shutDown(rig.dataplanes[progress.shutdowns++ % rig.dataplanes.length]));
        await restarting;
      }
      const attempts = await people.ask(tenants[index % 2], dice);
      // On a slow machine, a short deadline can pass before the approval is written.
      if (attempts.every(({ status, error }) => !status || error === "internal_error")) progress.wanted++;
    }
  });
  await Promise.all(askers).catch((error) => {
    progress.wanted = -Infinity;
    throw error;
  });
  const took = Math.round((now() - startedAt) / 1000);
  await world.collect();

  const attempts = ledger.attempts.slice(first);
  const requests = groupBy(attempts, ({ id }) => id);
  const cards = ledger.cards.filter(({ request }) => requests.has(request));
  const released = ledger.arrivals.flatMap(({ attempt }) => (attempt >= first ? ledger.attempts[attempt].id : []));
  const arrived = new Set(released);
  const endings = groupBy(cards, ({ decision, decidedVia }) => `${decision} ${decidedVia}`);
  const ids = new Set(cards.map(({ id }) => id));
  const beaten = ledger.submissions.filter(({ approval, status }) => ids.has(approval) && status === 409);
  // Only a client that hangs up can waste an approval.
  const wasted = cards.filter(
    ({ decision, consumedAt, request }) => decision === "APPROVED" && consumedAt && !arrived.has(request),
  );
  const unexplained = wasted.filter(({ request }) => requests.get(request).every(({ status }) => status));
  report(
    `${progress.asked} requests in ${attempts.length} attempts, ${progress.shutdowns} shutdowns and ${took} s made ${cards.length} approvals:`,
  );
  report(
    [...endings]
      .map(([ending, { length }]) => `${length} ${ending}`)
      .sort()
      .join(", "),
  );
  report(
    `${beaten.length} decisions lost a race; ${released.length} releases; ${wasted.length} approvals were used up by a client that left`,
  );

  expect(released).toHaveLength(arrived.size);
  expect(unexplained).toEqual([]);
  expect(beaten).not.toEqual([]);
  expect([...endings.keys()]).toEqual(
    expect.arrayContaining(["APPROVED USER", "REJECTED USER", "EXPIRED TIMEOUT", "EXPIRED SHUTDOWN"]),
  );
}

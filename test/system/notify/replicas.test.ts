// What PGlite's single connection cannot show: replicas that race for the same rows.
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { localBus } from "../../../lib/bus/local-bus.ts";
import { tallyDecisions } from "../../../lib/history/decisions.ts";
import { readTallies } from "../../../lib/history/tallies.ts";
import { createLog } from "../../../lib/log.ts";
import { claim } from "../../../lib/notify/outbox.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { notifyingWorld, webhook } from "../../local/notify/world.ts";
import { startPostgres } from "../../support/postgres.ts";

test("three replicas send each notification once, take over from one that died, and count each decision once", async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const bus = localBus();
  const backend = [];
  for (let n = 0; n < 3; n++) backend.push({ db: await openPostgres(postgres.url, createLog({ write() {} })), bus });
  onTestFinished(async () => void (await Promise.all(backend.map(({ db }) => db.destroy()))));
  const w = await notifyingWorld(backend, [webhook("/a"), webhook("/all", "platform")]);
  const notifiers = [0, 1, 2].map(w.startNotifier);

  const asked = Array.from({ length: 25 }, (_, n) => w.ask({ fingerprint: `request-${n}` }, n % 2));
  await expect.poll(() => w.pending()).toHaveLength(25);
  await Promise.all((await w.pending()).map(({ id }) => w.approve(id)));
  await Promise.all([...asked.map(({ answer }) => answer), ...w.stores.map((store) => tallyDecisions(store))]);
  await expect.poll(() => w.received()).toHaveLength(150);
  await w.settled();
  for (const path of ["/a", "/all"]) {
    const heard = Object.values(
      w
        .received(path)
        .reduce((all, { type, data: { id } }) => Object.assign(all, { [id]: [...(all[id] ?? []), type] }), {}),
    );
    expect(heard).toEqual(Array(25).fill(["approval.requested", "approval.decided", "approval.settled"]));
  }
  expect(await readTallies(w.store.db, w.tenants[0].uid)).toMatchObject([{ name: "orders.refund", approved: 25 }]);

  await Promise.all(notifiers.map((notifier) => notifier.close()));
  const channel = "platform/webhook/hookall";
  await sql`insert into notifications (id, channel, approval_id, type)
    select 'orphan', ${channel}, id, 'approval.decided' from approvals limit 1`.execute(w.store.db);
  const claims = await Promise.all(w.stores.map(({ db }) => claim(db, channel)));
  expect(claims.filter(Boolean)).toHaveLength(1);
  w.startNotifier();
  await w.hurry();
  await w.settled();
  expect(w.receiver.requests.at(-1).headers["webhook-id"]).toBe("orphan");
  expect(w.logged.filter(({ event }) => event === "database_error")).toEqual([]);
});

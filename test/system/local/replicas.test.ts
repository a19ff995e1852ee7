import { expect, onTestFinished, test } from "vitest";
import { REFUND, sourced, startShop, through } from "../../local/local/shop.ts";
import { folderWith, startUp } from "../../support/cli.ts";
import { startNats } from "../../support/nats.ts";
import { startPostgres } from "../../support/postgres.ts";

test("two that start together on one folder and one database are replicas; another key is refused", async () => {
  const [postgres, nats] = await Promise.all([startPostgres(), startNats()]);
  onTestFinished(async () => void (await Promise.all([postgres.stop(), nats.stop()])));
  const { shop, state, args, env } = await startShop();
  const start = (folder) =>
    startUp([...args, "--state", folder, "--database-url", postgres.url, "--nats-url", nats.url], { env });
  const [one, other] = await Promise.all([start(state), start(state)]);

  const proxy = Object.assign(new URL(sourced(state).HTTPS_PROXY), { port: new URL(one.ready.proxy).port }).href;
  const reply = through({ proxy, caFile: one.ready.caFile }, ...REFUND);
  const pending = async () => (await other.api("default/approvals?state=pending")).body.items;
  await expect.poll(pending).toHaveLength(1);
  const [{ id }] = await pending();
  await other.api(`default/approvals/${id}/decision`, { decision: "APPROVED" });
  expect(await reply).toMatchObject({ status: 200 });
  expect(shop.done).toHaveLength(1);

  await expect(start(folderWith())).rejects.toThrow("encryption key");
  expect((await Promise.all([one.stop(), other.stop()])).map(({ status }) => status)).toEqual([0, 0]);
});

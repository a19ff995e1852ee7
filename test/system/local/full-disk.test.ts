// The state folder on a small tmpfs, in a mount namespace that ends with the test.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { DiskFull } from "../../../lib/store/database-down.ts";
import { openPglite } from "../../../lib/store/pglite.ts";
import { listReplicas, recordReplica } from "../../../lib/store/replicas.ts";
import { clientOf, ORDER, startShop } from "../../local/local/shop.ts";
import { folderWith, startUp } from "../../support/cli.ts";

/** Other processes reach the mount through the root of the one that holds the namespace. */
async function smallDisk() {
  const point = folderWith();
  const script = 'mount -t tmpfs -o size=96m tmpfs "$0" && echo mounted && exec cat';
  const holder = spawn("unshare", ["--mount", "sh", "-c", script, point], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void holder.stdin.end());
  const [said] = await Promise.race([once(holder.stdout, "data"), once(holder, "exit")]);
  expect(String(said), "this test needs root, to mount a tmpfs").toBe("mounted\n");
  const root = `/proc/${holder.pid}/root${point}`;
  const filler = join(root, "filler");
  return {
    root,
    fill: () => expect(() => writeFileSync(filler, Buffer.alloc(96 * 2 ** 20), { flag: "a" })).toThrow("ENOSPC"),
    free: () => rmSync(filler),
  };
}

test("on a full disk an ASK is refused with the cause, other traffic passes, and nothing is lost", async () => {
  const disk = await smallDisk();
  const state = join(disk.root, "state");
  const { shop, args, env } = await startShop();
  const start = () => startUp([...args, "--state", state], { env });
  const gate = await start();
  const send = clientOf(state);
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  const refund = () =>
    send(`${ORDER}/refund`, {
      method: "POST",
      headers,
      body: `amount=250&note=${randomBytes(2 ** 20).toString("hex")}`,
    });
  const approvals = async (of, state) => (await of.api(`default/approvals?state=${state}`)).body.items;
  const parked = refund();
  await expect.poll(() => approvals(gate, "pending")).toHaveLength(1);
  const [{ id }] = await approvals(gate, "pending");
  const approve = () => gate.api(`default/approvals/${id}/decision`, { decision: "APPROVED" });

  disk.fill();
  for (const reply of await Promise.all(Array.from({ length: 10 }, refund)))
    expect(reply).toMatchObject({ error: "internal_error", body: expect.stringContaining("state folder is full") });
  expect(await approve()).toMatchObject({ status: 503, body: { message: expect.stringContaining("is full") } });
  expect(await send(ORDER)).toMatchObject({ status: 200 });

  disk.free();
  await expect.poll(async () => (await approve()).status).toBe(200);
  expect(await parked).toMatchObject({ status: 200 });
  expect(shop.done.filter((line) => line.startsWith("POST"))).toHaveLength(1);
  await expect.poll(async () => (await gate.api("default/audit?method=GET")).body.items).toHaveLength(1);

  disk.fill();
  expect(await refund()).toMatchObject({ error: "internal_error" });
  expect((await gate.stop()).status).toBe(0);
  disk.free();
  expect(await approvals(await start(), "approved")).toMatchObject([{ id }]);
});

test("a disk that fills in the middle of a write stops the database only until there is room", async () => {
  const disk = await smallDisk();
  const db = await openPglite(join(disk.root, "database"));
  onTestFinished(() => db.destroy());
  await recordReplica(db, "kept", {});
  disk.fill();
  // This is not known for a write, and its 30 MiB need a new segment of the log.
  const unforeseen = sql`select pg_logical_emit_message(true, 'test', repeat('x', 30000000))`;
  await expect(unforeseen.execute(db)).rejects.toBeInstanceOf(DiskFull);
  await expect(recordReplica(db, "refused", {})).rejects.toBeInstanceOf(DiskFull);
  disk.free();
  await recordReplica(db, "later", {});
  expect((await listReplicas(db)).map(({ name }) => name).sort()).toEqual(["kept", "later"]);
});

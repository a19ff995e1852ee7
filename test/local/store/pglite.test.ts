import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openPglite } from "../../../lib/store/pglite.ts";
import { listReplicas, recordReplica } from "../../../lib/store/replicas.ts";

test("a database is made anew over one that was cut short, and is there when it is opened again", async () => {
  const parent = await mkdtemp(join(tmpdir(), "tidegate-pglite-"));
  onTestFinished(() => rm(parent, { recursive: true }));
  const folder = join(parent, "my state", "database");
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "PG_VERSION"), "1");
  await writeFile(`${folder}.unfinished`, "");
  const first = await openPglite(folder);
  await recordReplica(first, "kept", {});
  await first.destroy();
  const second = await openPglite(folder);
  expect(await listReplicas(second)).toMatchObject([{ name: "kept" }]);
  await second.destroy();
  await expect(listReplicas(second)).rejects.toThrow();
  expect(process.exitCode ?? 0).toBe(0);
});

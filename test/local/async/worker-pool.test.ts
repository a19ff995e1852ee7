import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { deserialize } from "node:v8";
import { build } from "rolldown";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { type PoolOptions, WorkerPool } from "../../../lib/async/worker-pool.ts";

const folder = mkdtempSync(join(tmpdir(), "tidegate-test-"));
afterAll(() => rmSync(folder, { recursive: true }));
const module = join(folder, "worker.mjs");
await build({
  input: fileURLToPath(new URL("worker.js", import.meta.url)),
  platform: "node",
  output: { file: module },
});

function openPool(options: Partial<PoolOptions> = {}) {
  const pool = new WorkerPool({ module, size: 1, heapMib: 32, ...options });
  onTestFinished(() => pool.close());
  const run = (name: string, deadlineMs = 600_000, ...args: unknown[]) =>
    pool.run({ name, args }, deadlineMs, "a").then(deserialize);
  return { pool, run };
}

test("a worker starts on demand without the parent's variables, and is kept after an exception", async () => {
  const { pool, run } = openPool();
  expect(pool.pids).toEqual([]);
  const value = new Map([["key", Buffer.from("bytes")]]);
  const first = await run("echo", undefined, value);
  expect(first).toEqual({ value, pid: pool.pids[0], variables: expect.not.arrayContaining(["PATH"]) });
  await expect(run("raise")).rejects.toMatchObject({ reason: "exception", message: "RangeError: out of range" });
  expect((await run("echo")).pid).toBe(first.pid);
});

test.each([
  ["exit", "exception", {}],
  ["kill", "killed", {}],
  ["allocate", "heap", {}],
  ["spin", "deadline", {}],
  ["spin", "deadline", { cpuTime: true }],
  ["stop", "deadline", { cpuTime: true }],
])("a job that does %s fails as %s, and the next gets a new worker (%j)", async (name, reason, options) => {
  const { pool, run } = openPool(options);
  const { pid } = await run("echo");
  const [failed, next] = [run(name, reason === "deadline" ? 50 : undefined), run("echo")];
  await expect(failed).rejects.toMatchObject({ reason });
  const successor = (await next).pid;
  expect(successor).not.toBe(pid);
  await expect.poll(() => pool.pids).toEqual([successor]);
});

test("a worker without work ends", async () => {
  const { pool, run } = openPool({ idleMs: 1 });
  await run("echo");
  await expect.poll(() => pool.pids).toEqual([]);
});

import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { WorkQueue } from "../../../lib/kube/work-queue.ts";

/** The runs of a key that asks for five, each of which lasts `ms`, and then of another key. */
async function runsOf(ms, cpuMs) {
  vi.useFakeTimers({ toFake: ["performance"] });
  const stop = new AbortController();
  onTestFinished(() => void vi.useRealTimers() || stop.abort());
  const runs = [];
  const queue = new WorkQueue({ signal: stop.signal }, "test", Promise.resolve(), async (key) => {
    runs.push(key);
    if (key === "quiet") return;
    vi.advanceTimersByTime(ms);
    queue.charge(key, cpuMs);
    if (runs.length < 5) queue.add(key);
  });
  queue.add("busy");
  await setImmediate();
  queue.add("quiet");
  await setImmediate();
  return runs;
}

test("a key that has had more than its share rests, and the others do not", async () => {
  expect(await runsOf(2000, 2000)).toEqual(["busy", "busy", "busy", "quiet"]);
});

test("a key that has only waited for a server does not rest", async () => {
  expect(await runsOf(14_000, 0)).toEqual([...Array(5).fill("busy"), "quiet"]);
});

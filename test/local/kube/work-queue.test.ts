import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { WorkQueue } from "../../../lib/kube/work-queue.ts";

test("a key that has had more than its share rests, and the others do not", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  const stop = new AbortController();
  onTestFinished(() => void vi.useRealTimers() || stop.abort());
  const runs = [];
  const queue = new WorkQueue({ signal: stop.signal }, "test", Promise.resolve(), async (key) => {
    runs.push(key);
    if (key === "quiet") return;
    vi.advanceTimersByTime(2000);
    queue.add(key);
  });
  queue.add("busy");
  await setImmediate();
  queue.add("quiet");
  await setImmediate();
  expect(runs).toEqual(["busy", "busy", "busy", "quiet"]);
});

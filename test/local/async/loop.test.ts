import { setImmediate as nextTurn } from "node:timers/promises";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { type LoopOptions, startLoop } from "../../../lib/async/loop.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] }));
afterEach(() => void vi.useRealTimers());

/** A loop whose runs last until the test ends them. */
function heldLoop(options: Partial<LoopOptions> = {}) {
  const runs: { signal: AbortSignal; end(): void; fail(error: Error): void }[] = [];
  const loop = startLoop((signal) => new Promise<void>((end, fail) => runs.push({ signal, end, fail })), {
    everyMs: 1000,
    ...options,
  });
  onTestFinished(() => void loop.stop());
  return { loop, runs };
}

async function pass(ms: number): Promise<void> {
  await nextTurn();
  vi.advanceTimersByTime(ms);
  await nextTurn();
}

test("a run follows each pause, and none begins during another", async () => {
  const { runs } = heldLoop();
  await pass(999);
  expect(runs).toHaveLength(0);
  await pass(1);
  await pass(5000);
  expect(runs).toHaveLength(1);
  runs[0]?.end();
  await pass(999);
  expect(runs).toHaveLength(1);
  await pass(1);
  expect(runs).toHaveLength(2);
});

test("a wake-up ends the pause, and those that come during a run share the next", async () => {
  const { loop, runs } = heldLoop();
  loop.wake();
  loop.wake();
  expect(runs).toHaveLength(0);
  await pass(0);
  loop.wake();
  loop.wake();
  await pass(5000);
  expect(runs).toHaveLength(1);
  runs[0]?.end();
  await pass(0);
  expect(runs).toHaveLength(2);
  runs[1]?.end();
  await pass(999);
  expect(runs).toHaveLength(2);
});

test("wake-ups gather, and more of them do not put the run off", async () => {
  const { loop, runs } = heldLoop({ atOnce: true, gatherMs: 50 });
  await pass(49);
  loop.wake();
  expect(runs).toHaveLength(0);
  await pass(1);
  runs[0]?.end();
  await pass(999);
  expect(runs).toHaveLength(1);
});

test("a failure is reported with the one just before it, and the loop goes on", async () => {
  const heard: (string | undefined)[][] = [];
  const { runs } = heldLoop({ failed: (error, previous) => heard.push([error.message, previous?.message]) });
  for (const message of ["first", "second", undefined, "third"]) {
    await pass(1000);
    if (message) runs.at(-1)?.fail(new Error(message));
    else runs.at(-1)?.end();
  }
  await pass(0);
  expect(heard).toEqual([
    ["first", undefined],
    ["second", "first"],
    ["third", undefined],
  ]);
});

test("a stop tells the run in progress and waits for it, and nothing follows", async () => {
  const heard: unknown[] = [];
  const { loop, runs } = heldLoop({ atOnce: true, failed: (error) => heard.push(error) });
  await pass(0);
  loop.wake();
  void loop.stop().then(() => heard.push("stopped"));
  await pass(0);
  expect([runs[0]?.signal.aborted, heard]).toEqual([true, []]);
  runs[0]?.fail(new Error("cut short"));
  await pass(5000);
  expect([runs.length, heard, vi.getTimerCount()]).toEqual([1, ["stopped"], 0]);
});

test("a signal stops the loop, also one that has aborted already", async () => {
  const later = new AbortController();
  const loops = [heldLoop({ signal: later.signal }), heldLoop({ signal: AbortSignal.abort(), atOnce: true })];
  later.abort();
  await pass(5000);
  expect(loops.flatMap(({ runs }) => runs)).toEqual([]);
});

test("a loop keeps no process alive", () => {
  vi.useRealTimers();
  const timers = (): number => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  const before = timers();
  heldLoop();
  expect(timers()).toBe(before);
});

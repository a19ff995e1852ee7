import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { batched, createLog } from "../../../lib/log.ts";
import { TextBuffer } from "../../../lib/text-buffer.ts";
import { runs } from "../../support/fuzz.ts";

test("waiting text comes out as it went in, whatever is taken from its front meanwhile", () => {
  const text = fc.tuple(fc.string({ unit: "binary" }), fc.constantFrom(1, 1, 1, 40, 40_000));
  const steps = fc.array(fc.tuple(text, fc.nat(2)), { maxLength: 20 });
  fc.assert(
    fc.property(steps, (all) => {
      const buffer = new TextBuffer();
      const waiting = [];
      for (const [[piece, times], taken] of all) {
        const text = piece.repeat(times);
        waiting.push({ text, bytes: buffer.append(text) });
        for (const { text, bytes } of waiting.splice(0, taken)) {
          expect(buffer.peek(bytes).toString() === text).toBe(true);
          buffer.remove(bytes);
        }
      }
      expect(buffer.peek().toString() === waiting.map(({ text }) => text).join("")).toBe(true);
    }),
    runs(40),
  );
});

test("log lines are written together, in bytes that later lines leave alone, and the last ones at exit", async () => {
  const writes = [];
  const log = createLog(batched({ write: (bytes) => writes.push(bytes) }));
  const [atExit] = process.listeners("exit");
  onTestFinished(() => process.off("exit", atExit));
  const eventsIn = (bytes) =>
    String(bytes)
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line).event);
  log.info({ event: "é" });
  log.info({ event: "世🌊" });
  await expect.poll(() => writes).toHaveLength(1);
  log.info({ event: "last" });
  atExit(0);
  expect(writes.map(eventsIn)).toEqual([["é", "世🌊"], ["last"]]);
});

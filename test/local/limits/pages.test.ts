import { expect, onTestFinished, test } from "vitest";
import { openHttp2, overHttp2 } from "../../support/client.ts";
import { shop, startGate } from "../../support/gate.ts";
import { times } from "./crowd.ts";

test("pages of tidegate.internal that are asked for together are made one a turn of the event loop", async () => {
  let turn = 0;
  let counting = setImmediate(function count() {
    turn++;
    counting = setImmediate(count);
  });
  onTestFinished(() => clearImmediate(counting));
  // Each page lists the sandbox's inject entries.
  const turns = new Set();
  const entriesOf = () => {
    turns.add(turn);
    return [];
  };
  const session = await openHttp2(await startGate(shop(), { entriesOf }), "tidegate.internal");
  turns.clear();
  const replies = await times(20, () => overHttp2(session, { path: "/" }));
  expect([replies.map(({ status }) => status), turns.size]).toEqual([Array(20).fill(200), 20]);
});

import { expect, test } from "vitest";
import { LinkedList } from "../../../lib/linked-list.ts";

test("a walk is oldest first, and leaves out what is added or removed during it", () => {
  const list = new LinkedList();
  const removers = [1, 2, 3, 4].map((id) => list.add({ id }));
  const walk = (during = () => {}) => {
    const ids = [];
    for (const { id } of list) during(ids.push(id));
    return ids;
  };
  expect(walk((count) => count === 1 && removers[0]() && removers[1]() && removers.push(list.add({ id: 5 })))).toEqual([
    1, 3, 4,
  ]);
  expect([walk(), list.isEmpty]).toEqual([[3, 4, 5], false]);
  expect(removers.toReversed().map((remove) => remove())).toEqual([true, true, true, false, false]);
  expect([walk(), list.isEmpty]).toEqual([[], true]);
});

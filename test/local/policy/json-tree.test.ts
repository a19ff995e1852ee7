import fc from "fast-check";
import { parseTree } from "jsonc-parser";
import { expect, test } from "vitest";
import { treeOf } from "../../../lib/json/tree.ts";
import { runs } from "../../support/fuzz.ts";

const outline = ({ type, offset, length, value, children }) => [type, offset, length, value, children?.map(outline)];

test("the tree is the one that jsonc-parser finds, with repeated keys and every place", () => {
  const tricky = fc.string({ unit: fc.constantFrom('"', "\\", "}", "]", ",", ":", " ", "\u2028", "\n", "é", "a") });
  const values = fc.oneof(fc.jsonValue(), fc.dictionary(tricky, fc.array(tricky, { maxLength: 3 })));
  const spaced = fc.tuple(values, fc.constantFrom("", " ", "\t\r\n")).map(([value, gap]) => {
    const text = JSON.stringify(value, null, gap);
    return `${gap}{"a"${gap}:${gap}${text}${gap},"\\u0061":[${gap}],"a":-1.5E+3${gap}}${gap}`;
  });
  fc.assert(
    fc.property(fc.oneof(spaced, fc.json()), (text) => {
      expect(outline(treeOf(text))).toEqual(outline(parseTree(text)));
    }),
    runs(400),
  );
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { overrideSearch, startOfBody } from "../../../lib/policy/match/method-override.ts";
import { runs } from "../../support/fuzz.ts";

const searchOf = (type = "application/json") => overrideSearch("POST", [["Content-Type", type]]);

/** Whether it finds an override in the whole text, and in the text cut at every so many characters. */
function finds(text, size, search = searchOf()) {
  const progress = startOfBody();
  const pieces = text.match(new RegExp(`.{1,${size}}`, "gs"));
  return [search(text).length > 0, pieces.flatMap((piece) => search(piece, progress)).length > 0];
}

test("_method in JSON counts only as a member of the outermost object, however the body is cut", () => {
  const key = fc.constantFrom("_method", "a", "{", '\\"[', "\\");
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom("PUT", "]}", "\\", -1e21, null, true, false),
      tie("object"),
      fc.array(tie("value"), { maxLength: 2 }),
    ),
    object: fc.dictionary(key, tie("value"), { maxKeys: 3 }),
  }));
  fc.assert(
    fc.property(object, fc.integer({ min: 1, max: 9 }), fc.nat(2), (body, size, indent) => {
      expect(finds(JSON.stringify(body, null, indent), size)).toEqual(Array(2).fill("_method" in body));
    }),
    runs(300),
  );
});

test.each([
  ['{/*{*/"_method":"PUT"}', undefined],
  ['{\'[\':1,"_method":"PUT"}', undefined],
  ['{"a":[/*[*/],"_method":"PUT"}', undefined],
  ['{"a":1}\n{"_method":"PUT"}', undefined],
  ['}{"_method":"PUT"}', undefined],
  ['{"a":{"_method":"PUT"}}', "application/json; charset=shift_jis"],
])("where a parser might find other brackets, it counts at any depth: %s %s", (text, type) => {
  expect(finds(text, 3, searchOf(type))).toEqual([true, true]);
});

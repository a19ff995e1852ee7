import fc from "fast-check";
import { expect, test } from "vitest";
import { overrideSearch, startOfBody } from "../../../lib/policy/match/method-override.ts";
import { runs } from "../../support/fuzz.ts";
import { policy, shop } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";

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

test("it counts in every spelling in long JSON that a condition reads", () => {
  const judge = judgeUnder([...shop(), policy([{ action: "orders.refund", policy: "ALWAYS", when: "body.a == 1" }])]);
  const methods = (member) =>
    judge("POST", "/v1/orders/1/refund", { json: `{"a":1,"note":"${"x".repeat(70_000)}",${member}}` }).methods;
  for (const key of ['"_method"', '"_METHOD"', '"\\u005fmeth\\u006Fd"', '/**/"_method"'])
    expect(methods(`${key}:"PUT"`)).toEqual(["POST", "PUT"]);
  for (const member of ['"b":"_method"', '"b":{"_method":"PUT"}']) expect(methods(member)).toEqual(["POST"]);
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

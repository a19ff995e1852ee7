// What lib/policy/cel takes for granted in @marcbachmann/cel-js. The library has no public way to limit the cost of an
// evaluation, so condition-cost.ts replaces each node's `evaluate`, which is internal.
import { readFileSync } from "node:fs";
import { Environment, parse } from "@marcbachmann/cel-js";
import { expect, test } from "vitest";
import { type Condition, parseCondition } from "../../../lib/policy/cel/condition.ts";
import { MACROS } from "../../../lib/policy/cel/condition-cost.ts";
import { within } from "../../../lib/step-budget.ts";

const LIBRARY = "@marcbachmann/cel-js";
const manifest = (folder: string) =>
  JSON.parse(readFileSync(new URL(`../../../${folder}package.json`, import.meta.url), "utf8"));

/** Evaluates within 1,000 steps, and gives undefined past them. */
function metered(text: string) {
  const { program } = parseCondition(text) as Condition;
  return (body: object) => within(1000, () => program({ body: new Map(Object.entries(body)) }));
}

test("package.json names the installed version exactly, so that no update of the others moves it", () => {
  expect(manifest("").devDependencies[LIBRARY]).toBe(manifest(`node_modules/${LIBRARY}/`).version);
});

test.each(["1 + 2", "[1].all(x, x > 0)", "cel.bind(x, 1, x)"])(
  "the node of %s inherits `evaluate`, assigns its own at the first run, and is run through that",
  (text) => {
    const program = parse(text);
    const node = program.ast as unknown as { evaluate: (...args: unknown[]) => unknown };
    expect([typeof node.evaluate, Object.hasOwn(node, "evaluate")]).toEqual(["function", false]);
    const result = program();
    expect(Object.hasOwn(node, "evaluate")).toBe(true);
    const own = node.evaluate;
    node.evaluate = (...args) => ({ count: args.length, value: own.apply(node, args) });
    expect(program()).toEqual({ count: 3, value: result });
  },
);

test.each([
  'body.text != ""',
  '"" < body.text',
  '!(body.text == "")',
  "-size(body.text) < 0",
  'size("" + body.text) > 0',
  "body.text in [body.text]",
  'size({"key": body.text}) == 1',
  "size({body.text: 1}) == 1",
  '["a"][size(body.text) * 0] == "a"',
  'body.text != "" ? true : false',
  '(true ? body.text : "") != ""',
  '(false ? "" : body.text) != ""',
  'true && body.text != ""',
  'false || body.text != ""',
  'body.text == "" || true',
  'body.text.contains("x")',
  '!"y".contains(body.text)',
  'body.text.matches("x")',
  "cel.bind(v, body.text, true)",
  'cel.bind(v, 1, body.text != "")',
  "[body.text].all(v, true)",
  '[1].all(v, body.text != "")',
  '[1].exists(v, body.text != "")',
  '[1].exists_one(v, body.text != "")',
  'size([1].filter(v, body.text != "")) == 1',
  "size([1].map(v, size(body.text))) == 1",
  'size([1].map(v, body.text != "", v)) == 1',
])("the text is paid for in %s, at the first run and at later ones", (text) => {
  const run = metered(text);
  const [short, long] = [{ text: "x" }, { text: "x".repeat(100_000) }];
  expect([run(long), run(short), run(long)]).toEqual([undefined, true, undefined]);
});

test.each([
  "body.list.all(v, true)",
  "!body.list.exists(v, false)",
  "!body.list.exists_one(v, false)",
  "size(body.list.filter(v, false)) == 0",
  "size(body.list.map(v, false, v)) == 0",
])("each round is paid for in %s, although its body is a constant", (text) => {
  const run = metered(text);
  expect([run({ list: Array(10).fill(0) }), run({ list: Array(2000).fill(0) })]).toEqual([true, undefined]);
});

test("a duration is paid for by the cube of its text, which the library's pattern can take", () => {
  const run = metered('duration(body.text) < duration("2h")');
  expect([run({ text: "1h30m15.5s" }), run({ text: `${"1".repeat(200)}s` })]).toEqual([true, undefined]);
});

test("a time zone is paid for, since the library formats a date to apply it", () => {
  const hours = (zone: string) => metered(`body.list.all(v, timestamp(0).getHours(${zone}) >= 0)`);
  const [one, ten] = [{ list: [0] }, { list: Array(10).fill(0) }];
  expect([hours("")(ten), hours('"Asia/Tokyo"')(one), hours('"Asia/Tokyo"')(ten)]).toEqual([true, true, undefined]);
});

test("a macro that goes on after errors evaluates nothing more once the steps are used up", () => {
  let lookups = 0;
  const item = Object.assign(new Map([["id", 1]]), { get: () => ++lookups });
  expect(metered("body.list.all(item, item.id > 0)")({ list: Array(100_000).fill(item) })).toBeUndefined();
  expect(lookups).toBeGreaterThan(0);
  expect(lookups).toBeLessThan(1000);
});

test("macros and `has` stay in the tree as they were written", () => {
  expect(parseCondition('has(body.a.b) && body.list.all(item, item.id == 7) && "k" in query')).toMatchObject({
    variables: new Set(["body", "item", "query"]),
    keys: ["b", "a", "list", "id", "k"],
    probed: [["body", "a"]],
    comparisons: [{ path: ["item", "id"], constant: 7, how: "equals" }],
    roams: true,
  });
});

test.each(["body.?a.hasValue()", 'body[?"a"].hasValue()'])(
  "an optional look-up, which would go unseen, is refused: %s",
  (text) => {
    expect(parseCondition(text)).toBeTypeOf("string");
  },
);

test("the library has no macro or function but these, since a new one needs a price", () => {
  const { functions } = new Environment().getDefinitions();
  const names = (list: typeof functions) => [...new Set(list.map(({ name }) => name))].sort();
  const macros = functions.filter(({ params }) => params.some(({ type }) => type === "ast"));
  // Only those in MACROS have rounds.
  expect(names(macros)).toEqual([...MACROS, "bind", "has", "or", "orValue"].sort());
  expect(names(functions.filter((one) => !macros.includes(one))).join(" ")).toBe(
    "at base64 bool bytes contains double duration dyn endsWith getDate getDayOfMonth getDayOfWeek getDayOfYear " +
      "getFullYear getHours getMilliseconds getMinutes getMonth getSeconds hasValue hex indexOf int join json " +
      "lastIndexOf lowerAscii matches none of size split startsWith string substring timestamp trim type uint " +
      "upperAscii value",
  );
});

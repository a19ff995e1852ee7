// Bodies: what the gate reads in them is what another parser reads, or the gate knows that it cannot tell.
import { parse as parseQuery } from "node:querystring";
import { MIMEType } from "node:util";
import fc from "fast-check";
import { buildSchema, executeSync, parse } from "graphql";
import { getNodeValue, parseTree } from "jsonc-parser";
import { expect, test } from "vitest";
import { multipartFields } from "../../../lib/http/multipart.ts";
import { bodyFormat } from "../../../lib/http/request.ts";
import { parseJson } from "../../../lib/json/parse.ts";
import { scanJson } from "../../../lib/json/scan.ts";
import { formDocument, isAmbiguous, jsonDocument } from "../../../lib/policy/cel/document.ts";
import { readJsonDocument } from "../../../lib/policy/cel/json-document.ts";
import { readGraphql } from "../../../lib/policy/protocols/graphql/request.ts";
import {
  attempt,
  holds,
  JSON_PIECES,
  joined,
  jsonObject,
  jsonText,
  latin1,
  mostly,
  mutated,
  oneOf,
  textOf,
} from "../../support/fuzz.ts";
import { policy, shop } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";

const plain = (value) =>
  value instanceof Map
    ? Object.fromEntries([...value].map(([key, member]) => [key, plain(member)]))
    : Array.isArray(value)
      ? value.map(plain)
      : value;

const SCALARS = [
  "1",
  "-0",
  "1.5E+3",
  "1e999",
  "true",
  "null",
  '""',
  '"\\"}"',
  '"\\\\"',
  '"\\ud83d\\ude00é"',
  '"\\/\\b"',
];

test("JSON is read as JSON.parse reads it", () => {
  const texts = mutated(jsonText(["a", "b", "__proto__", "\\u0061", ""], SCALARS), JSON_PIECES);
  return holds(1000, texts, ["read", "refused"], (text) => {
    const json = parseJson(Buffer.from(text));
    expect(json && plain(jsonDocument(json.tree).value)).toEqual(attempt(() => JSON.parse(text)));
    const document = readJsonDocument(Buffer.from(text));
    expect("spellings" in document).toBe(json !== undefined);
    if (!json) return "refused";
    const whole = jsonDocument(json.tree);
    expect([document.value, document.spellings]).toEqual([whole.value, whole.spellings]);
    const isRead = ([key]) => key === "a" || key === "__proto__";
    const part = whole.value instanceof Map ? new Map([...whole.value].filter(isRead)) : whole.value;
    expect(document.only(["a", "__proto__"])).toEqual(part);
    return "read";
  });
});

test("numbers, words, escapes and spaces are JSON only where JSON.parse says so", () => {
  const number = textOf([..."-+01.eE"], 5, 1);
  const string = joined('"', textOf(["\\", "\\u", "00", "e9", "G", "n", "x", '"', "\t", "\x7f", "é"], 4), '"');
  const word = mutated(oneOf("true", "false", "null", "[]", "{}", "[1]", '{"a":1}'), [..."lT,:]}\0\v\n \ufeff"], 1);
  return holds(3000, fc.oneof(number, string, word), [true, false], (text) => {
    const valid = attempt(() => JSON.parse(text)) !== undefined;
    expect(parseJson(Buffer.from(text)) !== undefined).toBe(valid);
    return valid;
  });
});

test("a quote, a stray backslash or a control character spoils a string, at any place in a word", () => {
  const disagreed = [];
  for (let byte = 0; byte < 256; byte++)
    for (let at = 0; at < 8; at++)
      for (const filler of " !#[]\xff") {
        const text = `"${filler.repeat(at)}${String.fromCharCode(byte)}${filler.repeat(8)}"`;
        const valid = byte >= 0x20 && byte !== 0x22 && byte !== 0x5c;
        if ((scanJson(latin1(text)) === undefined) !== valid) disagreed.push(text);
      }
  expect(disagreed).toEqual([]);
});

test("a JSON key is ambiguous if a parser that takes the first, the last or any case could find another value", () => {
  const keys = fc.array(oneOf("ask", "ASK", "aſK", "\\u0061sk", "other", "asks", "aak"), { maxLength: 3 });
  return holds(200, keys, [true, false], (all) => {
    const bytes = Buffer.from(`{${all.map((key, index) => `"${key}":{"other":${index}}`)}}`);
    const names = all.map((key) => JSON.parse(`"${key}"`));
    const caseless = (name) => /^ask$/iu.test(name);
    const found = [
      names.indexOf("ask"),
      names.lastIndexOf("ask"),
      names.findIndex(caseless),
      names.findLastIndex(caseless),
    ];
    const ambiguous = new Set(found).size > 1;
    for (const document of [jsonDocument(parseJson(bytes).tree), readJsonDocument(bytes)])
      expect(isAmbiguous(document, "ask")).toBe(ambiguous);
    return ambiguous;
  });
});

test("a form's field is ambiguous, or node:querystring finds it once too, whichever way it splits", () => {
  const field = joined(
    oneOf("a", "%61", "A", "b", "a[]", "+a", "?a"),
    mostly("=", ""),
    oneOf("1", "x+y", "%C3%A9", "%"),
  );
  const forms = fc.array(joined(field, mostly("&", ";", "&&")), { maxLength: 3 }).map((all) => all.join(""));
  return holds(800, mutated(forms, [..."&;=%+a"], 1), ["ambiguous", "found", "absent"], (text) => {
    const document = formDocument(text);
    if (isAmbiguous(document, "a")) return "ambiguous";
    const value = document.value.get("a");
    expect(parseQuery(text).a).toBe(value);
    // A parser that splits at semicolons cuts a value short, but must find no field that the gate did not.
    const withValues = text.split(/[&;]/).filter((any) => any.includes("="));
    expect([parseQuery(withValues.join("&")).a ?? []].flat().length).toBeLessThanOrEqual(value === undefined ? 0 : 1);
    return value === undefined ? "absent" : "found";
  });
});

test("a body counts as JSON or a form only if the WHATWG's MIME parser agrees, and finds no other character set", () => {
  const essence = oneOf(
    "application/json",
    "Application/vnd.api+JSON",
    "application/x-www-form-urlencoded",
    "text/json",
  );
  const parameters = textOf(
    ["; charset=utf-8", ';charset="UTF-8"', ";charset=utf-16", '; a="', "; a=b", ",text/plain"],
    3,
  );
  return holds(600, mutated(joined(essence, parameters), [...';="\\ \t,7']), ["json", "form", undefined], (type) => {
    const format = bodyFormat([["Content-Type", type]]);
    if (!format) return format;
    const { essence, params } = new MIMEType(type);
    expect(essence).toMatch(format === "json" ? /^application\/(.+\+)?json$/ : /^application\/x-www-form-urlencoded$/);
    expect(params.get("charset") ?? "utf-8").toMatch(/^"?utf-?8"?\s*$/i);
    return format;
  });
});

test("a multipart body is refused, or has the fields that fetch's parser finds", () => {
  const part = joined(
    '--b0\r\nContent-Disposition: form-data; name="',
    oneOf("query", "a[0]", "map"),
    mostly('"', '"; filename="a.txt"', '"; name="other"', "\"; name*=utf-8''other"),
    mostly("", "\r\nContent-Type: text/plain", "\r\nContent-Transfer-Encoding: base64", "\r\n name=other"),
    "\r\n\r\n",
    textOf(["eA==", "\r\n", "--", "b0", "\n"], 3),
    "\r\n",
  );
  const bodies = fc.array(part, { minLength: 1, maxLength: 3 }).map((all) => `${all.join("")}--b0--\r\n`);
  const type = "multipart/form-data; boundary=b0";
  return holds(300, mutated(bodies, [...'\r\n"; \\-', "\r\n", "--b0"]), ["agreed", "refused"], async (text) => {
    const fields = multipartFields(type, latin1(text));
    if (!fields) return "refused";
    const form = await new Response(text, { headers: { "content-type": type } }).formData().catch(() => {});
    if (!form) return "refused by the origin";
    const expected = [...form].map(async ([name, value]) => [name, value.text ? await value.text() : value]);
    expect(fields.map(([name, content]) => [name, `${content}`])).toEqual(await Promise.all(expected));
    return "agreed";
  });
});

test("a condition lets a body pass only if every amount that a parser might find in it would pass", () => {
  const judge = judgeUnder([
    ...shop(),
    policy([{ action: "orders.refund", policy: "ALWAYS", when: "body.amount <= 20" }]),
  ]);
  const keys = ["amount", "amount", "Amount", "\\u0061mount", "amount\\u0000", "note"];
  const bodies = jsonObject(keys, oneOf("5", "2e1", "21", "2.1e1", "1e999", '"21"', "[21]", "null"));
  return holds(500, mutated(bodies, JSON_PIECES, 1), ["ALWAYS", "ASK"], (json) => {
    const { policy } = judge("POST", "/v1/orders/7/refund", { json });
    if (policy !== "ALWAYS") return policy;
    const amounts = parseTree(json)
      .children.filter(({ children: [key] }) => /^amount(\0|$)/i.test(key.value))
      .map(({ children: [, value] }) => getNodeValue(value));
    expect(amounts).toEqual([JSON.parse(json).amount]);
    expect(amounts[0]).toBeLessThanOrEqual(20);
    return policy;
  });
});

const schema = buildSchema(`scalar Any
  type Query { order(x: Any): Query, user(x: Any): Query }
  type Mutation { order(x: Any): Query, remove(x: Any): Query }`);

const VALUES = ["1", "-1.5e2", '"a\\u0062}"', '"""\n  #\\"""\n"""', "null", "RED", "$v", "$w", "[$v, 2]", "{k: $w}"];

function selections(depth) {
  const argument = fc.oneof(fc.constant(""), joined("(x: ", oneOf(...VALUES), ")"));
  const field = joined(
    mostly("", "order: ", "b: "),
    oneOf("order", "user", "remove"),
    argument,
    mostly("", " @skip(if: false)"),
  );
  const flat = [joined(field, " { __typename }"), oneOf("...F", "...G")];
  const inline = () => joined("... ", oneOf("", "on Query ", "on Mutation "), selections(depth - 1));
  const selection = depth > 0 ? fc.oneof(...flat, inline()) : fc.oneof(...flat);
  const between = mostly(" ", ",", " # }\n", " #\r", "\uFEFF");
  return fc.array(joined(selection, between), { minLength: 1, maxLength: 2 }).map((all) => `{ ${all.join("")}}`);
}

test("every root field that graphql-js runs, without validating, was judged with the arguments that it got", () => {
  const declared = oneOf("($v: Any, $w: Any = [3])", "($v: Any = 4, $w: Any)", "($v: Any = 1, $v: Any = 2)", "");
  const operation = (name) => joined(oneOf("query ", "mutation "), name, declared, selections(2));
  const fragment = (name) => joined(` fragment ${name} on `, oneOf("Query", "Mutation"), selections(1));
  const documents = joined(
    operation("A"),
    fragment("F"),
    operation(" B"),
    fragment("G"),
    fc.oneof(fc.constant(""), fragment("F")),
  );
  const variables = jsonObject(["v", "w", "V"], jsonText(["k"], ["5", '"s"', "null"], 1));
  const cases = fc.tuple(mutated(documents, [...'{}"#$:, \n\r', '"""', "..."], 1), variables);
  const request = {
    method: "POST",
    target: "/graphql",
    headers: [["Content-Type", "application/json"]],
    hasBody: true,
  };

  return holds(400, cases, ["illegible", "ran"], ([query, given]) => {
    const read = readGraphql(request, Buffer.from(`{"query":${JSON.stringify(query)},"variables":${given}}`));
    if (read.illegible) return "illegible";
    const ran = [];
    const fieldResolver = (_, args, __, { operation, fieldName }) => {
      ran.push([operation.operation, fieldName, JSON.stringify(args)]);
      return null;
    };
    for (const operationName of ["A", "B"])
      executeSync({ schema, document: parse(query), operationName, variableValues: JSON.parse(given), fieldResolver });
    for (const [operation, field, args] of ran) {
      const judged = read.fields.filter((any) => any.operation === operation && any.field === field);
      // An origin that does not validate drops an argument that its schema lacks.
      const values = judged.map((any) => (any.args ? JSON.stringify({ x: getNodeValue(any.args).x }) : args));
      expect(values).toContain(args);
    }
    return ran.length > 0 ? "ran" : "idle";
  });
});

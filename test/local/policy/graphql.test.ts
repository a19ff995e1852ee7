import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { graphqlShop } from "../../support/apps.ts";
import { compile, policy } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";

const PATH = "/v1/graphql";
const READ = "{ order(id: 7) { id } }";
const DELETE = "mutation { deleteOrder(id: 7) }";
const under = (...rules) => judgeUnder([...graphqlShop(), ...(rules.length > 0 ? [policy(rules)] : [])]);
const judge = under();
const typed = (type, body) => ({ headers: { "Content-Type": type }, body });
const form = (fields) => typed("application/x-www-form-urlencoded", `${new URLSearchParams(fields)}`);
const part = ([name, value]) => `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n`;
const multipart = (fields) =>
  typed("multipart/form-data; boundary=b", `${Object.entries(fields).map(part).join("")}--b--\r\n`);
const named = ({ actions }) => actions.map(({ policy, id, field }) => [policy, id, field].filter(Boolean).join(" "));

describe("root fields", () => {
  test.each([
    [READ, ["ALWAYS orders.read"]],
    ["{ deleteOrder: order { deleteOrder } } # mutation { deleteOrder }\r\n", ["ALWAYS orders.read"]],
    ['{ order(note: """ } mutation { deleteOrder """) __typename }', ["ALWAYS orders.read"]],
    ["mutation { order: deleteOrder @skip(if: true) }", ["DENY orders.delete"]],
    [`query A ${READ} mutation B { refundOrder }`, ["ASK orders.refund", "ALWAYS orders.read"]],
    ["{ ...A } fragment A on Q { order ...B } fragment B on Q { ...A ... { orders } }", ["ALWAYS orders.read"]],
    ["mutation { ...A } fragment A on M { deleteOrder } fragment A on M { __typename }", ["DENY orders.delete"]],
    ["{ order coupons staff }", ["ASK unspecified query coupons", "ASK unspecified query staff", "ALWAYS orders.read"]],
    ["mutation { order }", ["ASK unspecified mutation order"]],
    ["mutation { DeleteOrder }", ["DENY orders.delete", "ASK unspecified mutation DeleteOrder"]],
    ["{ __typename }", ["ALWAYS graphql.introspection"]],
    ['{ __schema { types { name } } __type(name: "A") { name } }', ["ALWAYS graphql.introspection"]],
    ["{ __schema: staff }", ["ASK unspecified query staff"]],
  ])("%s", (query, expected) => expect(named(judge("POST", PATH, { json: { query } }))).toEqual(expected));

  test("a rule can deny introspection", () => {
    const strict = under({ action: "graphql.introspection", policy: "DENY" });
    const of = (query) => strict("POST", PATH, { json: { query } }).policy;
    expect([of("{ __schema { __typename } }"), of("{ order __typename }")]).toEqual(["DENY", "ALWAYS"]);
  });

  test("they count only at their path, and never allow another", () => {
    const of = (path, query) => brief(judge("POST", path, { json: { query } }));
    expect([of("/v1/other", DELETE), of("/v1/other", READ), of(`${PATH}/x`, READ), of("/v1/GraphQL", READ)]).toEqual(
      Array(4).fill("ASK unspecified default"),
    );
    expect(brief(judge("GET", PATH))).toBe("ASK unspecified default");
  });
});

describe("a read passes in each form that clients send", () => {
  const sha256Hash = createHash("sha256").update(READ).digest("hex");
  test.each([
    ["GET", `?${new URLSearchParams({ query: READ, variables: "{}" })}`, {}],
    ["POST", "?op=Order", { json: { query: READ, variables: null, operationName: null } }],
    ["POST", "", { json: [{ query: READ }, { query: READ, variables: { a: 1 } }] }],
    ["POST", "", { json: { query: READ, extensions: { persistedQuery: { version: 1, sha256Hash } } } }],
    ["POST", "", typed("application/graphql; charset=utf-8", READ)],
    ["POST", "", typed("application/x-www-form-urlencoded", JSON.stringify({ query: READ }))],
    ["POST", "", form({ query: READ })],
    ["POST", "", multipart({ operations: JSON.stringify({ query: READ }), map: '{"0":["variables.f"]}', 0: "x" })],
  ])("%s %s %j", (method, query, request) =>
    expect(brief(judge(method, PATH + query, request))).toBe("ALWAYS orders.read default"),
  );
});

describe("what cannot be read gets the strictest verdict that it might have, and at least ASK", () => {
  const open = under({ action: "*", policy: "ALWAYS" });
  const persisted = { persistedQuery: { version: 1, sha256Hash: "ab" } };
  test.each([
    [{ json: { extensions: persisted } }, "persisted"],
    [{ json: { query: READ, extensions: persisted } }, "persisted"],
    [{ json: { query: READ, documentId: "ab" } }, "persisted"],
    [{ json: { query: READ, _json: [{ query: DELETE }] } }, "persisted"],
    [{ json: [{ query: READ }, { operationName: "Delete" }] }, "no `query`"],
    [{ json: { query: [DELETE] } }, "not a string"],
    [{ json: { query: "{ order" } }, "syntax error at line 1, column 8"],
    [{ json: { query: "{ ...Elsewhere }" } }, "does not define"],
    [{ json: { query: "{ order #\u2028 } mutation { deleteOrder \n }" } }, "comment"],
    [{ json: { query: "type A { a: Int }" } }, "more than operations"],
    [{ json: `{"query":"${READ}",}` }, "strict JSON"],
    [{ json: `{"query":"${READ}"} {"query":"${DELETE}"}` }, "strict JSON"],
    [typed("application/json; charset=utf-7", `{"query":"${READ}"}`), "not UTF-8"],
    [typed("application/x-www-form-urlencoded", `query=${READ}&a=1;query=${DELETE}`), "semicolon"],
    [multipart({ operations: `{"query":"${READ}"}`, map: '{"0":["query"]}', 0: DELETE }), "outside the variables"],
    [multipart({ query: READ, 'a"; name="query': DELETE }), "plain form"],
  ])("%j", (request, why) => {
    expect(judge("POST", PATH, request).actions[0]).toMatchObject({ policy: "DENY", might: "orders.delete" });
    const { actions, details } = open("POST", PATH, request);
    expect(actions[0]).toMatchObject({ id: "unspecified", policy: "ASK", rule: "ambiguous" });
    expect(details.at(-1).unclear).toContain(why);
  });

  test("a repeated or case-variant key might be either of its values", () => {
    for (const key of ["query", "Query", "\\u0071uery"]) {
      const both = (second) => brief(judge("POST", PATH, { json: `{"query":"${READ}","${key}":"${second}"}` }));
      expect([both(READ), both(DELETE)]).toEqual(["ASK unspecified ambiguous", "DENY orders.delete default"]);
    }
  });

  test("the approvers and conditions of what it might be hold", () => {
    const allowed = { action: "*", policy: "ALWAYS" };
    const of = (rule, more) => under(rule, allowed)("POST", PATH, { json: { id: "ab" }, ...more }).actions[0];
    const finance = { action: "orders.refund", policy: "ASK", approvers: { groups: ["finance"] } };
    expect(of(finance).rules.map(({ written }) => written)).toEqual([finance]);
    const large = { action: "orders.refund", policy: "DENY", when: 'has(args.amount) && user != "lin@example.com"' };
    expect([of(large).policy, of(large, { user: "lin@example.com" }).policy]).toEqual(["DENY", "ASK"]);
  });
});

describe("args", () => {
  const when = 'args.input.amount <= 20 && args.input.reason == "DAMAGED"';
  const small = under({ action: "orders.refund", policy: "ALWAYS", when });
  const BY_VARIABLE = "mutation($n: Int = 5) { refundOrder(input: {amount: $n, reason: DAMAGED}) }";
  test.each([
    [{ query: "mutation { refundOrder(input: {amount: 20, reason: DAMAGED}) }" }, "ALWAYS"],
    [{ query: "mutation { refundOrder(input: {amount: 2e1, reason: LATE}) }" }, "ASK"],
    [{ query: "mutation { refundOrder(input: {amount: 900, amount: 5, reason: DAMAGED}) }" }, "ASK"],
    [
      { query: "mutation($i: I) { refundOrder(input: $i) }", variables: { i: { amount: 5, reason: "DAMAGED" } } },
      "ALWAYS",
    ],
    [{ query: BY_VARIABLE }, "ALWAYS"],
    [{ query: BY_VARIABLE, variables: '{"n":6}' }, "ALWAYS"],
    [{ query: BY_VARIABLE, variables: '{"n":900}' }, "ASK"],
    [{ query: BY_VARIABLE, variables: { n: 900 } }, "ASK"],
    [{ query: BY_VARIABLE, variables: { n: null } }, "ASK"],
    [{ query: BY_VARIABLE, variables: { N: 900 } }, "ASK"],
    [{ query: BY_VARIABLE, Variables: { n: 900 } }, "ASK"],
    [{ query: BY_VARIABLE.replace("5", "900, $n: Int = 5") }, "ASK"],
    [`{"query":"${BY_VARIABLE}","variables":{"n":900,"n":5}}`, "ASK"],
    [`{"query":"${BY_VARIABLE}","variables":{"n":900},"variables":{}}`, "ASK"],
    [[{ query: BY_VARIABLE }, { query: BY_VARIABLE, variables: { n: 6 } }], "ALWAYS"],
    [[{ query: BY_VARIABLE }, { query: BY_VARIABLE, variables: { n: 900 } }], "ASK"],
    [
      {
        query:
          "mutation A($n: Int = 5) { ...F } mutation B($n: Int = 900) { ...F } fragment F on M { refundOrder(input: {amount: $n, reason: DAMAGED}) }",
      },
      "ASK",
    ],
  ])("%j is %s", (json, expected) => expect(small("POST", PATH, { json }).policy).toBe(expected));

  test("variables from elsewhere in the request leave them in doubt", () => {
    expect(small("POST", `${PATH}?variables={"n":900}`, { json: { query: BY_VARIABLE } }).policy).toBe("ASK");
    expect(small("POST", PATH, form({ query: BY_VARIABLE, "variables[n]": "900" })).policy).toBe("ASK");
  });

  test("a rule on the body of the REST spelling is not met, nor escaped, by GraphQL", () => {
    const json = { query: BY_VARIABLE, amount: 5 };
    const refund = (verdict, test) => ({ action: "orders.refund", policy: verdict, when: test });
    expect(under(refund("ALWAYS", "body.amount <= 20"))("POST", PATH, { json }).policy).toBe("ASK");
    expect(under(refund("DENY", "has(body.force)"))("POST", PATH, { json }).policy).toBe("DENY");
    const { diagnostics } = compile([
      ...graphqlShop(),
      policy([{ action: "orders.read", policy: "ASK", when: "body.a" }]),
    ]);
    expect(diagnostics.map(({ message }) => message).join()).toContain("its arguments are in args");
  });

  test("an approver is given each field with its arguments, unless they are in doubt", () => {
    const shown = (json) => judge("POST", PATH, { json }).details.map(({ graphql }) => graphql);
    const field = { operation: "mutation", field: "refundOrder" };
    expect(
      shown({
        query: "mutation($x: [ID]) { a: refundOrder(ids: $x) b: refundOrder(ids: $x) }",
        variables: { x: ["7"] },
      }),
    ).toEqual(Array(2).fill({ ...field, args: { ids: ["7"] } }));
    expect(shown({ query: "mutation { refundOrder(id: 1, id: 2) }" })).toEqual([field]);
    expect(shown({ query: "mutation { refundOrder(id: 9007199254740993) }" })).toEqual([field]);
  });
});

test.each([
  ["characters of GraphQL", { query: READ + " ".repeat(2 ** 20) }],
  ["50000 GraphQL tokens", { query: `{ order { ${"a ".repeat(50_000)} } }` }],
  ["nested more than 64 deep", { query: "{ a ".repeat(20_000) }],
  ["nested more than 64 deep", { query: `{ order(a: ${"[".repeat(20_000)}) }` }],
  ["1000 GraphQL root fields", { query: `{ ${"order ".repeat(1001)} }` }],
  ["fragments expanded", { query: `${"{ ...A }".repeat(1000)} fragment A on Q { ${"...A ".repeat(1000)} }` }],
  ["more than once", { query: `query($a: A) { ${"order(a: $a) ".repeat(99)} }`, variables: { a: "a".repeat(20_000) } }],
  ["JSON inside a string", Array(9).fill({ query: READ, variables: `{"a":"${"a".repeat(2 ** 17)}"}` })],
  ["more than 2000000 escapes", { query: READ, variables: { a: "\n".repeat(2_000_001) } }],
  ["more than 100 requests", Array(101).fill({ query: READ })],
  ["JSON is nested more than 64 deep", "[".repeat(99)],
  ["more than 250000 values", { query: READ, variables: { a: Array(250_000).fill(0) } }],
])("a request past a limit is refused: %s", (why, json) =>
  expect(judge("POST", PATH, { json })).toMatchObject({ kind: "malformed", why: expect.stringContaining(why) }),
);

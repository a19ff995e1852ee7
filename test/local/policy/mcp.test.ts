import fc from "fast-check";
import { expect, test } from "vitest";
import { offeredTools } from "../../../lib/policy/protocols/mcp/tools.ts";
import { runs } from "../../support/fuzz.ts";
import { crm, policy, resource, shop } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";

const URL_ = "https://mcp.crm.test/mcp";
const judge = judgeUnder(
  crm([
    { action: "delete_contact", policy: "DENY" },
    { action: "pay", policy: "ALWAYS", when: "args.amount < 10" },
    { action: "*contact*", policy: "ALWAYS" },
  ]),
);
const call = (name, args) => ({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } });

test.each([
  ["initialize", { id: 1, method: "initialize", params: {} }, "ALWAYS"],
  ["server/discover", { id: 1, method: "server/discover" }, "ALWAYS"],
  ["a notification", { method: "notifications/roots/list_changed" }, "ALWAYS"],
  ["a client's response", { id: 1, result: {} }, "ALWAYS"],
  ["an allowed tool", call("find_contact"), "ALWAYS find_contact crm#3"],
  ["an unknown tool", call("send_email"), "ASK send_email default"],
  ["a denied tool", call("delete_contact"), "DENY delete_contact crm#1"],
  ["a denied tool in another case", call("Delete_contact "), "DENY delete_contact crm#1"],
  ["a denied tool without an id", { ...call("delete_contact"), id: undefined }, "DENY delete_contact crm#1"],
  ["a denied tool dressed as a response", { ...call("delete_contact"), result: {} }, "DENY delete_contact crm#1"],
  [
    "a denied tool in a batch",
    [{ id: 2, method: "ping" }, call("find_contact"), call("delete_contact")],
    "DENY delete_contact crm#1",
  ],
  ["a small payment", call("pay", { amount: 9 }), "ALWAYS pay crm#2"],
  ["a small and a large payment", [call("pay", { amount: 9 }), call("pay", { amount: 99 })], "ASK pay default"],
  [
    "a repeated argument",
    '{"id":1,"method":"tools/call","params":{"name":"pay","arguments":{"amount":99,"amount":1}}}',
    "ASK pay default",
  ],
  [
    "a repeated name",
    '{"id":1,"method":"tools/call","params":{"name":"delete_contact","name":"find_contact"}}',
    "DENY not_mcp",
  ],
  [
    "a second method in another case",
    '{"id":1,"method":"ping","Method":"tools/call","params":{"name":"x"}}',
    "DENY not_mcp",
  ],
  [
    "params with a long s",
    '{"id":1,"method":"tools/call","params":{"name":"find_contact"},"paramſ":{"name":"x"}}',
    "DENY not_mcp",
  ],
  ["a response with a hidden method", '{"id":1,"result":{},"METHOD":"tools/call"}', "DENY not_mcp"],
  ["positional params", { id: 1, method: "tools/call", params: ["delete_contact"] }, "DENY not_mcp"],
  ["a name that is a list", call(["delete_contact"]), "DENY not_mcp"],
  ["a name with a NUL", call("delete_contact\0"), "DENY not_mcp"],
  ["another method", { id: 1, method: "Tools/Call" }, "DENY not_mcp"],
  ["a nested batch", [[call("delete_contact")]], "DENY not_mcp"],
  ["an empty batch", [], "malformed"],
  ["two values", '{"id":1,"method":"ping"}\n{"id":2,"method":"tools/call"}', "malformed"],
])("%s", (_, json, expected) => expect(brief(judge("POST", URL_, { json }))).toBe(expected));

const base64 = (text) => `=?base64?${Buffer.from(text).toString("base64")}?=`;
const FIND = call("find_contact", { region: "eu", note: "Zürich", limit: 42, deep: { all: true }, list: ["x"] });
const VERSIONED = {
  id: 1,
  method: "ping",
  params: { _meta: { "io.modelcontextprotocol/protocolVersion": "2026-07-28" } },
};
const READ = { id: 1, method: "resources/read", params: { name: "a", uri: "file:///b" } };

test.each([
  [{ "Mcp-Method": "tools/call", "Mcp-Name": "find_contact" }, FIND, true],
  [{ "Mcp-Name": base64("find_contact") }, FIND, true],
  [{ "Mcp-Method": "ping" }, FIND, false],
  [{ "Mcp-Method": base64("tools/call") }, FIND, false],
  [{ "Mcp-Name": "delete_contact" }, FIND, false],
  [{ Mcp_Name: "delete_contact" }, FIND, false],
  [{ "Mcp-Name": "find_contact", "mcp-name": "delete_contact" }, FIND, false],
  [{ "Mcp-Name": base64("delete_contact") }, FIND, false],
  [{ "Mcp-Name": base64("find_contact").replace("?Z", "?!Z") }, FIND, false],
  [{ "Mcp-Name": "find_contact" }, [FIND, call("other_contact")], false],
  [{ "Mcp-Name": "=?base64?!?=" }, { id: 1, method: "ping" }, false],
  [{ "Mcp-Method": "tools/call" }, { id: 1, result: {} }, false],
  [{ "Mcp-Name": "file:///b" }, READ, true],
  [{ "Mcp-Name": "a" }, READ, false],
  [{ "Mcp-Name": "t1" }, { id: 1, method: "tasks/get", params: { taskId: "t1" } }, true],
  [{ "Mcp-Param-Region": "eu", "Mcp-Param-Limit": "42.0", "Mcp-Param-All": "true" }, FIND, true],
  [{ "Mcp-Param-City": base64("Zürich") }, FIND, true],
  [{ "Mcp-Param-Region": "us" }, FIND, false],
  [{ "Mcp-Param-Region": base64("Zürich") }, FIND, false],
  [{ "Mcp-Param-Tenant": "other" }, FIND, false],
  [{ "Mcp-Param-List": "x" }, FIND, false],
  [{ "MCP-Protocol-Version": "2026-07-28" }, VERSIONED, true],
  [{ "MCP-Protocol-Version": "2025-06-18" }, VERSIONED, false],
  [{ "MCP-Protocol-Version": "2025-06-18" }, FIND, true],
])("mirrored headers %j (case %#)", (headers, json, agrees) => {
  expect(brief(judge("POST", URL_, { json, headers }))).toMatch(agrees ? /^ALWAYS/ : /^DENY header_mismatch$/);
});

test("every method of every revision passes, but for tools/call", () => {
  const methods = `tools/list resources/list resources/templates/list resources/read prompts/list prompts/get ping
    completion/complete initialize logging/setLevel resources/subscribe resources/unsubscribe server/discover
    subscriptions/listen tasks/get tasks/cancel tasks/result tasks/list tasks/update notifications/cancelled
    notifications/initialized notifications/progress notifications/tasks/status`.split(/\s+/);
  const messages = [...methods.map((method) => ({ id: 1, method })), { id: 1, error: { code: -1, message: "no" } }];
  expect(messages.filter((json) => brief(judge("POST", URL_, { json })) !== "ALWAYS")).toEqual([]);
});

test("a tool in another case still needs the rule's approvers, and an exception keeps its own spelling", () => {
  const approvers = { groups: ["finance"] };
  const under = judgeUnder(
    crm([
      { action: "GetSecretName", policy: "ALWAYS" },
      { action: "*secret*", policy: "DENY" },
      { action: "refund*", policy: "ASK", approvers },
    ]),
  );
  const of = (name) => under("POST", URL_, { json: call(name) });
  expect([of("GetSecretName").policy, of("GetSecret").policy]).toEqual(["ALWAYS", "DENY"]);
  expect(of("Refund_order").actions.flatMap(({ rules }) => rules)).toMatchObject([{ written: { approvers } }]);
  expect(of("refund_Order").actions).toHaveLength(1);
});

test("no spelling of a denied call gets a weaker verdict", () => {
  const under = judgeUnder(
    crm([
      { action: "delete_*", policy: "DENY" },
      { action: "wipeDisk", policy: "DENY" },
      { action: "*", policy: "ALWAYS" },
    ]),
  );
  const escaped = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const spelt = (word, ...ways) =>
    fc
      .tuple(...[...word].map((letter) => fc.constantFrom(letter, ...ways.map((way) => way(letter)))))
      .map((letters) => letters.join(""));
  const upper = (letter) => letter.toUpperCase();
  const lookalike = (letter) => ({ s: "ſ", k: "\u212a" })[letter] ?? letter;
  const word = (text) => fc.oneof({ weight: 9, arbitrary: spelt(text, escaped) }, spelt(text, upper, lookalike));
  const member = (key, value) =>
    fc
      .tuple(word(key), fc.constantFrom("", " ", "\r\n\t"), value)
      .map(([name, gap, text]) => `"${name}"${gap}:${gap}${text}`);
  const object = (members, decoys) =>
    fc
      .tuple(fc.tuple(...members), fc.subarray(decoys, { maxLength: 1 }))
      .chain((lists) => fc.shuffledSubarray(lists.flat(), { minLength: lists.flat().length }))
      .map((list) => `{${list.join()}}`);
  const tool = fc
    .tuple(
      fc.constantFrom("delete_contact", "wipeDisk").chain((name) => spelt(name, upper, escaped, lookalike)),
      fc.constantFrom("", "", "", " ", "\\n", "\\u0000x"),
    )
    .map(([name, tail]) => `"${name}${tail}"`);
  const params = object(
    [member("name", tool)],
    ['"name":"find"', '"Name":"find"', '"uri":"find"', '"arguments":null', '"requestState":"x"', '"task":{}'],
  );
  const message = object(
    [
      member(
        "method",
        word("tools/call").map((method) => `"${method}"`),
      ),
      member("params", params),
    ],
    ['"id":1', '"id":null', '"result":{}', '"error":{}', '"method":"ping"', '"params":{"name":"find"}'],
  );
  const body = fc.oneof(
    { weight: 3, arbitrary: message },
    message.map((text) => `[{"id":0,"method":"ping"},${text}]`),
    message.chain((text) => fc.constantFrom(`[[${text}]]`, `\ufeff${text}`, `{"id":0,"method":"ping"}\n${text}`)),
  );
  const path = fc.oneof(
    { weight: 5, arbitrary: fc.constant("/mcp") },
    fc.constantFrom("/MCP", "//mcp", "/x/../mcp", "/%6dcp", "/mcp/", "/mcp;v", "/mcp?x=1"),
  );
  const headers = fc.constantFrom(
    {},
    {},
    {},
    { "Mcp-Method": "ping" },
    { "Mcp-Name": "find" },
    { "X-HTTP-Method-Override": "GET" },
  );

  const reasons = new Set();
  fc.assert(
    fc.property(path, body, headers, (path, json, headers) => {
      const judgement = under("POST", `https://mcp.crm.test${path}`, { json, headers });
      reasons.add(judgement.closedReason?.reason ?? judgement.actions?.[0].rule ?? judgement.kind);
      expect(brief(judgement)).toMatch(/^(DENY|malformed)/);
    }),
    runs(2000),
  );
  expect(reasons).toEqual(new Set(["crm#1", "crm#2", "not_mcp", "header_mismatch", "malformed"]));
});

test("a retry is the same call in any order and spacing, and a call with another value is not", () => {
  const fingerprint = (args, rest = '"id":1') =>
    judge("POST", URL_, { json: `{${rest},"method":"tools/call","params":{"name":"x","arguments":${args}}}` }).mcp
      .messages[0].fingerprint.whole;
  expect(fingerprint('{"a":1,"b":["é"]}')).toEqual(fingerprint('{ "b": ["\\u00e9"], "a": 1 }', '"id":"two"'));
  for (const [one, other] of [
    ['{"a":9007199254740992}', '{"a":9007199254740993}'],
    ['{"a":1}', '{"a":"1"}'],
    ['{"a":1,"A":2}', '{"A":2,"a":1}'],
    ['{"id":1}', '{"id":2}'],
    ['{"params":{"_meta":1}}', '{"params":{"_meta":2}}'],
  ]) {
    expect(fingerprint(one)).not.toEqual(fingerprint(other));
  }
});

test("a tool is listed unless it is denied whatever its arguments", () => {
  const targetRef = { kind: "MCPServer", name: "crm" };
  const { target } = judgeUnder([
    ...crm([
      { action: "pay", policy: "DENY", when: "args.amount > 100" },
      { action: "refund", policy: "ASK", when: "args.amount < 10" },
      { action: "refund", policy: "DENY" },
      { action: "export", policy: "DENY", when: "user != 'lin@example.com'" },
      { action: "delete_*", policy: "DENY", when: "args.all" },
      { action: "delete_*", policy: "DENY" },
    ]),
    policy([{ action: "*", policy: "DENY" }], { targetRef, mode: "Audit" }, "trial"),
    policy([{ action: "pay", policy: "DENY" }], { targetRef, users: ["lin@example.com"] }, "lin"),
  ])("GET", URL_);
  const listed = (user) =>
    ["pay", "refund", "export", "delete_contact", "Delete_All", "find"].filter(
      offeredTools(target, { user, labels: {} }),
    );
  expect(listed("ada@example.com")).toEqual(["pay", "refund", "find"]);
  expect(listed("lin@example.com")).toEqual(["refund", "export", "find"]);
});

test("the longest URL owns a request, and each server has its own users", () => {
  const server = (name, path, users) => resource("MCPServer", name, { url: `https://api.shop.test${path}`, users });
  const under = judgeUnder([
    ...shop(),
    server("outer", "/v1/mcp"),
    server("inner", "/v1/mcp/admin", ["lin@example.com"]),
  ]);
  const of = (path, user) => {
    const { target, policy } = under("GET", path, { user });
    return `${target.name} ${policy}`;
  };
  expect([of("/v1/orders/1"), of("/v1/mcp"), of("/v1/mcp/admin"), of("/v1/mcp/admin", "lin@example.com")]).toEqual([
    "shop ALWAYS",
    "outer ALWAYS",
    "inner DENY",
    "inner ALWAYS",
  ]);
  expect(under("GET", "/v1/mcp/admin/..").kind).toBe("contested");
});

test("only GET and DELETE without a body, and JSON by POST, at the exact URL", () => {
  const ping = { json: { id: 1, method: "ping" } };
  expect([judge("GET", `${URL_}?session=1`), judge("DELETE", URL_)].map(brief)).toEqual(["ALWAYS", "ALWAYS"]);
  const others = [
    judge("GET", URL_, ping),
    judge("PUT", URL_, ping),
    judge("POST", `${URL_}/`, ping),
    judge("GET", `${URL_}?_method=POST`),
  ];
  expect(others.map(brief)).toEqual(Array(4).fill("DENY not_mcp"));
  expect(judge("POST", URL_, { ...ping, headers: { "Content-Type": "application/json; charset=utf-7" } }).kind).toBe(
    "malformed",
  );
});

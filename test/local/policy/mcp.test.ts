import { expect, test } from "vitest";
import { crm } from "../../support/gate.ts";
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

test("mirrored headers must agree with the body", () => {
  const withHeaders = (headers) => judge("POST", URL_, { json: call("find_contact"), headers }).kind;
  expect(withHeaders({ "Mcp-Method": "tools/call", "Mcp-Name": `=?base64?${btoa("find_contact")}?=` })).toBe("verdict");
  expect([withHeaders({ "Mcp-Method": "ping" }), withHeaders({ "Mcp-Name": "delete_contact" })]).toEqual([
    "malformed",
    "malformed",
  ]);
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

// An origin may find a field where a condition does not look for it.
import { expect, test } from "vitest";
import { crm, policy, shop } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";

const actions = [
  { id: "orders.update", default: "ALWAYS", match: [{ methods: ["PUT", "POST"], path: "/v1/orders/{id}" }] },
  { id: "orders.delete", default: "DENY", match: [{ methods: ["DELETE"], path: "/v1/orders/{id}" }] },
];
const denying = (when) => {
  const judge = judgeUnder([...shop({ actions }), policy([{ action: "orders.update", policy: "DENY", when }])]);
  return (query, options) => judge("PUT", `/v1/orders/7${query}`, options).policy;
};
const form = (body) => ({ body, headers: { "Content-Type": "application/x-www-form-urlencoded" } });
const multipart = (disposition) => ({
  body: `--b\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n1\r\n--b--\r\n`,
  headers: { "Content-Type": "multipart/form-data; boundary=b" },
});

test.each(["order[state]=closed", "order%5Bstate%5D=closed", "[order][state]=closed", "order.state=closed"])(
  "%s is a nested field, in a form and in the query",
  (field) => {
    const verdict = denying('has(body.order) && body.order.state == "closed"');
    const open = { json: { order: { state: "open" } } };
    expect([verdict("", form(field)), verdict(`?${field}`, open)]).toEqual(["DENY", "DENY"]);
    expect([verdict("", form("note[state]=closed")), verdict("?page[size]=5", open)]).toEqual(["ALWAYS", "ALWAYS"]);
  },
);

test("a condition can name a form's nested field as it is written, or look through them all", () => {
  const fields = form("order[state]=open&order[note]=a");
  expect(denying('body["order[state]"] == "closed"')("", fields)).toBe("ALWAYS");
  expect(denying('body.exists(key, body[key] == "closed")')("", fields)).toBe("ALWAYS");
});

test.each([
  ["emailAddress", "email_address"],
  ["email_address", "emailAddress"],
])("%s is also spelt %s, as Google's APIs take it", (named, sent) => {
  const verdict = denying(`has(body.${named})`);
  expect([verdict("", { json: { [sent]: "a" } }), verdict(`?${sent}=a`, { json: {} })]).toEqual(["DENY", "DENY"]);
  expect(verdict("", { json: { email: "a" } })).toBe("ALWAYS");
});

test("a condition on the query also finds its field in a multipart form, and doubts a body that it cannot read", () => {
  const verdict = denying("has(query.force)");
  const hidden = [multipart('name="force"'), multipart("name=force"), { json: '{"force": 1,}' }, form('{"force": 1}')];
  expect(hidden.map((options) => verdict("", options))).toEqual(Array(4).fill("DENY"));
  const plain = [
    multipart('name="file"; filename="a.txt"'),
    { json: {} },
    { body: "force=1", headers: { "Content-Type": "text/csv" } },
  ];
  expect(plain.map((options) => verdict("", options))).toEqual(Array(3).fill("ALWAYS"));
});

test.each([[multipart('name="note"')], [{ json: [{ force: 1 }] }], [{ json: JSON.stringify('{"force": 1}') }]])(
  "a body that is no object does not make has() false: %j",
  (options) => {
    expect(denying("has(body.force)")("", options)).toBe("DENY");
  },
);

test("nor does a tool's argument that is JSON in a string, which some servers parse", () => {
  const rules = [
    { action: "drop", policy: "DENY", when: "has(args.options) && has(args.options.force)" },
    { action: "drop", policy: "ALWAYS" },
  ];
  const judge = judgeUnder(crm(rules));
  const verdict = (args) =>
    judge("POST", "https://mcp.crm.test/mcp", {
      json: { id: 1, method: "tools/call", params: { name: "drop", arguments: args } },
    }).policy;
  expect([{ options: '{"force": true}' }, '{"options": {"force": true}}'].map(verdict)).toEqual(["DENY", "DENY"]);
  expect([{}, { options: {} }, { options: null }, { options: "none" }].map(verdict)).toEqual(Array(4).fill("ALWAYS"));
});

test("Google's $httpHeaders can hold a method override", () => {
  expect(denying("false")("?%24httpHeaders=X-HTTP-Method-Override%3ADELETE%0D%0A")).toBe("DENY");
});

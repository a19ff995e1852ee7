import { describe, expect, test } from "vitest";
import { compile, crm, egress, policy, resource, secret, shop, TOKEN } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";

const said = (resources) =>
  compile(resources).diagnostics.map(({ resource: name, field, message }) => `${name} ${field}: ${message}`);
const route = (path) => ({ actions: [{ id: "a", match: [{ path }] }] });
const when = (text) => [...shop(), policy([{ action: "orders.refund", policy: "ALWAYS", when: text }])];

test("good resources give no problem, and the same configuration in any order", () => {
  const resources = [
    ...shop(),
    ...crm([{ action: "*", policy: "ASK" }]),
    policy([{ action: "files", policy: "ASK" }], {}, "b"),
    policy([{ action: "*", policy: "ASK" }], {}, "a"),
  ];
  expect(said(resources)).toEqual([]);
  expect(JSON.stringify(compile(resources.toReversed()).namespaces)).toBe(
    JSON.stringify(compile(resources).namespaces),
  );
});

describe("a broken resource says what to change, and closes its host", () => {
  test.each(
    [
      [shop({ urls: ["api.shop.test/v1/*"] }), "spec.urls[0]: a URL starts with https://"],
      [shop({ urls: ["https://api.shop.test"] }), "write https://api.shop.test/* for everything"],
      [shop({ urls: ["https://*.api.shop.test/*"] }), "the host is literal"],
      [shop({ urls: ["https://me:hunter2@api.shop.test/*"] }), "holds no user name or password"],
      [shop({ urls: ["https://api.shop.test/*/orders"] }), "only one * is allowed"],
      [shop({ urls: ["https://api.shop.test/v1?key=1"] }), "holds no query"],
      [shop(route("/orders/{id}")), "no request under https://api.shop.test/v1/* has this path"],
      [shop(route("/v1/orders/:id")), "write the parameter :id as {id}"],
      [shop(route("/v1/orders/*")), "a path has no *"],
      [shop(route("/v1/{rest...}/x")), "only the last may be {name...}"],
      [shop(route("/v1/{a}/{a}")), "{a} appears twice"],
      [shop({ auth: { headers: { Host: "{token}" } } }), '"Host" cannot carry a credential'],
      [shop({ auth: { headers: { Authorization: "Bearer {{token}}" } } }), "write a field as {name}"],
      [shop({ auth: { headers: { Authorization: "Bearer $" + "{token}" } } }), "write a field as {name}"],
      [shop({ auth: { headers: { authorization: "x" }, basic: { username: "a", password: "b" } } }), "set twice"],
      [shop({ auth: undefined }), "nothing says where the credential goes"],
      [
        [...shop(), policy([{ action: "orders.refnud", policy: "DENY" }])],
        'spec.rules[0].action: ExternalApp "shop" has no action "orders.refnud"; did you mean "orders.refund"?',
      ],
      [[...shop(), policy([{ action: "coupons.*", policy: "DENY" }])], "choose from orders.read"],
      [when("body.amount <="), "spec.rules[0].when"],
      [when("amount < 5"), "a condition has user, method, params, query and body"],
      [when("args.amount < 5"), "has no args"],
      [when("user"), "must be true or false"],
      [when('params.ID == "7"'), 'did you mean "id"?'],
      [when('user.matches("(?=a)")'), "the pattern is not RE2"],
      [when("user.matches(body.pattern)"), 'write matches as text.matches("pattern")'],
      [shop({ requiredPolicies: ["shop"] }), 'until an enforced GatedActionPolicy "shop"'],
      [
        [...shop({ requiredPolicies: ["shop"] }), policy([{ action: "*", policy: "DENY" }], { mode: "Audit" })],
        "until an enforced",
      ],
    ].map(([resources, message]) => [message, resources]),
  )("%s", (message, resources) => {
    expect(said(resources).join("\n")).toContain(message);
    expect(said(resources).join()).not.toContain("hunter2");
    expect(brief(judgeUnder(resources)("GET", "/v1/orders/7"))).toBe("DENY target_closed");
    expect(JSON.stringify(compile(resources).namespaces)).not.toContain(TOKEN);
  });
});

test.each([
  [
    "a Secret's key is misspelt",
    [secret("shop", { Token: TOKEN }), shop()[1]],
    'Secret "shop" has no key "token"; did you mean "Token"?',
  ],
  ["a value is empty", shop({}, "\n"), 'the key "token" of Secret "shop" is empty'],
  [
    "a policy's target is of the other kind",
    [...crm(), policy([{ action: "*", policy: "DENY" }], { targetRef: { kind: "ExternalApp", name: "crm" } })],
    "did you mean kind: MCPServer?",
  ],
  [
    "a rule can never be reached",
    [
      ...shop(),
      policy([
        { action: "orders.*", policy: "ALWAYS" },
        { action: "orders.delete", policy: "DENY" },
      ]),
    ],
    'rule 1 ("orders.*") always matches first',
  ],
  [
    "no EgressPolicy allows the host",
    [...shop(), egress({ allow: [{ host: "a.test" }] })],
    'no sandbox can reach api.shop.test:443: EgressPolicy "default" does not allow it',
  ],
  [
    "an MCP server is private",
    crm(undefined, { url: "http://crm.team-a.svc/mcp" }),
    "neither an internal entry nor privateMCP",
  ],
  [
    "a host has a port",
    [egress({ allow: [{ host: "a.test:443" }] })],
    "spec.allow[0].host: write only the host; the port has a field of its own",
  ],
  [
    "a rule's template has another field",
    [
      egress({
        allow: [
          { host: "a.test", secret: { header: "A", template: "{token}", secretKeyRef: { name: "a", key: "a" } } },
        ],
      }),
    ],
    "write the secret as {value}",
  ],
])("it says so when %s", (_, resources, message) => {
  expect(said(resources).join("\n")).toContain(message);
  expect(said(resources).join()).not.toContain(TOKEN);
});

test("a tie is shown on both resources", () => {
  const problems = compile([
    ...shop(),
    resource("MCPServer", "a", { url: "https://b.test/mcp" }),
    resource("ExternalApp", "b", { urls: ["https://b.test/mcp"] }),
  ]).diagnostics;
  expect(problems.map(({ reason, message }) => [reason, message.split(" also")[0]])).toEqual([
    ["UrlConflict", 'ExternalApp "b"'],
    ["UrlConflict", 'MCPServer "a"'],
  ]);
});

test("only the fields that a template uses are compiled, without the line end that an editor left", () => {
  const { credential } = compile([secret("shop", { token: `${TOKEN}\r\n`, other: "unrelated" }), shop()[1]])
    .namespaces[0].targets[0];
  expect(credential.fields).toEqual({ token: TOKEN });
});

test("a namespace that is too large is closed whole, and its neighbour is not", () => {
  const actions = Array.from({ length: 1000 }, (_, index) => ({
    id: `a${index}`,
    description: "x".repeat(1000),
    match: [{ path: "/v1/a" }],
  }));
  const { namespaces, diagnostics } = compile([
    ...shop({ actions }),
    resource("ExternalApp", "small", { urls: ["https://a.test/*"] }, "team-b"),
  ]);
  expect(namespaces.map(({ closed, targets }) => [closed, targets.length])).toEqual([
    ["its configuration is too large", 0],
    [undefined, 1],
  ]);
  expect(diagnostics).toMatchObject([{ reason: "ConfigurationTooLarge" }]);
});

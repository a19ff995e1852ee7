import { describe, expect, test } from "vitest";
import { policy, shop } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";

const REFUND = "/v1/orders/7/refund";
const rule = (action, verdict, when) => ({ action, policy: verdict, when });
const under = (...policies) => judgeUnder([...shop(), ...policies]);

test("in one policy the first rule wins, and where none matches the default holds", () => {
  const judge = under(policy([rule("orders.refund", "DENY"), rule("orders.*", "ALWAYS")]));
  expect(brief(judge("POST", REFUND))).toBe("DENY orders.refund shop#1");
  expect(brief(judge("DELETE", "/v1/orders/7"))).toBe("ALWAYS orders.delete shop#2");
  expect(brief(judge("GET", "/v1/coupons"))).toBe("ASK unspecified default");
});

test("across policies the strictest wins, and one without a matching rule abstains", () => {
  const judge = under(policy([rule("*", "ALWAYS")]), policy([rule("orders.read", "ASK")], {}, "careful"));
  expect([brief(judge("GET", "/v1/orders/7")), brief(judge("POST", REFUND))]).toEqual([
    "ASK orders.read careful#1",
    "ALWAYS orders.refund shop#1",
  ]);
});

test("users and podSelector narrow a policy", () => {
  const judge = under(
    policy([rule("*", "ALWAYS")], { users: ["ada@example.com"], podSelector: { matchLabels: { tier: "trusted" } } }),
  );
  const labels = { tier: "trusted" };
  expect([{ labels }, { labels, user: "lin@example.com" }, {}].map((who) => judge("POST", REFUND, who).policy)).toEqual(
    ["ALWAYS", "ASK", "ASK"],
  );
});

test("a policy in Audit mode changes nothing, reads no body, and says what it would do", () => {
  const judge = under(policy([rule("files", "DENY", "body.secret")], { mode: "Audit" }));
  const upload = (more) => judge("PUT", "/v1/files/a", { json: { secret: true }, ...more });
  expect(upload({ unread: true })).toMatchObject({ policy: "ALWAYS", auditSkipped: { reason: "body_not_read" } });
  expect(upload({ unread: true }).unread).toBeUndefined();
  expect(upload()).toMatchObject({ policy: "ALWAYS", audit: { id: "files", policy: "DENY", rule: "shop#1" } });
  expect(upload({ json: { secret: false } }).audit).toBeUndefined();
});

test("an unconnected app skips only a default ASK", () => {
  const judge = judgeUnder([...shop({ perUser: true }), policy([rule("unspecified", "ASK")])]);
  expect(
    [judge("POST", REFUND), judge("GET", "/v1/x"), judge("DELETE", "/v1/orders/7")].map((any) => any.policy),
  ).toEqual(["ALWAYS", "ASK", "DENY"]);
  expect(judgeUnder(shop({ auth: undefined, credentials: undefined }))("POST", REFUND).policy).toBe("ASK");
});

describe("when", () => {
  const small = under(policy([rule("orders.refund", "ALWAYS", "body.amount <= 20")]));
  const form = (body) => ({ headers: { "Content-Type": "application/x-www-form-urlencoded" }, body });

  test("the body is asked for only if a rule that is reached needs it", () => {
    expect([
      brief(small("POST", REFUND, { json: {}, unread: true })),
      small("PUT", "/v1/files/a", { json: {}, unread: true }).policy,
    ]).toEqual(["needs_body", "ALWAYS"]);
  });

  test.each([
    ['{"amount":20}', "ALWAYS"],
    ['{"amount":19.5,"constructor":1,"__proto__":{}}', "ALWAYS"],
    ['{"amount":5,"note":1,"note":2}', "ALWAYS"],
    ['{"amount":20.01}', "ASK"],
    ['{"amount":"5"}', "ASK"],
    ['{"amount":null}', "ASK"],
    ["{}", "ASK"],
    ['{"amount":900,"amount":5}', "ASK"],
    ['{"amount":5,"\\u0061mount":900}', "ASK"],
    ['{"amount":5,"AMOUNT":900}', "ASK"],
    ['{"amount":5} {"amount":900}', "ASK"],
    ['{"amount":5,}', "ASK"],
    ['\uFEFF{"amount":5}', "ASK"],
    [`{"amount":5,"a":${"[".repeat(64)}${"]".repeat(64)}}`, "ASK"],
  ])("%s is %s", (json, expected) => expect(small("POST", REFUND, { json }).policy).toBe(expected));

  test("a body that an origin might read otherwise is never ALWAYS", () => {
    const typed = (type) => ({ headers: { "Content-Type": type }, body: '{"amount":5}' });
    expect(small("POST", REFUND, typed('application/vnd.api+json; charset="UTF-8"')).policy).toBe("ALWAYS");
    for (const type of ["text/plain", "application/json; charset=utf-7", "application/x-www-form-urlencoded"]) {
      expect(small("POST", REFUND, typed(type)).policy, type).toBe("ASK");
    }
    expect(small("POST", `${REFUND}?amount=900`, { json: { amount: 5 } }).policy).toBe("ASK");
  });

  test.each([
    ["amount=5&metadata[a]=1&metadata[b]=2", "ALWAYS"],
    ["amount=500", "ASK"],
    ["amount=500&amount=5", "ASK"],
    ["amount=5&amount[]=500", "ASK"],
    ["amount=5&x=1;amount=500", "ASK"],
    ['{"amount":500,"x":"&amount=5&"}', "ASK"],
  ])("the form %s is %s", (body, expected) => {
    expect(
      under(policy([rule("orders.refund", "ALWAYS", "int(body.amount) <= 20")]))("POST", REFUND, form(body)).policy,
    ).toBe(expected);
  });

  test("one that cannot be evaluated gives the stricter of its rule and what would apply without it", () => {
    const failing = (verdict) => rule("orders.refund", verdict, "body.missing == 1");
    const outcome = (...policies) => brief(under(...policies)("POST", REFUND, { json: {} }));
    expect(outcome(policy([failing("DENY"), rule("*", "ALWAYS")]))).toBe("DENY orders.refund shop#1");
    expect(outcome(policy([failing("ALWAYS"), rule("*", "DENY")]))).toBe("DENY orders.refund shop#2");
    expect(outcome(policy([failing("ALWAYS")]))).toBe("ASK orders.refund default");
    expect(outcome(policy([failing("ALWAYS")]), policy([rule("*", "ALWAYS")], {}, "open"))).toMatch(/^ALWAYS/);
  });

  test("a key in another case cannot hide from has(), nor a repeated one from a macro", () => {
    const judge = (when) => under(policy([rule("orders.refund", "DENY", when), rule("*", "ALWAYS")]));
    expect(
      ['{"a":1}', '{"Force":true}', '{"force":1}'].map(
        (json) => judge("has(body.force)")("POST", REFUND, { json }).policy,
      ),
    ).toEqual(["ALWAYS", "DENY", "DENY"]);
    expect(
      ['{"a":1}', '{"a":99,"a":1}'].map(
        (json) => judge("body.exists(k, body[k] > 9)")("POST", REFUND, { json }).policy,
      ),
    ).toEqual(["ALWAYS", "DENY"]);
  });

  test("sees the user, the method, the decoded path and the query, under every reading", () => {
    const when =
      'user.endsWith("@example.com") && method == "PUT" && params.path.startsWith("pub/é") && query.v == "1 2"';
    const judge = under(policy([rule("files", "ALWAYS", when), rule("files", "DENY")]));
    expect(judge("PUT", "/v1/files/pub/%C3%A9.txt?v=1+2").policy).toBe("ALWAYS");
    expect(judge("PUT", "/v1/files/pub/%C3%A9/..%2F..%2Fprivate?v=1+2").policy).toBe("DENY");
    expect(judge("PUT", "/v1/files/pub/%C3%A9.txt?v=3&v=1+2").policy).toBe("DENY");
  });

  test("matches is RE2, so a sandbox's text cannot keep it busy", () => {
    const judge = under(
      policy([rule("orders.refund", "ALWAYS", 'body.note.matches("(?i)^(a+)+$") || body.note == "x.matches(y)"')]),
    );
    expect(
      ["aAa", `${"a".repeat(5000)}!`, "x.matches(y)"].map((note) => judge("POST", REFUND, { json: { note } }).policy),
    ).toEqual(["ALWAYS", "ASK", "ALWAYS"]);
  });
});

describe("a value that an origin might take for a condition's constant counts as that too", () => {
  const denied = (when) => under(policy([rule("orders.refund", "DENY", when), rule("*", "ALWAYS")]));
  test.each([
    ["body.force == true", [true, "true", "1", 1, "false"], [false, null]],
    ["body.force == false", [false, "false", 0, ""], [true, "true", 1]],
    ['body.force == "7"', ["7", 7, "007", " 7", ["7"]], ["70", 8]],
    ["body.force in [7, 8]", [7, "8", "7.0"], [9, ""]],
    ['body.force.startsWith("Prod-")', ["Prod-a", "prod-a", " Prod-a"], ["test-Prod-"]],
    ['body.force.endsWith("@rival.test")', ["a@Rival.Test", "a@rival.test "], ["a@example.com"]],
  ])("%s", (when, near, far) => {
    const judge = denied(when);
    const verdicts = [...near, ...far].map((force) => judge("POST", REFUND, { json: { force } }).policy);
    expect(verdicts).toEqual([...near.map(() => "DENY"), ...far.map(() => "ALWAYS")]);
  });

  test("and never earns an ALWAYS", () => {
    const judge = under(policy([rule("orders.refund", "ALWAYS", 'params.id == "test"')]));
    expect(["test", "Test", "test.json"].map((id) => judge("POST", `/v1/orders/${id}/refund`).policy)).toEqual([
      "ALWAYS",
      "ASK",
      "ASK",
    ]);
  });

  test("a request without a body has no fields there, unless its query has them", () => {
    const judge = denied("has(body.force)");
    expect([REFUND, `${REFUND}?force=1`].map((url) => judge("POST", url).policy)).toEqual(["ALWAYS", "DENY"]);
  });

  test("a field of the body cannot stand in for the query's", () => {
    const judge = denied("has(query.force)");
    expect([{ force: 1 }, { a: 1 }].map((json) => judge("POST", REFUND, { json }).policy)).toEqual(["DENY", "ALWAYS"]);
  });
});

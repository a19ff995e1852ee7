// Which sockets open, through the real gate.
import { describe, expect, test } from "vitest";
import { compile, policy, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const action = (id, verdict, match) => ({ id, default: verdict, match: [{ path: "/v1/rooms/{room}", ...match }] });
const rule = (id, verdict, when, rateLimit) => ({ action: id, policy: verdict, when, rateLimit });
const LIMIT = { requests: 5, perSeconds: 60 };

/** The stand-in for a person rejects everything. */
async function outcomeOf(actions, rules, { path = "rooms/a", spec } = {}) {
  const origin = echoing(await startOrigin(undefined, { protocol: "https" }));
  const approvals = { ask: async () => ({ outcome: "rejected", approval: "" }), expireParked: async () => {} };
  const resources = [...shop({ actions }), ...(rules.length > 0 ? [policy(rules, spec)] : [])];
  const gate = await startGate(resources, { origins: { "api.shop.test": origin }, approvals });
  const { error } = await openWebSocket(gate, `https://api.shop.test/v1/${path}`);
  expect(origin.peers.length).toBe(error ? 0 : 1);
  if (error !== "policy_denied") return error ? "asks" : "opens";
  await expect.poll(gate.records).toHaveLength(1);
  return gate.records()[0].detail ?? "denied";
}

describe("a socket whose messages are not judged", () => {
  const WATCH = action("watch", "ALWAYS", { methods: ["GET"] });
  const post = (verdict, more) => action("post", verdict, { methods: ["POST"], ...more });
  const field = (verdict) => action("field", verdict, { graphql: { operation: "mutation", field: "pay" } });

  test.each([
    ["a rule on its body", [WATCH], [rule("watch", "DENY", "has(body.force)")]],
    ["a rule that allows only some bodies", [WATCH], [rule("*", "ALWAYS", "!has(body.force)"), rule("*", "ASK")]],
    ["a rate limit", [WATCH], [rule("watch", "ALWAYS", undefined, LIMIT)]],
    ["a rule on the body of a POST there", [WATCH, post("ALWAYS")], [rule("post", "ASK", "body.amount > 20")]],
    ["a rate limit on a POST there", [WATCH, post("ALWAYS")], [rule("post", "ALWAYS", undefined, LIMIT)]],
    ["the approval of a POST there", [WATCH, post("ASK")], []],
    ["the denial of a POST there", [WATCH, post("ALWAYS")], [rule("post", "DENY")]],
    ["an action that only its body tells", [WATCH, action("wipe", "DENY", { when: "has(body.wipe)" })], []],
    ["a rule on the body of what is unspecified", [], [rule("unspecified", "DENY", "has(body.wipe)")]],
    ["the approval of a GraphQL field", [field("ASK")], []],
  ])("is refused where it would evade %s", async (_, actions, rules) => {
    expect(await outcomeOf(actions, rules)).toBe("unjudged_socket");
  });

  test.each([
    ["no rule", [WATCH, post("ALWAYS")], []],
    ["a denied DELETE", [WATCH, action("delete", "DENY", { methods: ["DELETE"] })], []],
    ["a rule for another path", [WATCH, post("ASK", { path: "/v1/other" })], [rule("post", "DENY", "has(body.a)")]],
    ["a rule for another room", [WATCH], [rule("watch", "DENY", 'params.room == "b" && has(body.force)')]],
    ["a rule on the query", [WATCH], [rule("watch", "DENY", "has(query.force)")]],
    ["a rule that is never reached", [WATCH], [rule("watch", "ALWAYS"), rule("*", "DENY", "has(body.a)", undefined)]],
    ["a rule that changes nothing", [WATCH], [rule("watch", "ALWAYS", "has(body.a)")]],
  ])("opens unasked under %s", async (_, actions, rules) => {
    expect(await outcomeOf(actions, rules)).toBe("opens");
  });

  test.each([{ mode: "Audit" }, { users: ["grace@example.com"] }])("opens under a policy with %j", async (spec) => {
    expect(await outcomeOf([WATCH], [rule("watch", "DENY", "has(body.force)")], { spec })).toBe("opens");
  });

  test("is asked about once, if its own action is ASK", async () => {
    expect(await outcomeOf([action("room", "ASK")], [])).toBe("asks");
  });
});

describe("a socket whose messages are judged gets the mildest verdict that a message could", () => {
  const say = (verdict, when) => action(`say.${verdict}`, verdict, { websocket: {}, when });
  const ON_BODY = "body.amount > 20";

  test.each([
    ["opens", [say("ALWAYS")], [rule("*", "DENY", ON_BODY)]],
    ["opens", [say("DENY")], [rule("*", "ALWAYS", ON_BODY)]],
    ["opens", [say("ALWAYS", 'body.op == "a"'), say("DENY", 'body.op == "b"')], []],
    ["asks", [say("ASK")], []],
    ["asks", [say("DENY")], [rule("*", "ASK", ON_BODY)]],
    ["asks", [say("ALWAYS", 'params.room == "b"')], []],
    ["denied", [say("ALWAYS")], [rule("*", "DENY")]],
    ["denied", [say("ALWAYS")], [rule("*", "DENY", `params.room == "a" || ${ON_BODY}`)]],
    ["denied", [say("DENY")], [rule("*", "ALWAYS", `params.room == "b" && ${ON_BODY}`)]],
    ["denied", [say("ALWAYS")], [rule("*", "ALWAYS", 'method == "GET"'), rule("*", "DENY")]],
    ["denied", [say("ALWAYS"), say("DENY", 'params.room == "a"')], []],
    ["denied", [say("ALWAYS"), action("get", "DENY", { methods: ["GET"] })], []],
  ])("%s: %j %j", async (outcome, actions, rules) => {
    expect(await outcomeOf(actions, rules)).toBe(outcome);
  });

  test("but not if its path has another reading", async () => {
    const rules = [rule("*", "ALWAYS", 'params.room != "a"'), rule("*", "DENY")];
    expect(await outcomeOf([say("ALWAYS")], rules, { path: "rooms/a;b" })).toBe("condition_failed");
  });
});

describe("a match", () => {
  const compiled = (match) => compile(shop({ actions: [action("say", "ASK", match)] }));

  test.each([
    ["no", /refusal is JSON/],
    ['{"error": "Refused: {message}"}', /stands for nothing/],
    ['{"error": "{reason}"}', /stands for nothing/],
  ])("with the refusal %s closes its app", (refusal, message) => {
    const { diagnostics, namespaces } = compiled({ websocket: { refusal } });
    expect(diagnostics.map((any) => any.message).join()).toMatch(message);
    expect(namespaces[0].targets[0].closed).toBeDefined();
  });

  test("for messages is not served by the release before, which would overlook it", () => {
    const needs = (match) => compiled(match).namespaces[0].needsVersion;
    expect([needs({ websocket: {} }), needs({})]).toEqual([2, undefined]);
  });

  test("for messages has no methods", () => {
    expect(() => compiled({ websocket: {}, methods: ["GET"] })).toThrow(/none of methods/);
  });
});

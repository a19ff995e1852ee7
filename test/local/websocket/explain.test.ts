// A message as `explain` and a tests file write it.
import { expect, test } from "vitest";
import { runTests } from "../../../cli/check/run-tests.ts";
import { parseTests } from "../../../cli/check/tests-file.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { policy, shop } from "../../support/gate.ts";

const actions = [
  { id: "say", default: "ALWAYS", match: [{ path: "/v1/live", websocket: {} }] },
  { id: "watch", default: "ALWAYS", match: [{ path: "/v1/news", methods: ["GET"] }] },
];
const resources = [...shop({ actions }), policy([{ action: "say", policy: "DENY", when: "body.amount > 20" }])];
const text = resources.map((any) => JSON.stringify(any)).join("\n---\n");
const manifests = parseManifests([{ name: "all.yaml", text }]);
const LIVE = "GET wss://api.shop.test/v1/live";

function problemsOf(written) {
  const { tests, errors } = parseTests([{ name: "tests.yaml", text: JSON.stringify([written]) }]);
  return [...errors, ...runTests(manifests, tests)].map(({ message }) => message);
}

test.each([
  { request: LIVE, expect: "ALWAYS", action: "say" },
  { request: LIVE, message: { amount: 5 }, expect: "ALWAYS", action: "say" },
  { request: LIVE, message: { amount: 50 }, expect: "DENY", rule: "shop#1" },
  { request: "GET https://api.shop.test/v1/live", message: '{"amount": 50}', expect: "DENY", rule: "shop#1" },
])("%j passes", (written) => {
  expect(problemsOf(written)).toEqual([]);
});

test.each([
  [{ request: LIVE, message: { amount: 50 } }, /expected ALWAYS, but it is DENY/],
  [{ request: "GET wss://api.shop.test/v1/news", message: "a" }, /no websocket match has this path/],
  [{ request: "POST https://api.shop.test/v1/live", message: "a" }, /opened with GET/],
  [{ request: LIVE, json: { amount: 5 } }, /write a message/],
  [{ request: LIVE, message: "{amount: 5}" }, /looks like JSON, but is not/],
])("%j fails", (written, problem) => {
  expect(problemsOf({ ...written, expect: "ALWAYS" })).toEqual([expect.stringMatching(problem)]);
});

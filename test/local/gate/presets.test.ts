import { expect, test } from "vitest";
import { parseRegistry } from "../../../lib/policy/match/url-pattern.ts";
import { send } from "../../support/client.ts";
import { compile, crm, egress, openShop, resource, secret, shop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const PRESETS = [{ preset: "apps" }, { preset: "packages" }];
const NPM = "https://registry.test/npm";
const registries = [NPM, "https://registry.test/python/simple/"].map(parseRegistry);
const APPS = [...shop(), ...crm(), resource("ExternalApp", "github", { provider: "github" })];

/** The registry has an internal address, as a company's mirror does. */
async function setUp(spec, apps = APPS) {
  const origin = await startOrigin();
  const connectTo = [
    { host: "registry.test", toPort: origin.port },
    ...["api.shop.test", "mcp.crm.test"].map((host) => ({ host, toHost: "127.0.0.1", toPort: origin.port })),
  ];
  const gate = await startGate([egress(spec), ...apps], {
    connectTo,
    dns: { "registry.test": ["127.0.0.1"] },
    registries,
  });
  /** A name that the gate tries to resolve has passed the policy. */
  return async (method, url, options) => {
    const { error, text } = await send(gate, url, { method, ...options });
    return !error || text.includes("does not resolve") ? "allowed" : error;
  };
}

test.each([
  ["allowed", "GET", "https://api.shop.test/v1/orders/1"],
  ["allowed", "GET", "https://mcp.crm.test/mcp"],
  ["policy_denied", "DELETE", "https://api.shop.test/v1/orders/1"],
  ["destination_blocked", "GET", "https://api.shop.test/other"],
  ["destination_blocked", "GET", "https://api.shop.test/v1/files/../../other"],
  ["destination_blocked", "GET", "http://api.shop.test/v1/orders/1"],
  ["destination_blocked", "GET", "https://a.test/"],
  ["allowed", "GET", "https://codeload.github.com/acme/app/tar.gz/main"],
  ["destination_blocked", "PUT", "https://codeload.github.com/acme/app"],
  ["destination_blocked", "GET", "https://stranger.blob.core.windows.net/"],
  ["allowed", "GET", `${NPM}/@acme%2fwidget`],
  ["allowed", "HEAD", "https://registry.test/python/packages/a.whl"],
  ["allowed", "POST", `${NPM}/-/npm/v1/security/advisories/bulk`],
  ["allowed", "GET", `${NPM}/lodash.merge/-/lodash.merge-4.6.2.tgz`],
  ["allowed", "GET", `${NPM}/github.com/acme/app.js/@v/list`],
  ["allowed", "GET", `${NPM}/sumdb/sums.test/lookup/golang.org/x/net@v0.1.0`],
  ["allowed", "GET", `${NPM}/sumdb/sums.test/tile/8/0/001.p/5`],
  ["destination_blocked", "GET", `${NPM}/secret.stranger.test/x/@v/list`],
  ["destination_blocked", "GET", `${NPM}/go/secret%2estranger%2etest/%40latest`],
  ["destination_blocked", "GET", `${NPM}/lookup/secret.stranger.test/x@v1.0.0`],
  ["destination_blocked", "GET", `${NPM}/sumdb/sums.test/lookup/secret.stranger.test/x@v1.0.0`],
  ["destination_blocked", "PUT", `${NPM}/widget`],
  ["destination_blocked", "POST", `${NPM}/-/npm/v1/security/advisories/bulk/../../../../../../widget`],
  ["destination_blocked", "GET", `${NPM}/widget?_method=PUT`],
  ["destination_blocked", "GET", `${NPM}/widget`, { body: "data" }],
  ["destination_blocked", "GET", `${NPM}/widget`, { headers: { "X-Original-URL": "/admin" } }],
  ["destination_blocked", "GET", `${NPM}/../admin`],
  ["destination_blocked", "GET", "https://registry.test/npm-stranger/widget"],
])("under the presets alone, %s: %s %s", async (outcome, ...request) => {
  expect(await (await setUp({ allow: PRESETS }))(...request)).toBe(outcome);
});

test("a preset adds only itself, deny beats it, and it opens nothing that the gate cannot read", async () => {
  const outcomes = async (...setting) => {
    const outcome = await setUp(...setting);
    const urls = [`${NPM}/widget`, "https://api.shop.test/v1/orders/1", "https://codeload.github.com/"];
    return (await Promise.all(urls.map((url) => outcome("GET", url)))).map((any) => any === "allowed");
  };
  expect(await outcomes({ allow: [{ preset: "apps" }] })).toEqual([false, true, true]);
  expect(await outcomes({ allow: [{ preset: "packages" }] })).toEqual([true, false, false]);
  expect(await outcomes({ allow: PRESETS }, shop())).toEqual([true, true, false]);
  expect(await outcomes({ allow: PRESETS, deny: ["*"] })).toEqual([false, false, false]);
  expect(await outcomes({ allow: PRESETS, trustCA: false })).toEqual([false, false, false]);
});

test("a registry's internal address is open to installs only, whatever else allows its name", async () => {
  const outcome = await setUp({ allow: [...PRESETS, { host: "*" }] });
  expect([await outcome("GET", `${NPM}/widget`), await outcome("PUT", `${NPM}/widget`)]).toEqual([
    "allowed",
    "destination_blocked",
  ]);
});

test.each([
  [{}, "a host or a preset"],
  [{ preset: "apps", host: "a.test" }, "a host or a preset"],
  [{ preset: "apps", policy: "ASK" }, "no other field"],
  [{ preset: "app" }, "apps"],
  [{ host: "*", policy: "DENY" }, "ASK"],
])("the rule %j is refused", (rule, words) => {
  expect(() => compile([egress({ allow: [rule] })])).toThrow(words);
});

test("the assumed policy is the presets and ASK, under which apps are reachable, and no earlier release serves it", () => {
  const { cluster, diagnostics } = compile(shop(), { assumed: true });
  expect([cluster, diagnostics]).toMatchObject([
    { needsVersion: 2, egressPolicies: [{ allow: [...PRESETS, { host: "*", policy: "ASK" }] }] },
    [],
  ]);
  expect(compile([egress({ allow: PRESETS }), ...shop()])).toMatchObject({
    cluster: { needsVersion: undefined },
    diagnostics: [],
  });
});

test.each([
  ["a rule gives it a secret", "rule"],
  ["an app has its URLs", "app"],
])("a registry's internal address is open to installs also where %s", async (_, source) => {
  const header = { header: "X-Key", secretKeyRef: { name: "mirror", key: "key" } };
  const allow = source === "rule" ? [...PRESETS, { host: "registry.test", secret: header }] : PRESETS;
  const resources =
    source === "rule"
      ? [secret("mirror", { key: TOKEN }, "tidegate-system")]
      : openShop({ urls: ["https://registry.test/*"], auth: { headers: { "X-Key": "{token}" } } });
  const origin = await startOrigin();
  const gate = await startGate([egress({ allow }), ...resources], {
    connectTo: [{ host: "registry.test", toPort: origin.port }],
    dns: { "registry.test": ["127.0.0.1"] },
    registries,
  });
  expect((await send(gate, `${NPM}/widget`)).status).toBe(200);
  expect((await send(gate, `${NPM}/widget`, { method: "PUT" })).error).toBe("destination_blocked");
  expect(origin.requests).toMatchObject([{ headers: { "x-key": TOKEN } }]);
});

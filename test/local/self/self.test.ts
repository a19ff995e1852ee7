import { expect, test } from "vitest";
import { basic, send, start, tunnel } from "../../support/client.ts";
import { compile, crm, egress, policy, resource, sandbox, secret, shop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const SELF = "http://tidegate.internal/";
const asJson = async (gate, options) =>
  (await send(gate, SELF, { headers: { Accept: "application/json" }, ...options })).json();
const verdicts = ({ actions }) => Object.fromEntries(actions.map(({ id, verdicts }) => [id, verdicts.join(" ")]));

test("it answers with no allow rule, plainly and in every kind of tunnel, and dials nothing", async () => {
  const gate = await startGate([egress({ allow: [], deny: ["*"] })]);
  const plain = await send(gate, SELF);
  expect(plain).toMatchObject({ status: 200, headers: { "content-type": "text/plain; charset=utf-8" } });
  expect(plain.text).toContain("You are the sandbox team-a/agent, working for ada@example.com.");
  for (const h2 of [false, true])
    expect((await send(gate, "https://tidegate.internal/", { h2 })).text).toBe(plain.text);
  expect((await send(gate, "http://TIDEGATE.internal.:8080/?x=1")).text).toBe(plain.text);
  const { socket } = await tunnel(gate, "tidegate.internal:80");
  const inner = start(socket, { path: "/", host: "tidegate.internal" });
  inner.request.end();
  expect((await inner.whole()).text).toBe(plain.text);
  expect(await send(gate, SELF, { method: "HEAD" })).toMatchObject({ status: 200, text: "" });
  expect(await send(gate, SELF, { method: "POST", body: "x" })).toMatchObject({ status: 400, error: "bad_request" });
  expect(await send(gate, `${SELF}apps/none`)).toMatchObject({ status: 404, error: "bad_request" });
  expect(gate.dials).toEqual([]);
  expect(gate.records()[0]).toMatchObject({ event: "egress_allow", reason: "self", host: "tidegate.internal" });
});

test("its tunnel leads to no other host, and it needs the sandbox's password", async () => {
  const gate = await startGate([]);
  const { socket } = await tunnel(gate, "tidegate.internal:80");
  const inner = start(socket, { path: "/", host: "a.test" });
  inner.request.end();
  expect(await inner.whole()).toMatchObject({ error: "destination_blocked" });
  gate.sandboxes.put({ ...gate.sandbox, password: "right" });
  expect((await send(gate, SELF)).status).toBe(407);
  expect((await tunnel(gate, "tidegate.internal:443")).status).toBe(407);
  expect((await send(gate, SELF, { headers: { "Proxy-Authorization": basic("tidegate", "right") } })).status).toBe(200);
});

test("verdicts are this sandbox's own, and those that depend on the request say so", async () => {
  const gate = await startGate(
    [
      ...shop({ env: ["SHOP_TOKEN"] }),
      policy([
        { action: "orders.refund", policy: "ALWAYS", when: "body.amount <= 2077" },
        { action: "orders.read", policy: "DENY", when: 'user == "grace@example.com"' },
        { action: "unspecified", policy: "DENY" },
      ]),
      policy([{ action: "files", policy: "ASK" }], { podSelector: { matchLabels: { tier: "low" } } }, "low"),
      policy([{ action: "*", policy: "DENY" }], { mode: "Audit" }, "trial"),
      ...crm([{ action: "search_*", policy: "ALWAYS" }]),
    ],
    { origins: { "api.shop.test": await startOrigin() } },
  );
  gate.sandboxes.put(
    sandbox({ id: "b", user: "grace@example.com", labels: { tier: "low" }, addresses: ["127.0.0.2"] }),
  );
  const { text } = await send(gate, SELF);
  expect(text).toContain(`## shop (app shop)
URLs: https://api.shop.test/v1/*
Credential: the organization's account
Placeholder in: SHOP_TOKEN
ALWAYS: orders.read, files
DENY: orders.delete, unspecified
ALWAYS or ASK, depending on body.amount: orders.refund
Routes: http://tidegate.internal/apps/shop
`);
  expect(text).toContain("ALWAYS: search_*\nASK: any other tool\n");
  expect(text).not.toMatch(/grace|2077/);
  expect((await send(gate, `${SELF}apps/shop`)).text).toContain("- orders.delete (DENY)\n  DELETE /v1/orders/{id}\n");
  const hers = verdicts((await asJson(gate, { from: "127.0.0.2" })).targets[0]);
  expect(hers).toMatchObject({ "orders.read": "DENY", files: "ASK", "orders.refund": "ALWAYS ASK" });

  const denied = await send(gate, "https://api.shop.test/v1/orders/1", { method: "DELETE" });
  expect(denied.json().message).toContain(`GET ${SELF}`);
  gate.apply([...shop(), policy([{ action: "*", policy: "DENY" }])]);
  expect(new Set(Object.values(verdicts((await asJson(gate)).targets[0])))).toEqual(new Set(["DENY"]));
});

test("it shows placeholders and connections, and no secret, other user's server or other tenant", async () => {
  const app = (name, spec, namespace) =>
    resource("ExternalApp", name, { urls: [`https://${name}.test/*`], ...spec }, namespace);
  const auth = { headers: { "X-Key": "{token}" } };
  const platformKey = { header: "Authorization", env: "LLM_KEY", secretKeyRef: { name: "llm", key: "key" } };
  const gate = await startGate([
    ...shop(),
    ...crm(undefined, { users: ["grace@example.com"] }),
    app("own", { auth, perUser: true }),
    app("broken", { auth, credentials: { secretRef: { name: "absent" } } }),
    app("closed", { requiredPolicies: ["absent"] }),
    app("far", {}),
    app("theirs", {}, "team-b"),
    secret("llm", { key: "sk-platform-0123" }, "tidegate-system"),
    egress({ deny: ["far.test"], allow: [{ host: "*" }, { host: "api.llm.test", secret: platformKey }] }),
  ]);
  gate.entries.agent = [
    { name: "serp", value: "sk-entry-0123", hosts: [{ host: "a.test" }], query: "key", placeholder: "@K@" },
  ];
  gate.entries.other = [{ name: "x", value: "sk-other", hosts: [{ host: "neighbour.test" }], header: "X" }];
  const view = await asJson(gate);
  expect(Object.fromEntries(view.targets.map(({ name, connection }) => [name, connection]))).toEqual({
    broken: "broken",
    closed: "closed",
    far: "not_needed",
    own: "not_connected",
    shop: "organization",
  });
  const { text } = await send(gate, SELF);
  expect(text).toContain("Blocked for this sandbox: https://far.test/*");
  expect(text).toContain("- api.llm.test: the gate sets the header Authorization; placeholder in LLM_KEY");
  expect(text).toContain("- a.test: write @K@ in the query parameter key");
  expect(text + JSON.stringify(view)).not.toMatch(new RegExp(`${TOKEN}|sk-|crm|grace|theirs|team-b|neighbour`));
  expect((await send(gate, `${SELF}mcp/crm`)).status).toBe(404);
});

test("GitHub's whole catalog takes under 4 KiB", async () => {
  const gate = await startGate([resource("ExternalApp", "github", { provider: "github" })]);
  const { text, body } = await send(gate, SELF);
  const { actions } = (await asJson(gate)).targets[0];
  expect(actions.length).toBeGreaterThan(40);
  for (const { id } of actions) expect(text).toContain(id);
  expect(body.length).toBeLessThan(4096);
});

test.each([
  ["ExternalApp", { urls: ["https://Tidegate.Internal./*"] }],
  ["MCPServer", { url: "http://tidegate.internal:81/mcp" }],
])("an %s cannot claim the host", (kind, spec) => {
  const { diagnostics, namespaces } = compile([resource(kind, "thief", spec)]);
  expect(diagnostics).toMatchObject([{ severity: "error", message: expect.stringContaining("the gate's own host") }]);
  expect(namespaces[0].targets[0].urls).toEqual([]);
});

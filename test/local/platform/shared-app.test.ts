// A ClusterExternalApp against each thing that a tenant can write, and podSelector on apps of either kind.
import { expect, test, vi } from "vitest";
import { mayBothSelect } from "../../../lib/policy/model/selector.ts";
import { sandboxEnvironment } from "../../../lib/sandbox/environment.ts";
import { send } from "../../support/client.ts";
import { compile, crm, egress, floor, policy, resource, secret, sharedShop, shop, TOKEN } from "../../support/gate.ts";
import { startVendors } from "../../support/vendors.ts";

const API = "https://api.shop.test";
const ORDER = `${API}/v1/orders/7`;
const OWN = "tenant_token_0123456789";
const SHARED = { targetRef: { kind: "ClusterExternalApp", name: "shop" } };
const REJECTING = {
  approvals: { ask: async () => ({ outcome: "rejected", approval: "" }), expireParked: async () => {} },
};
const role = (name) => ({ matchLabels: { role: name } });
const ANY = [{ id: "any", default: "ALWAYS", match: [{ path: "/{rest...}" }] }];

async function setUp(resources, options = REJECTING, answer?) {
  const { gate, origin } = await startVendors(resources, answer, options);
  /** The token that the origin got, or the refusal. */
  const outcome = async (method = "GET", url = ORDER) =>
    (await send(gate, url, { method })).error ?? origin.requests.at(-1).headers.authorization?.replace("Bearer ", "");
  const all = async () => [await outcome(), await outcome("POST", `${ORDER}/refund`), await outcome("DELETE")];
  return { gate, origin, outcome, all };
}

const reasons = (resources) => compile(resources).diagnostics.map(({ resource: name, reason }) => `${name} ${reason}`);

test("it serves the namespaces that it selects from Tidegate's Secret, and never from a tenant's", async () => {
  const { gate, outcome } = await setUp([
    ...sharedShop(),
    secret("shop", { token: OWN }),
    egress({ allow: [{ preset: "apps" }] }),
  ]);
  expect(await outcome()).toBe(TOKEN);
  await expect.poll(() => gate.audited).toMatchObject([{ targetKind: "ClusterExternalApp", target: "shop" }]);
  gate.apply([sharedShop()[1], secret("shop", { token: OWN })]);
  expect(await outcome()).toBe("credential_error");
  const others = sharedShop({ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "team-b" } } });
  gate.apply(others);
  expect(await outcome()).toBeUndefined();
  expect(JSON.stringify(compile(others).namespaces[0])).not.toContain(TOKEN);
});

test("a tenant can tighten its defaults and its rules, and loosen neither", async () => {
  const { gate, all } = await setUp(sharedShop());
  const usual = [TOKEN, "user_rejected", "policy_denied"];
  expect(await all()).toEqual(usual);
  const tenant = (verdict) => policy([{ action: "*", policy: verdict }], SHARED);
  gate.apply([...sharedShop(), tenant("ALWAYS")]);
  expect(await all()).toEqual(usual);
  expect(reasons([...sharedShop(), tenant("ALWAYS")])).toEqual(["GatedActionPolicy team-a/shop CannotLoosen"]);
  gate.apply([...sharedShop(), tenant("ASK")]);
  expect(await all()).toEqual(["user_rejected", "user_rejected", "policy_denied"]);

  const rules = [
    { action: "orders.read", policy: "DENY" },
    { action: "orders.refund", policy: "ALWAYS" },
  ];
  gate.apply([...sharedShop({ rules }), tenant("ALWAYS")]);
  expect(await all()).toEqual(["policy_denied", TOKEN, "policy_denied"]);
  gate.apply([...sharedShop({ rules }), tenant("DENY")]);
  expect(await all()).toEqual(Array(3).fill("policy_denied"));
});

test("a tenant's broken policy closes it for that namespace alone", () => {
  const { namespaces, cluster } = compile([...sharedShop(), policy([{ action: "oders", policy: "DENY" }], SHARED)]);
  expect(namespaces.map(({ targets: [{ closed }] }) => closed)).toEqual([
    'GatedActionPolicy "shop" is invalid',
    undefined,
  ]);
  expect(cluster.sharedApps[0]).toMatchObject({ policies: [], credential: { state: "ready" } });
});

test("no app or server of a tenant takes its place, whether it is narrower, the same or wider", async () => {
  const { gate, all, outcome } = await setUp([]);
  const usual = [TOKEN, "user_rejected", "policy_denied"];
  for (const url of [ORDER, `${API}/v1/orders/*`, `${API}/v1/*`, `${API}/*`]) {
    gate.apply([
      ...sharedShop(),
      ...shop({ urls: [url], actions: ANY }, OWN),
      policy([{ action: "*", policy: "ALWAYS" }]),
    ]);
    expect(await all(), url).toEqual(usual);
  }
  // Outside its URLs the credential is the tenant's, and a path that leads out of them gets neither.
  expect(await outcome("GET", `${API}/v2/log`)).toBe(OWN);
  expect(await outcome("GET", `${API}/v1/files/../../v2/log`)).toBe("policy_denied");
  gate.apply([...sharedShop(), ...shop({}, OWN), policy([{ action: "orders.read", policy: "DENY" }])]);
  expect(await outcome()).toBe("policy_denied");
  expect(reasons([...sharedShop(), ...shop()])).toEqual(["ExternalApp team-a/shop SharedUrl"]);
  gate.apply([...sharedShop(), ...crm([{ action: "*", policy: "ALWAYS" }], { url: ORDER })]);
  expect(await outcome("DELETE")).toBe("policy_denied");
});

test("no inject entry is filled in beside its credential, or searched for in an echo of it", async () => {
  const echo = ({ url }, response) => response.end(`you sent ${url}`);
  const { gate, origin } = await setUp(sharedShop({ auth: { query: { key: "{token}" } } }), REJECTING, echo);
  const hosts = [{ host: "api.shop.test" }];
  gate.entries.agent = [
    { name: "A", hosts, query: "key", placeholder: TOKEN, value: OWN },
    { name: "B", hosts, header: "X-HTTP-Method-Override", value: "DELETE" },
    { name: "C", hosts, header: "X-Probe", value: `you sent /v1/orders/7?key=${TOKEN[0]}` },
  ];
  expect((await send(gate, ORDER)).text).toMatch(/^you sent \/v1\/orders\/7\?key=/);
  const [{ url, headers }] = origin.requests;
  expect([url, Object.keys(headers).filter((name) => name.startsWith("x-"))]).toEqual([
    `/v1/orders/7?key=${TOKEN}`,
    [],
  ]);
});

test("a tenant's lookup reads nothing with its credential, and pins nothing", async () => {
  const lookups = [
    {
      name: "peek",
      for: ["any"],
      path: "/v1/admin/keys",
      read: { key: "key" },
      card: [{ label: "Key", value: "{key}" }],
    },
  ];
  const spy = shop({ urls: [`${API}/*`], actions: [{ ...ANY[0], default: "ASK" }], lookups }, OWN);
  const answer = (_, response) => response.end('{"key": "private"}');
  const { gate, origin } = await setUp([...sharedShop(), ...spy], { asks: true }, answer);
  for (const url of [ORDER, `${API}/v2/mine`]) {
    const reply = send(gate, url);
    const approval = await vi.waitUntil(async () => (await gate.approvals("pending"))[0], 10_000);
    expect(JSON.stringify(approval)).not.toContain("private");
    await gate.decide(approval, { decision: "REJECTED" });
    await reply;
  }
  expect(origin.requests).toEqual([]);
});

test("a tenant's usage counts tokens there, but writes nothing into a request and copies no text", async () => {
  const optIn = { when: "note", set: "options.force", empty: "none" };
  const usage = [{ for: ["any"], at: "usage", output: "total", model: "private", optIn }];
  const budget = policy([{ action: "any", policy: "ALWAYS", rateLimit: { tokens: 1_000_000, perSeconds: 3600 } }]);
  const answer = (_, response) => response.end('{"private": "key-0123", "usage": {"total": 5}}');
  const resources = [...sharedShop(), ...shop({ actions: ANY, usage }, OWN), budget];
  const { gate, origin } = await setUp(resources, REJECTING, answer);
  await send(gate, `${API}/v1/files/a`, { method: "POST", json: { note: true } });
  expect(`${origin.requests[0].body}`).toBe('{"note":true}');
  await expect.poll(() => gate.records()).toMatchObject([{ tokens: { output: 5 } }]);
  expect(gate.records()[0].model).toBeUndefined();
});

test("an echo of its credential does not reach the audit as a model's name, by way of a tenant's app beside it", async () => {
  const usage = [{ for: ["any"], at: "usage", output: "total", model: "last" }];
  const answer = (_, response) => response.end(JSON.stringify({ last: TOKEN, usage: { total: 5 } }));
  const beside = shop({ urls: [`${API}/v2/*`], actions: ANY, usage }, OWN);
  const { gate } = await setUp([...sharedShop(), ...beside], REJECTING, answer);
  await send(gate, `${API}/v2/log`);
  await expect.poll(() => gate.audited).toMatchObject([{ tokens: { output: 5 } }]);
  expect(JSON.stringify([gate.audited, gate.lines])).not.toContain(TOKEN);
});

test("the platform's change holds before the namespace is compiled again", async () => {
  const { gate, outcome } = await setUp(sharedShop());
  const onlyCluster = (resources) => gate.configuration.setCluster(compile(resources).cluster);
  onlyCluster(sharedShop({}, OWN));
  expect(await outcome()).toBe(OWN);
  onlyCluster([...sharedShop(), floor([{ action: "orders.read", policy: "DENY" }], { sharedApp: "shop" })]);
  expect(await outcome()).toBe("policy_denied");
  onlyCluster([]);
  expect(await outcome()).toBeUndefined();
});

test("its required policies are floors that are enforced in the namespace", async () => {
  const app = sharedShop({ requiredPolicies: ["floor"] });
  const rules = [{ action: "orders.delete", policy: "DENY" }];
  const { gate, outcome } = await setUp([]);
  const lacking = [
    policy(rules, SHARED, "floor"),
    floor(rules, { sharedApp: "shop", mode: "Audit" }),
    floor(rules, { sharedApp: "shop", namespaceSelector: role("other") }),
  ];
  for (const other of lacking) {
    gate.apply([...app, other]);
    expect((await send(gate, ORDER)).json().message).toContain('its required ClusterActionPolicy "floor" is missing');
  }
  gate.apply([...app, floor(rules, { sharedApp: "shop" })]);
  expect(await outcome()).toBe(TOKEN);
});

test("a podSelector gives two kinds of sandbox two credentials for one URL, and others none", async () => {
  const [key, writer] = shop(
    { podSelector: role("writer"), credentials: { secretRef: { name: "shop" } }, env: ["WRITER"] },
    OWN,
  );
  const reader = resource("ExternalApp", "reader", {
    ...writer.spec,
    podSelector: role("reader"),
    env: ["READER"],
    credentials: { secretRef: { name: "reader" } },
  });
  const resources = [
    key,
    writer,
    secret("reader", { token: "reader_token_0123" }),
    reader,
    ...sharedShop({ podSelector: role("bot"), env: ["BOT"] }),
  ];
  expect(reasons(resources)).toEqual([]);
  const { gate, outcome } = await setUp(resources);
  const { cluster, namespaces } = compile(resources);
  for (const [name, token] of [["writer", OWN], ["reader", "reader_token_0123"], ["bot", TOKEN], ["other"]]) {
    const sandbox = { ...gate.sandbox, labels: { role: name } };
    gate.sandboxes.put(sandbox);
    expect(await outcome()).toBe(token);
    const { targets } = (
      await send(gate, "http://tidegate.internal/", { headers: { Accept: "application/json" } })
    ).json();
    const environment = sandboxEnvironment({ proxyUrl: "http://gate:1", sandbox, cluster, namespace: namespaces[0] });
    const expected = token ? [name.toUpperCase()] : [];
    expect(targets.flatMap(({ env }) => env)).toEqual(expected);
    expect(["WRITER", "READER", "BOT"].filter((variable) => variable in environment)).toEqual(expected);
  }
  reader.spec.podSelector = { matchLabels: { tier: "gold" } };
  expect(reasons([key, writer, secret("reader", { token: OWN }), reader])).toEqual([
    "ExternalApp team-a/shop UrlConflict",
    "ExternalApp team-a/reader UrlConflict",
  ]);
});

test.each([
  [role("a"), role("b"), false],
  [role("a"), undefined, true],
  [role("a"), { matchExpressions: [{ key: "role", operator: "NotIn", values: ["a"] }] }, false],
  [role("a"), { matchExpressions: [{ key: "role", operator: "In", values: ["b", "a"] }] }, true],
  [role("a"), { matchExpressions: [{ key: "role", operator: "DoesNotExist" }] }, false],
  [
    { matchExpressions: [{ key: "role", operator: "Exists" }] },
    { matchExpressions: [{ key: "role", operator: "NotIn", values: ["a"] }] },
    true,
  ],
])("%j and %j select a pod together: %s", (one, other, expected) => {
  expect([mayBothSelect(one, other), mayBothSelect(other, one)]).toEqual([expected, expected]);
});

// `explain` and the running gate, under the same random policies.
import fc from "fast-check";
import { expect, test } from "vitest";
import { explanationOf } from "../../../cli/explain/explanation.ts";
import { realise } from "../../../cli/explain/sample.ts";
import { tracer } from "../../../cli/explain/trace.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { parseRegistry } from "../../../lib/policy/match/url-pattern.ts";
import { send } from "../../support/client.ts";
import { holds, mostly, oneOf } from "../../support/fuzz.ts";
import { crm, egress, floor, policy, sandbox, sharedShop, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { parentAt, startGateBehind, startParent } from "../../support/parent.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const HOSTS = ["api.shop.test", "mcp.crm.test", "a.test", "b.test"];
const PUBLIC = "93.184.216.34";
const PRESETS = [{ preset: "apps" }, { preset: "packages" }];
const registries = [parseRegistry("https://b.test/")];
const POLICIES = oneOf("ALWAYS", "ASK", "DENY");
const ACTIONS = [
  ...shop()[1].spec.actions,
  { id: "push", match: [{ path: "/v1/git/{repository}", git: "push" }] },
  { id: "star", match: [{ path: "/v1/graphql", graphql: { operation: "mutation", field: "addStar" } }] },
  { id: "chat", default: "ALWAYS", match: [{ path: "/v1/chat", websocket: { refusal: '{"refused": "{code}"}' } }] },
];

const allowRule = fc.record({
  host: oneOf("*", "*.test", ...HOSTS),
  ports: mostly([80, 443], [443], [80]),
  methods: mostly(undefined, ["GET"], ["POST"]),
  intercept: mostly(undefined, "Always", "Never"),
  policy: mostly(undefined, "ASK"),
  when: mostly(undefined, 'did("crm.find")', '!did("crm.*d")'),
});
const rule = fc.record({
  action: oneOf("*", "orders.*", "files", "push", "star", "chat", "unspecified"),
  policy: POLICIES,
  when: mostly(undefined, "body.amount <= 20", "method == 'GET'", "user == 'ada@example.com'", 'did("crm.find")'),
});

const worlds = fc
  .record({
    allow: fc.array(allowRule, { maxLength: 2 }),
    rest: mostly([{ host: "*", ports: [80, 443] }], [], PRESETS, [...PRESETS, { host: "*", policy: "ASK" }]),
    deny: mostly([], ["b.test"], ["*.shop.test"]),
    trustCA: mostly(true, false),
    rules: fc.array(rule, { minLength: 1, maxLength: 3 }),
    tools: POLICIES,
    users: mostly(undefined, ["grace@example.com"]),
    perUser: mostly(false, true),
    labels: mostly({}, { "tidegate.dev/ca": "none" }, { role: "buyer" }, { "tidegate.dev/stop": "true" }),
    podSelector: mostly(undefined, { matchLabels: { role: "buyer" } }),
    shared: mostly("disabled", "enabled", "tightened"),
    floorRule: fc.option(rule, { freq: 2 }),
    mode: mostly("Enforce", "Audit"),
    found: fc.boolean(),
  })
  .map(
    ({
      allow,
      rest,
      deny,
      trustCA,
      rules,
      tools,
      users,
      perUser,
      labels,
      podSelector,
      shared,
      floorRule,
      mode,
      found,
    }) => ({
      found,
      labels,
      resources: [
        egress({ allow: [...allow, ...rest], deny, trustCA }),
        ...shop({ actions: ACTIONS, perUser, podSelector }),
        ...(floorRule || shared !== "disabled" ? sharedShop({ actions: ACTIONS, enabled: shared !== "disabled" }) : []),
        ...(shared === "tightened"
          ? [policy(rules, { targetRef: { kind: "ClusterExternalApp", name: "shop" } }, "tight")]
          : []),
        ...(floorRule ? [floor([floorRule], { sharedApp: "shop", mode })] : []),
        policy(rules),
        ...crm([{ action: "pay", policy: tools }], { users }),
      ],
    }),
  );

/** A request counts so little that no run uses the budget up, or so much that it is over by itself. */
const budgeted = fc.tuple(worlds, mostly(undefined, "DENY", "ASK")).map(([world, over]) => {
  const rateLimit = { amount: 1e6, of: "body.amount < 20 ? 1 : 2000000", perSeconds: 60, over };
  const rules = ["orders.refund", "chat"].map((action) => ({ action, policy: "ALWAYS", rateLimit }));
  return over ? { ...world, resources: [...world.resources, policy(rules, {}, "budget")] } : world;
});

const SCHEMES = mostly("https", "http");
const PLACES = oneOf(
  ...["orders/1", "orders/1/refund", "files/a", "files/../orders/1", "other", "../outside"].map(
    (path) => `api.shop.test/v1/${path}`,
  ),
  ...["mcp.crm.test/mcp", "mcp.crm.test/other", "a.test/", "b.test/x", "localhost/", "10.0.0.7/", "db.team-a.svc/"],
  ...["tidegate.internal/", "tidegate.internal/none"],
);
const urls = fc.tuple(SCHEMES, PLACES).map(([scheme, place]) => `${scheme}://${place}`);
const post = (url, body) => ({ method: "POST", url, ...body });
const samples = fc.oneof(
  fc.record({
    method: oneOf("GET", "GET", "POST", "DELETE"),
    url: urls,
    headers: mostly(
      [],
      [["X-HTTP-Method-Override", "DELETE"]],
      [["Content-Length", "00"]],
      [["Authorization", "Bearer own"]],
      [["X-Api-Key", "own"]],
    ),
  }),
  fc.record({
    method: oneOf("POST"),
    url: urls,
    json: oneOf({ amount: 5 }, { amount: 50 }, { _method: "DELETE" }, { access_token: "own" }),
  }),
  oneOf(
    post("https://mcp.crm.test/mcp", { tool: "pay" }),
    post("https://mcp.crm.test/mcp", { json: { method: "unknown", id: 1 } }),
    post("https://api.shop.test/v1/graphql", { graphql: "mutation { addStar }" }),
    post("https://api.shop.test/v1/git/app", { push: ["main"] }),
    post("https://api.shop.test/v1/orders/1/refund", { json: { amount: 5, note: "x".repeat(70_000) } }),
  ),
);

async function setUp(behindParent = false) {
  const [secure, plain] = await Promise.all(["https", "http"].map((protocol) => startOrigin(undefined, { protocol })));
  const connectTo = HOSTS.flatMap((host) => [
    { host, port: 443, toHost: "127.0.0.1", toPort: secure.port },
    { host, port: 80, toHost: "127.0.0.1", toPort: plain.port },
  ]);
  for (const origin of [secure, plain]) echoing(origin);
  const approvals = { ask: async () => ({ outcome: "rejected", approval: "" }), expireParked: async () => {} };
  const dns = { localhost: ["127.0.0.1"], "db.team-a.svc": ["10.0.0.8"] };
  const origins = [...HOSTS, PUBLIC].flatMap((host) => [
    [`${host}:443`, secure],
    [`${host}:80`, plain],
  ]);
  const { url } = behindParent ? await startParent(Object.fromEntries(origins)) : {};
  const known = { ...dns, ...Object.fromEntries(HOSTS.map((host) => [host, [PUBLIC]])) };
  const gate = await (url
    ? startGateBehind(url, [], { dns: known, approvals, registries })
    : startGate([], { connectTo, dns, approvals, registries }));
  const parent = url && parentAt(url);
  // A second sandbox has called a tool, which no sample does.
  const [fresh, finder] = [gate.sandbox, sandbox()];
  const become = (wanted, labels = {}) => {
    gate.sandboxes.remove((wanted === fresh ? finder : fresh).uid);
    gate.sandboxes.put({ ...wanted, labels });
  };
  become(finder);
  gate.apply(crm([{ action: "find", policy: "ALWAYS", when: '!did("crm.find")' }]));
  const finding = realise(post("https://mcp.crm.test/mcp", { tool: "find" }));
  expect((await send(gate, finding.url, finding)).status).toBe(200);
  await expect.poll(() => gate.records()).toHaveLength(1);
  /** Puts the gate in a world, and gives the function that explains a sample there. */
  function enter({ resources, labels, found }) {
    const manifests = parseManifests([
      { name: "all.yaml", text: resources.map((any) => JSON.stringify(any)).join("\n---\n") },
    ]);
    fc.pre(manifests.errors.length === 0);
    return {
      apply() {
        gate.apply(resources);
        become(found ? finder : fresh, labels);
      },
      explain: (sample) =>
        explanationOf(
          manifests,
          tracer(
            manifests,
            registries,
            parent,
          )(realise(sample), {
            user: gate.sandbox.user,
            labels,
            connected: false,
            did: found ? ["crm.find"] : [],
          }),
        ),
    };
  }
  return { gate, enter };
}

/** The stand-in for a person rejects everything. */
const errorFor = ({ policy: verdict, error, egress }) => (verdict === "ASK" || egress?.asks ? "user_rejected" : error);
const SIGNERS = { spliced: "origin", intercepted: "gate" };

test("they agree on requests and tunnels: the refusal, the action, the rule and who ends TLS", async () => {
  const { gate, enter } = await setUp();
  const outcomes = ["spliced", "intercepted", "plain", "user_rejected", "policy_denied", "bad_request"];
  const blocks = ["asked", "destination_blocked", "credential_error", "foreign_credential"];
  await holds(400, fc.tuple(budgeted, samples), [...outcomes, ...blocks], async ([world, sample]) => {
    const { apply, explain } = enter(world);
    apply();
    const explained = explain(sample);
    const before = gate.records().length;
    const { url, ...request } = realise(sample);
    const reply = await send(gate, url, request);
    expect(reply.error).toBe(errorFor(explained));
    // What explain says beyond a question about the host assumes a yes.
    if (explained.egress?.asks)
      return expect
        .poll(() => gate.records().length, { interval: 2 })
        .toBe(before + 1)
        .then(() => "asked");
    if (explained.connection) expect(reply.signer).toBe(SIGNERS[explained.connection]);
    await expect.poll(() => gate.records().length, { interval: 2 }).toBe(before + 1);
    const { detail, target, action, rule: decided } = gate.records().at(-1);
    const [first] = explained.actions;
    expect([target, action, decided]).toEqual([explained.target?.name, first?.id, first?.rule]);
    if (explained.error) expect(detail).toBe(explained.detail);
    return reply.error ?? explained.connection;
  });
});

test("they agree behind a parent proxy: the refusal, who ends TLS and the route", async () => {
  const { gate, enter } = await setUp(true);
  const requests = fc.record({ method: oneOf("GET"), url: urls });
  const outcomes = ["intercepted by name", "plain by address", "direct", "refused"];
  await holds(60, fc.tuple(worlds, requests), outcomes, async ([world, sample]) => {
    const { apply, explain } = enter(world);
    apply();
    const explained = explain(sample);
    const before = gate.records().length;
    const reply = await send(gate, sample.url);
    await expect.poll(() => gate.records().length, { interval: 2 }).toBe(before + 1);
    expect(reply.error).toBe(errorFor(explained));
    if (reply.error) return "refused";
    const { connection, parentProxy } = explained;
    expect([reply.signer, gate.records().at(-1).via]).toEqual([SIGNERS[connection], parentProxy && "parent"]);
    return parentProxy ? `${connection} by ${parentProxy.given}` : "direct";
  });
});

test("they agree on whether a WebSocket opens, and on whether it outlasts a change", async () => {
  const { gate, enter } = await setUp();
  const sockets = urls.filter((url) => !url.includes("tidegate.internal"));
  const outcomes = [
    "refused",
    ...["spliced", "intercepted", "plain"].flatMap((way) => [`${way} true`, `${way} false`]),
  ];
  await holds(200, fc.tuple(worlds, worlds, sockets), outcomes, async ([first, second, url]) => {
    const [before, after] = [enter(first), enter({ ...second, labels: first.labels, found: first.found })];
    const sample = { method: "GET", url: new URL(url).href, headers: [["Upgrade", "websocket"]] };
    before.apply();
    const opening = before.explain(sample);
    const { socket, error, signer, echoes } = await openWebSocket(gate, sample.url);
    try {
      expect(error).toBe(errorFor(opening));
      if (error) return "refused";
      expect(signer).toBe(SIGNERS[opening.connection]);
      after.apply();
      // A floor in Audit mode reads only new tunnels, so it ends no splice.
      const enforced = second.resources.filter(
        ({ kind, spec }) => kind !== "ClusterActionPolicy" || spec.mode !== "Audit",
      );
      const now = (opening.connection === "spliced" ? enter({ ...first, resources: enforced }) : after).explain(sample);
      const lasts = await echoes();
      // A splice cannot begin to be read. What the gate reads may outlast a tunnel that would no longer open.
      if (opening.connection === "spliced") expect(lasts).toBe(now.connection === "spliced" && !now.egress.asks);
      else if (now.connection !== "spliced" && now.detail !== "tunnel_not_allowed")
        expect(lasts).toBe(!now.error && !now.egress.asks);
      return `${opening.connection} ${lasts}`;
    } finally {
      socket.destroy();
    }
  });
});

test("they agree on a message: the refusal, the action and the rule", async () => {
  const { gate, enter } = await setUp();
  const places = mostly("chat", "Chat", "files/a").map((path) => `https://api.shop.test/v1/${path}`);
  const texts = oneOf(
    ...['{"amount":5}', '{"amount":50}', '{"amount":5,"amount":50}', "{}", "plain"],
    JSON.stringify({ amount: 5, note: "x".repeat(70_000) }),
  );
  const chatty = fc.tuple(budgeted, POLICIES).map(([world, verdict]) => {
    const limit = policy([{ action: "chat", policy: verdict, when: "body.amount > 20" }], {}, "amounts");
    return { ...world, resources: [...world.resources, limit] };
  });
  const outcomes = ["not opened", "unjudged", "sent", "user_rejected", "policy_denied"];
  await holds(200, fc.tuple(chatty, places, texts), outcomes, async ([world, url, message]) => {
    const { apply, explain } = enter(world);
    apply();
    const opening = explain({ method: "GET", url: url.replace("http", "ws") });
    const explained = explain({ method: "GET", url, message });
    const messages = () => gate.records().filter(({ websocket }) => websocket);
    const before = messages().length;
    const { socket, error, ask } = await openWebSocket(gate, url);
    try {
      expect(error).toBe(errorFor(opening));
      if (opening.error) expect(explained).toEqual(opening);
      if (error) return "not opened";
      const refused = errorFor(explained);
      expect(await ask(message)).toBe(refused ? JSON.stringify({ refused }) : message);
      const judged = !explained.why.endsWith("not judged.");
      await expect.poll(() => messages().length, { interval: 2 }).toBe(before + Number(judged));
      if (!judged) return "unjudged";
      const { action, rule: decided } = messages().at(-1);
      expect([action, decided]).toEqual([explained.actions[0]?.id, explained.actions[0]?.rule]);
      return refused ?? "sent";
    } finally {
      socket.destroy();
    }
  });
});

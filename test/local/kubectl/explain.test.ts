// `explain` against a running gate.
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { explainInWorker } from "../../../cli/explain/in-worker.ts";
import { explainLive } from "../../../cli/explain/live.ts";
import { compileManifests } from "../../../cli/manifests/compile.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { createParent, parseProxyUrl } from "../../../lib/destination/parent.ts";
import { historyIdOf } from "../../../lib/leases/histories.ts";
import { storedCounts } from "../../../lib/leases/stored-counts.ts";
import { tidegate } from "../../support/cli.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";

const backend = pgliteBackend();
const ORDER = "https://api.shop.test/v1/orders/1";
const JSON_TYPE = ["Content-Type", "application/json"];
const FREE = `
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata: {name: free, namespace: team-a}
spec:
  targetRef: {kind: ExternalApp, name: shop}
  podSelector: {matchLabels: {tier: free}}
  rules: [{action: orders.read, policy: DENY}]
`;

function compiled(more: string) {
  const text = readFileSync("examples/cluster/team-a.yaml", "utf8") + more;
  return compileManifests(parseManifests([{ name: "team-a.yaml", text }]));
}

const AGENT = { uid: "u-1", id: "agent", name: "agent-x7k", user: "ada", labels: { tier: "free" } };

async function start(options = {}, policies = FREE) {
  const { cluster, namespaces } = compiled(policies);
  expect(JSON.stringify(namespaces)).toContain("example-shop-token");
  const within = async () => [AGENT];
  return createWorld(backend(), {
    explain: explainLive,
    configOf: () => namespaces.find(({ name }) => name === "team-a"),
    sandboxes: { within, sendsFrom: () => false, cluster: () => cluster },
    ...options,
  });
}

test("it takes a sandbox's labels, and says nothing of files", async () => {
  const env = { TIDEGATE_API: (await start()).url, TIDEGATE_TOKEN: "ada" };
  const { stdout } = await tidegate(["explain", "GET", ORDER, "-n", "team-a", "--sandbox", "agent"], { env });
  expect(stdout).toMatch(/^DENY {2}Rule free#1 makes orders.read DENY/);
  expect(stdout).not.toMatch(/files|\.yaml/);
});

test("it reads the history of a sandbox, which it knows by its id or its pod's name", async () => {
  const w = await start({}, FREE.replace("orders.read", `orders.read, when: 'did("orders.refund")'`));
  const ask = async (sandbox?: string) =>
    (await w.api("POST", "explanations", { request: { method: "GET", url: ORDER }, sandbox, labels: AGENT.labels }))
      .body;
  expect((await ask("agent-x7k")).policy).toBe("ALWAYS");
  const count = {
    buckets: [],
    leases: {},
    marks: [{ name: "orders.refund", note: "refunded an order", at: Date.now() }],
  };
  await storedCounts(() => w.store).write([{ id: historyIdOf(w.tenants[0].uid, AGENT), count, expires: Date.now() }]);
  for (const name of ["agent", "agent-x7k"]) {
    const answer = await ask(name);
    expect([answer.policy, JSON.stringify(answer)]).toEqual(["DENY", expect.stringContaining("refunded an order at")]);
  }
  expect((await ask()).policy).toBe("ALWAYS");
});

test("it names the route through the parent of the gate that answers", async () => {
  const parent = createParent({ https: parseProxyUrl("http://egress:hidden@proxy.acme.test:3128") });
  const w = await start({ outbound: { parent } });
  const { body } = await w.api("POST", "explanations", { request: { method: "GET", url: ORDER } });
  expect(body.parentProxy).toEqual({ address: "proxy.acme.test:3128", given: "name" });
  expect(JSON.stringify(body)).not.toContain("hidden");
});

test("no answer holds the credential, or tells it from a guess, and a mistake is named", async () => {
  const w = await start();
  const ask = (request, more = {}) =>
    w.api("POST", "explanations", { request: { method: "GET", url: ORDER, ...request }, ...more });
  const plain = await ask({});
  expect(plain.body).toMatchObject({ policy: "ALWAYS", target: { name: "shop" }, actions: [{ id: "orders.read" }] });
  const withToken = (token) => ask({ headers: [["Authorization", `Bearer ${token}`]] });
  const right = await withToken("example-shop-token");
  expect(right).toEqual(await withToken("a-guess"));
  expect(JSON.stringify([plain, right])).not.toContain("example-shop-token");

  expect(await ask({ url: "ftp://x" })).toMatchObject({
    status: 400,
    body: { message: expect.stringContaining("must start with https") },
  });
  expect((await ask({ headers: [["alone"]] })).status).toBe(400);
  expect((await ask({}, { sandbox: "absent" })).status).toBe(404);
});

test("an operator explains in a process of its own, which it ends if a tenant's condition takes too long", async () => {
  const costly = "when: 'body.all(a, body.all(b, body.all(c, a == c)))'";
  const { cluster, namespaces } = compiled(FREE.replace("orders.read", `orders.refund, ${costly}`));
  const parent = createParent({ https: parseProxyUrl("proxy.test:3128") });
  const configs = { cluster, namespace: namespaces.find(({ name }) => name === "team-a"), parent };
  const [patient, hasty] = [explainInWorker(), explainInWorker(50)];
  for (const { close } of [patient, hasty]) onTestFinished(close);
  const refund = (count: number) => [
    configs,
    { method: "POST", url: `${ORDER}/refund`, headers: [JSON_TYPE], data: JSON.stringify(Array(count).fill(0)) },
    { labels: { tier: "free" } },
  ];
  for (const asked of [[configs, { method: "GET", url: ORDER }, {}], refund(1)])
    expect(await patient.explain(...asked)).toEqual(await explainLive(...asked));
  expect(await patient.explain(configs, { method: "GET", url: ORDER }, {})).toHaveProperty("parentProxy.address");
  expect(await hasty.explain(...refund(1000))).toContain("takes more than 0.05 s");
});

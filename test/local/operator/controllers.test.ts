import { EventEmitter, once } from "node:events";
import { afterAll, expect, test } from "vitest";
import { LABELS, PLURALS } from "../../../crds/names.ts";
import { WorkerFailed } from "../../../lib/async/worker-pool.ts";
import { localBus } from "../../../lib/bus/local-bus.ts";
import { TooLarge } from "../../../lib/kube/client.ts";
import { CLUSTER, configIn, configSecretName, digestOf } from "../../../lib/kube/config-secret.ts";
import { authorityIn, followSecret } from "../../../lib/kube/key-secrets.ts";
import { secretData } from "../../../lib/kube/objects.ts";
import { ROOTS_FILE, Roots } from "../../../lib/pki/roots.ts";
import { compileNamespace } from "../../../lib/policy/compile/namespace.ts";
import { matchEgress, selectEgress } from "../../../lib/policy/match/egress.ts";
import { generateKey, Keyring } from "../../../lib/store/keyring.ts";
import { openPglite } from "../../../lib/store/pglite.ts";
import { forgetReplicas, recordReplica } from "../../../lib/store/replicas.ts";
import { Compiler } from "../../../operator/compiler/compiler.ts";
import { startControllers } from "../../../operator/controllers/controllers.ts";
import { answer, startFakeApi } from "../kube/fake-api.ts";

const db = await openPglite();
const compiler = new Compiler();
afterAll(() => compiler.close());
afterAll(() => db.destroy());

const shop = {
  provider: "custom",
  enabled: true,
  urls: ["https://api.shop.test/*"],
  credentials: { secretRef: { name: "shop" } },
  auth: { headers: { Authorization: "Bearer {token}" } },
};

async function cluster() {
  const api = await startFakeApi();
  await forgetReplicas(db, -1000);
  const put = (kind, namespace, name, spec) => api.put(PLURALS[kind], { kind, metadata: { namespace, name }, spec });
  const secret = (namespace, token, labels = { [LABELS.credential]: "true" }) =>
    api.put("secrets", { metadata: { namespace, name: "shop", labels }, data: secretData({ token }) });
  const published = (scope) => api.get("secrets", configSecretName(scope), "gate");
  const replica = (name, status) => {
    const labels = { "app.kubernetes.io/name": "tidegate", "app.kubernetes.io/component": "dataplane" };
    const conditions = [{ type: "Ready", status }];
    api.put("pods", { metadata: { namespace: "gate", name, labels }, status: { conditions } });
  };
  async function setAuthority() {
    const { pem: certificate, text } = await Roots.create();
    const data = secretData({ [ROOTS_FILE]: text });
    api.put("secrets", { metadata: { namespace: "gate", name: "tidegate-ca" }, data });
    return certificate;
  }
  async function lead(signal?, more = {}) {
    const kube = api.kube(signal);
    const authority = await followSecret(kube, { namespace: "gate", name: "tidegate-ca" }, authorityIn);
    const store = { db, bus: localBus(), log: kube.log, keyring: new Keyring(generateKey()) };
    const settings = {
      namespace: "gate",
      namespaceSelector: "on=yes",
      podSelector: "box=yes",
      internalCidrs: [],
      upstreamCa: [],
    };
    startControllers(kube, {
      ...settings,
      compiler,
      ...more,
      store,
      authority,
      rootSource: () => ({}),
      housekeeping: { owners: async () => [] },
    });
  }

  await setAuthority();
  api.put("namespaces", { metadata: { name: "gate" } });
  put("EgressPolicy", undefined, "all", {
    priority: 0,
    allow: [{ host: "*", intercept: "Inject", tcp: false }],
    trustCA: true,
  });
  for (const name of ["a", "b"]) {
    api.put("namespaces", { metadata: { name, labels: { on: "yes" } } });
    secret(name, `token-of-${name}`);
    put("ExternalApp", name, "shop", shop);
  }
  return {
    ...{ api, put, secret, published, replica, setAuthority, lead },
    config: (scope) => published(scope) && configIn(published(scope)),
    text: (scope) => JSON.stringify(configIn(published(scope) ?? {})) ?? "",
    ready: (namespace) => api.get("externalapps", "shop", namespace).status?.conditions[0],
    serve: (name, scope) => recordReplica(db, name, { [scope]: digestOf(published(scope)) }),
    events: (namespace) => api.all("events").filter(({ metadata }) => metadata.namespace === namespace),
    writes: () => api.calls.filter(({ method }) => method !== "GET"),
  };
}

test("compiles nothing until every cache has synced", async () => {
  const { api, lead, writes, text } = await cluster();
  api.intercept = ({ plural }, response) => plural === "gatedactionpolicies" && answer(response, 503);
  await lead();
  await expect.poll(() => api.logged.length).toBeGreaterThan(3);
  expect(writes().filter(({ plural }) => !["configmaps", "networkpolicies"].includes(plural))).toEqual([]);

  api.intercept = () => false;
  await expect.poll(() => text("a")).toContain("token-of-a");
  expect(text("a")).not.toContain("token-of-b");
});

test("Ready waits for every ready replica, and then survives one that restarts", async () => {
  const { lead, replica, ready, serve, put, secret, text, events } = await cluster();
  await lead();
  await expect.poll(() => ready("a")).toMatchObject({ status: "False", message: "No data-plane replica is ready." });
  await serve("one", "a");
  replica("two", "True");
  replica("one", "True");
  replica("starting", "False");
  await expect.poll(() => ready("a").message).toContain("Not every ready");
  await serve("two", "a");
  await expect.poll(() => ready("a")).toMatchObject({ status: "True", reason: "Served", observedGeneration: 1 });

  replica("starting", "True");
  secret("a", "rotated");
  await expect.poll(() => text("a")).toContain("rotated");
  expect(ready("a").status).toBe("True");

  put("ExternalApp", "a", "shop", { ...shop, displayName: "Shop" });
  await expect.poll(() => ready("a")).toMatchObject({ status: "False", reason: "RollingOut", observedGeneration: 2 });
  expect(events("a").map(({ reason }) => reason)).toEqual(["Served"]);
});

test("a new leader that finds everything in order writes only what then changes", async () => {
  const { api, lead, ready, secret, text, writes } = await cluster();
  const first = new AbortController();
  await lead(first.signal);
  const settled = () => [ready("a"), ready("b"), api.get("egresspolicies", "all").status?.conditions[0]];
  await expect.poll(() => settled().map((condition) => condition?.reason)).toEqual(Array(3).fill("RollingOut"));
  await expect.poll(() => api.all("configmaps")).toHaveLength(3);
  await expect.poll(() => api.all("networkpolicies")).toHaveLength(2);
  first.abort();

  api.calls.length = 0;
  await lead();
  await expect.poll(() => api.calls.filter(({ query }) => query.watch).length).toBeGreaterThan(10);
  secret("b", "rotated");
  await expect.poll(() => text("b")).toContain("rotated");
  // Statuses that are still rolling out may be reworded.
  expect(writes().flatMap(({ name, status }) => (status ? [] : name))).toEqual(["tidegate-config.b"]);
});

test("tenants whose Secrets cannot be written are told, hold up nobody, and are retried", async () => {
  const { api, lead, ready, text, secret } = await cluster();
  for (let index = 0; index < 20; index++)
    api.put("namespaces", { metadata: { name: `a${index}`, labels: { on: "yes" } } });
  api.intercept = ({ body }, response) =>
    body?.metadata?.name?.startsWith("tidegate-config.a") && answer(response, 403, { message: "exceeded quota" });
  await lead();
  await expect
    .poll(() => ready("a"))
    .toMatchObject({ reason: "NotPublished", message: expect.stringMatching(/quota/) });
  secret("b", "rotated");
  await expect.poll(() => text("b")).toContain("rotated");

  api.intercept = () => false;
  await expect.poll(() => text("a")).toContain("token-of-a");
});

test("a Secret that loses its label is no longer used", async () => {
  const { lead, ready, text, secret } = await cluster();
  await lead();
  await expect.poll(() => text("a")).toContain("token-of-a");
  secret("a", "token-of-a", {});
  await expect.poll(() => ready("a")?.reason).toBe("SecretMissing");
  expect(ready("a").message).toContain(LABELS.credential);
  expect(text("a")).not.toContain("token-of-a");
});

test("withdraws what belonged to a namespace that went while nobody led, and repairs what is deleted", async () => {
  const { api, lead, published, ready } = await cluster();
  const first = new AbortController();
  await lead(first.signal);
  await expect.poll(() => published("a") && published("b") && api.all("configmaps").length).toBe(3);
  first.abort();
  api.put("namespaces", { metadata: { name: "a" } });

  await lead();
  await expect.poll(() => [published("a"), api.get("configmaps", "tidegate-ca", "a")]).toEqual([undefined, undefined]);
  await expect.poll(() => ready("a")?.message).toContain("kubectl label namespace a on=yes");
  api.remove("secrets", "tidegate-config.b", "gate");
  api.remove("configmaps", "tidegate-ca", "b");
  await expect.poll(() => published("b") && api.get("configmaps", "tidegate-ca", "b")).toBeDefined();
});

test("the bundle follows the CA, and a broken CA leaves it as it was", async () => {
  const { api, lead, setAuthority } = await cluster();
  const bundle = () => api.get("configmaps", "tidegate-ca", "a")?.data;
  await lead();
  const certificate = await setAuthority();
  await expect.poll(() => bundle()?.["ca.crt"]).toBe(certificate);
  expect(bundle()["bundle.crt"].split("BEGIN CERTIFICATE").length).toBeGreaterThan(50);
  expect(JSON.stringify(bundle())).not.toContain("PRIVATE KEY");

  api.put("secrets", { metadata: { namespace: "gate", name: "tidegate-ca" }, data: {} });
  await expect.poll(() => api.logged.find(({ event }) => event === "secret_ignored")?.reason).toContain("tidegate-ca");
  expect(bundle()["ca.crt"]).toBe(certificate);
});

test("the cluster's own ranges follow its Nodes and ServiceCIDRs", async () => {
  const { api, lead, config } = await cluster();
  const addresses = [
    { type: "ExternalIP", address: "203.0.113.7" },
    { type: "Hostname", address: "node" },
  ];
  api.put("servicecidrs", { metadata: { name: "all" }, spec: { cidrs: ["10.96.0.0/16"] } });
  api.put("nodes", { metadata: { name: "node" }, spec: { podCIDRs: ["10.244.0.0/24"] }, status: { addresses } });
  await lead();
  await expect.poll(() => config(CLUSTER)?.clusterCidrs).toEqual(["10.244.0.0/24", "10.96.0.0/16", "203.0.113.7"]);
  api.remove("nodes", "node");
  await expect.poll(() => config(CLUSTER).clusterCidrs).toEqual(["10.96.0.0/16"]);
});

test.each([
  ["has no selector", "a", { clusterIPs: ["10.96.0.9"] }],
  ["is headless", "a", { clusterIPs: ["None"], selector: { app: "crm" } }],
  ["is Tidegate's", "gate", { clusterIPs: ["10.96.0.9"], selector: { app: "crm" } }],
])("an MCP server gets its Service's addresses, but none if that %s", async (_, namespace, spec) => {
  const { api, lead, config, put } = await cluster();
  const addresses = () => config("a")?.targets.find(({ name }) => name === "crm")?.serviceAddresses;
  put("MCPServer", "a", "crm", { enabled: true, url: "http://crm.a.svc/mcp" });
  await lead();
  await expect.poll(addresses).toEqual([]);
  const usable = { clusterIPs: ["10.96.0.8"], selector: { app: "crm" } };
  api.put("services", { metadata: { namespace: "a", name: "crm" }, spec: usable });
  await expect.poll(addresses).toEqual(["10.96.0.8"]);

  api.put("services", { metadata: { namespace, name: "crm" }, spec });
  put("MCPServer", "a", "crm", { enabled: true, url: `http://crm.${namespace}.svc/mcp` });
  await expect.poll(addresses).toEqual([]);
});

test("each tenant is seeded once with disabled managed apps, and keeps what is its own", async () => {
  const { api, lead, put } = await cluster();
  const specOf = (name, namespace) => api.get("externalapps", name, namespace)?.spec;
  const seeded = () => db.selectFrom("seeded_apps").selectAll().execute();
  put("ExternalApp", "b", "github", shop);
  const term = new AbortController();
  await lead(term.signal, { seedApps: ["github"] });
  await expect.poll(seeded).toHaveLength(2);
  expect(specOf("github", "a")).toMatchObject({ provider: "github", enabled: false, oauth: { managed: true } });
  expect(specOf("github", "b")).toEqual(shop);

  term.abort();
  api.remove("externalapps", "github", "a");
  await lead(undefined, { seedApps: ["github", "slack"] });
  api.put("namespaces", { metadata: { name: "c", labels: { on: "yes" } } });
  await expect.poll(seeded).toHaveLength(6);
  expect([specOf("github", "a"), specOf("slack", "a").enabled, specOf("github", "c").enabled]).toEqual([
    undefined,
    false,
    false,
  ]);
});

test("among 200 namespaces, a change reads, compiles and writes only its own, and a new Node none", async () => {
  const { api, lead, put, text, published, config } = await cluster();
  const names = Array.from({ length: 198 }, (_, index) => `n${index}`);
  for (const name of names) api.put("namespaces", { metadata: { name, labels: { on: "yes" } } });
  // The trust bundles would be 80 MB.
  api.intercept = ({ plural, method }, response) =>
    plural === "configmaps" && method !== "GET" && answer(response, 200);
  const compiled = [];
  const compile = (input) => compiled.push(input.tenant.name) && compileNamespace(input);
  await lead(undefined, { compiler: { compile } });
  await expect.poll(() => [...names, "a", "b"].every(published), { timeout: 100_000 }).toBe(true);
  async function change(action) {
    const rules = [{ action, policy: "DENY" }];
    put("GatedActionPolicy", "a", "shop", { targetRef: { kind: "ExternalApp", name: "shop" }, rules });
    await expect.poll(() => text("a")).toContain(`"action":"${action}"`);
  }
  // The queue is in order, so whatever the start has left in it is done after these.
  for (const action of ["*", "unspecified"]) await change(action);
  await expect.poll(() => api.all("networkpolicies")).toHaveLength(200);
  await expect.poll(() => api.calls.filter(({ name }) => name === "tidegate-ca")).toHaveLength(201);
  await expect.poll(() => api.get("externalapps", "shop", "b").status).toBeDefined();

  compiled.length = api.calls.length = 0;
  api.put("nodes", { metadata: { name: "node" }, spec: { podCIDRs: ["10.244.0.0/24"] } });
  await expect.poll(() => config(CLUSTER).clusterCidrs).toHaveLength(1);
  await change("*");
  expect(new Set(compiled)).toEqual(new Set(["a"]));
  expect(api.calls.filter(({ namespace }) => names.includes(namespace))).toEqual([]);
  const written = api.calls.filter(({ plural, method }) => plural === "secrets" && method !== "GET");
  expect(new Set(written.map(({ name }) => name))).toEqual(new Set(["tidegate-config", "tidegate-config.a"]));
});

test("a namespace with too many Secrets is closed until it has fewer, and one not enabled has none read", async () => {
  const { api, lead, config, ready, text, secret } = await cluster();
  const labels = { [LABELS.credential]: "true" };
  for (let index = 0; index < 2000; index++)
    for (const namespace of ["a", "stranger"])
      api.put("secrets", { metadata: { namespace, name: `s${index}`, labels } });
  await lead();
  await expect.poll(() => ready("a")?.message).toContain("more than 2000 objects");
  expect(config("a")).toMatchObject({ closed: "its configuration is too large", targets: [] });
  secret("b", "rotated");
  await expect.poll(() => text("b")).toContain("rotated");
  const reads = api.calls.filter(({ plural, namespace }) => plural === "secrets" && namespace !== "gate");
  const whole = reads.filter(({ accept }) => !accept.includes("PartialObjectMetadata"));
  expect(new Set(whole.map(({ namespace }) => namespace))).toEqual(new Set(["a", "b"]));

  api.remove("secrets", "s0", "a");
  await expect.poll(() => text("a")).toContain("token-of-a");
});

test("a leader that wakes from a pause cannot put an old configuration over its successor's", async () => {
  const { api, lead, text, secret, published } = await cluster();
  const [first, paused] = [new AbortController(), new EventEmitter()];
  async function compile(input) {
    if (input.secrets.get("shop").data.token === "old") await once(paused, "wake", void paused.emit("asleep"));
    return compiler.compile(input);
  }
  await lead(first.signal, { compiler: { compile } });
  await expect.poll(() => text("a")).toContain("token-of-a");
  secret("a", "old");
  await once(paused, "asleep");
  secret("a", "new");
  await lead();
  await expect.poll(() => text("a")).toContain('"new"');

  const { resourceVersion } = published("a").metadata;
  paused.emit("wake");
  await expect.poll(() => api.logged.find(({ event }) => event === "reconcile_failed")?.reason).toContain("409");
  expect(published("a").metadata.resourceVersion).toBe(resourceVersion);
});

test("a configuration Secret that is edited, or loses its label, is put right", async () => {
  const { api, lead, text, published } = await cluster();
  await lead();
  for (const metadata of [{}, { labels: {} }]) {
    await expect.poll(() => text("a")).toContain("token-of-a");
    api.put("secrets", { metadata: { ...published("a").metadata, ...metadata }, data: {} });
  }
  await expect.poll(() => text("a")).toContain("token-of-a");
  expect(published("a").metadata.labels).toHaveProperty(["tidegate.dev/config"]);
});

test("an app that is deleted just before its policy is never served without it", async () => {
  const { api, lead, put, config, secret, text } = await cluster();
  const rules = [{ action: "*", policy: "DENY" }];
  put("GatedActionPolicy", "a", "shop", { targetRef: { kind: "ExternalApp", name: "shop" }, rules });
  await lead();
  await expect.poll(() => text("a")).toContain("DENY");
  let hasReadApps = false;
  api.intercept = ({ plural, namespace, method }) => {
    if (namespace !== "a" || method !== "GET") return;
    hasReadApps ||= plural === "externalapps";
    if (hasReadApps && plural === "gatedactionpolicies" && api.get(plural, "shop", "a"))
      for (const kind of ["externalapps", plural]) api.remove(kind, "shop", "a");
  };
  secret("a", "rotated");
  await expect.poll(() => config("a").targets).toEqual([]);
  const written = api.calls.filter(({ body }) => body?.metadata?.name === configSecretName("a"));
  const targets = written.flatMap(({ body }) => configIn(body).targets);
  expect(targets.filter(({ policies }) => policies.length === 0)).toEqual([]);
});

test("however many namespaces are slow to compile, the others' changes go on", async () => {
  const { api, lead, secret, text, published } = await cluster();
  const names = Array.from({ length: 9 }, (_, index) => `slow${index}`);
  for (const name of names) api.put("namespaces", { metadata: { name, labels: { on: "yes" } } });
  const lane = new EventEmitter();
  const free = once(lane, "free");
  const met = new Set();
  async function compile(input, onSlow) {
    if (names.includes(input.tenant.name)) {
      met.add(input.tenant.name);
      onSlow?.();
      await free;
    }
    return compileNamespace(input);
  }
  await lead(undefined, { compiler: { compile } });
  await expect.poll(() => met.size).toBeGreaterThan(7);
  secret("b", "rotated");
  await expect.poll(() => text("b"), { timeout: 15_000 }).toContain("rotated");
  lane.emit("free");
  await expect.poll(() => names.every(published)).toBe(true);
});

const denyAll = { targetRef: { kind: "ExternalApp", name: "shop" }, rules: [{ action: "*", policy: "DENY" }] };

test("a namespace that makes the compiler throw is closed, and no other, until it is mended", async () => {
  const { api, lead, put, config, ready, text } = await cluster();
  await lead();
  await expect.poll(() => text("a")).toContain("token-of-a");
  // As under a CRD of another release.
  put("GatedActionPolicy", "a", "shop", { ...denyAll, rules: null });
  await expect
    .poll(() => config("a"))
    .toMatchObject({ closed: "its configuration could not be compiled", targets: [] });
  await expect.poll(() => ready("a")).toMatchObject({ status: "False", reason: "CompileFailed" });
  expect(api.logged).toContainEqual(
    expect.objectContaining({ event: "compile_failed", scope: "a", reason: expect.stringContaining("TypeError") }),
  );
  await expect.poll(() => text("b")).toContain("token-of-b");

  put("GatedActionPolicy", "a", "shop", denyAll);
  await expect.poll(() => text("a")).toContain("DENY");
  expect(config("a").closed).toBeUndefined();
});

test.each([
  ["dies", new WorkerFailed("killed", "token-of-a"), "CompileFailed"],
  ["runs out of time", new TooLarge("it takes too long"), "ConfigurationTooLarge"],
])(
  "when the compiler's worker %s, a new DENY closes the namespace, and a retry serves it",
  async (_, error, reason) => {
    const { lead, put, config, ready, text } = await cluster();
    let failing = false;
    await lead(undefined, {
      compiler: { compile: (input) => (failing ? Promise.reject(error) : compiler.compile(input)) },
    });
    await expect.poll(() => text("a")).toContain("token-of-a");
    failing = true;
    put("GatedActionPolicy", "a", "shop", denyAll);
    await expect.poll(() => config("a")).toMatchObject({ closed: expect.any(String), targets: [] });
    await expect.poll(() => ready("a")).toMatchObject({ reason, message: expect.not.stringContaining("token-of-a") });

    failing = false;
    await expect.poll(() => text("a")).toContain("DENY");
    await expect.poll(() => ready("a").reason).toBe("RollingOut");
  },
);

test("EgressPolicies that make the compiler throw, or are too many to read, refuse every sandbox", async () => {
  const { api, lead, put, config } = await cluster();
  const outcome = () => {
    const egress = config(CLUSTER) && selectEgress(config(CLUSTER), {}, {});
    const match = egress && matchEgress(egress, { host: "api.shop.test", port: 443 });
    return [match?.reason ?? match?.kind, api.get("egresspolicies", "all").status?.conditions[0].reason];
  };
  await lead();
  await expect.poll(outcome).toEqual(["admitted", "RollingOut"]);
  put("EgressPolicy", undefined, "odd", { priority: 1, deny: [null] });
  await expect.poll(outcome).toEqual(["egress_policy_invalid", "CompileFailed"]);
  api.remove("egresspolicies", "odd");
  await expect.poll(outcome).toEqual(["admitted", "RollingOut"]);

  const labels = { [LABELS.credential]: "true" };
  for (let index = 0; index <= 2000; index++)
    api.put("secrets", { metadata: { namespace: "gate", name: `s${index}`, labels } });
  await expect.poll(outcome).toEqual(["egress_policy_invalid", "ConfigurationTooLarge"]);
});

test("a failure to read from the API server closes nothing", async () => {
  const { api, lead, put, text } = await cluster();
  await lead();
  await expect.poll(() => text("a")).toContain("token-of-a");
  const served = [text("a"), text(CLUSTER)];
  api.intercept = ({ plural, method, query }, response) =>
    ["gatedactionpolicies", "egresspolicies"].includes(plural) &&
    method === "GET" &&
    !query.watch &&
    answer(response, 503);
  put("GatedActionPolicy", "a", "shop", denyAll);
  put("EgressPolicy", undefined, "more", { priority: 1, deny: ["evil.test"] });
  const failures = (scope) =>
    api.logged.filter(({ event, key }) => event === "reconcile_failed" && key === scope).length;
  await expect.poll(() => Math.min(failures("a"), failures(CLUSTER))).toBeGreaterThan(1);
  expect([text("a"), text(CLUSTER)]).toEqual(served);

  api.intercept = () => false;
  await expect.poll(() => text("a")).toContain("DENY");
  await expect.poll(() => text(CLUSTER)).toContain("evil.test");
});

test("a floor and a shared app follow their resources, the Secret and a namespace's labels, and tell no tenant of the Secret", async () => {
  const { api, lead, put, secret, config, text, events } = await cluster();
  const status = (plural) => api.get(plural, "all").status?.conditions[0];
  put("ClusterExternalApp", undefined, "all", {
    ...shop,
    urls: ["https://a.test/*"],
    namespaceSelector: { matchLabels: { paid: "yes" } },
  });
  put("ClusterActionPolicy", undefined, "all", {
    sharedApp: "all",
    mode: "Enforce",
    rules: [{ action: "none", policy: "DENY" }],
  });
  await lead();
  await expect.poll(() => status("clusterexternalapps")?.message).toContain('no Secret "shop" in Tidegate');
  await expect.poll(() => status("clusteractionpolicies")?.reason).toBe("UnknownAction");
  const told = () => events("default").filter(({ involvedObject }) => involvedObject.kind === "ClusterExternalApp");
  await expect.poll(told).toMatchObject([{ reason: "SecretMissing", message: "Its status says more." }]);
  expect(config(CLUSTER)).toMatchObject({ needsVersion: 2, floors: [{ closed: "its resource is invalid" }] });

  secret("gate", "token-of-the-platform");
  api.put("namespaces", { metadata: { name: "a", labels: { on: "yes", paid: "yes" } } });
  await expect.poll(() => text("a")).toContain("token-of-the-platform");
  expect(text("b")).not.toContain("token-of-the-platform");
  api.remove("clusterexternalapps", "all");
  await expect.poll(() => [text(CLUSTER), text("a")].join()).not.toContain("token-of-the-platform");
  await expect.poll(() => status("clusteractionpolicies").reason).toBe("TargetMissing");
});

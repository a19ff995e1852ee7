import { expect, test } from "vitest";
import { ANNOTATIONS } from "../../../crds/names.ts";
import { ConfigurationSource } from "../../../dataplane/cluster/configuration-source.ts";
import { watchSandboxes } from "../../../dataplane/cluster/sandbox-source.ts";
import { Configuration } from "../../../dataplane/configuration.ts";
import { CLUSTER, configSecret, digestOf } from "../../../lib/kube/config-secret.ts";
import { Tenants } from "../../../lib/kube/tenants.ts";
import { compileCluster } from "../../../lib/policy/compile/cluster.ts";
import { CONFIG_VERSION } from "../../../lib/policy/model/config.ts";
import { SandboxIndex } from "../../../lib/sandbox/sandbox-index.ts";
import { startFakeApi } from "./fake-api.ts";

const enabled = (name, more = {}) => ({ metadata: { name, labels: { on: "yes" }, ...more } });
const clusterConfig = compileCluster({ policies: [], secrets: new Map(), internalCidrs: [] }).config;

async function startSource() {
  const api = await startFakeApi();
  const { uid } = api.put("namespaces", enabled("a")).metadata;
  const config = { version: CONFIG_VERSION, name: "a", uid, labels: {}, targets: [] };
  const publish = (scope, content) => digestOf(api.put("secrets", configSecret("gate", scope, content)));
  const digests = { [CLUSTER]: publish(CLUSTER, clusterConfig), a: publish("a", config) };
  const kube = api.kube();
  const configuration = new Configuration();
  const source = new ConfigurationSource(kube, "gate", new Tenants(kube, "on=yes"), configuration);
  return { api, config, publish, digests, configuration, source };
}

test.each([
  ["is disabled", (api) => api.put("namespaces", enabled("a", { labels: {} }))],
  ["is being deleted", (api) => api.put("namespaces", enabled("a", { deletionTimestamp: "2026-01-01T00:00:00Z" }))],
  ["loses its Secret", (api) => api.remove("secrets", "tidegate-config.a", "gate")],
])("a namespace is served until it %s", async (_, change) => {
  const { api, source, digests, configuration } = await startSource();
  await source.synced;
  expect([source.serving(), configuration.namespaces()]).toEqual([digests, ["a"]]);
  change(api);
  await expect.poll(() => configuration.namespaces()).toEqual([]);
  expect(Object.keys(source.serving())).toEqual([CLUSTER]);
});

test("a namespace that takes over a name does not get its predecessor's configuration", async () => {
  const { api, source, config, publish, configuration } = await startSource();
  await source.synced;
  api.remove("namespaces", "a");
  const { uid } = api.put("namespaces", enabled("a")).metadata;
  publish("b", { ...config, name: "b", uid: api.put("namespaces", enabled("b")).metadata.uid });
  await expect.poll(() => configuration.namespaces()).toEqual(["b"]);

  publish("a", { ...config, uid });
  await expect.poll(() => configuration.namespaces().sort()).toEqual(["a", "b"]);
});

test.each([-1, 1])("configuration whose version differs by %i is served", async (step) => {
  const { source, config, publish } = await startSource();
  const digest = publish("a", { ...config, version: CONFIG_VERSION + step, addedLater: true });
  await expect.poll(() => source.serving().a).toBe(digest);
});

const UNREADABLE = [
  ["is two versions ahead", { version: CONFIG_VERSION + 2 }],
  ["needs the next version", { version: CONFIG_VERSION + 1, needsVersion: CONFIG_VERSION + 1 }],
  ["has no version", { version: undefined }],
  ["is damaged", { targets: 7 }],
];

test.each(UNREADABLE)("a namespace whose configuration %s is closed, and keeps no replica unready", async (_, odd) => {
  const { api, source, config, publish, configuration } = await startSource();
  await source.synced;
  publish("a", { ...config, ...odd });
  await expect.poll(() => configuration.policySet("a").config.closed).toMatch("cannot read");
  expect(Object.keys(source.serving())).toEqual([CLUSTER]);

  const [kube, fresh] = [api.kube(), new Configuration()];
  await new ConfigurationSource(kube, "gate", new Tenants(kube, "on=yes"), fresh).synced;
  expect(fresh.policySet("a").config.closed).toMatch("cannot read");
  publish("a", config);
  await expect.poll(() => [fresh, configuration].map((one) => one.policySet("a").config)).toEqual([config, config]);
});

test("while the cluster's configuration cannot be read, no EgressPolicy applies and no new replica is ready", async () => {
  const { api, source, publish, configuration } = await startSource();
  publish(CLUSTER, { ...clusterConfig, egressPolicies: [{ name: "open" }] });
  await expect.poll(() => configuration.cluster?.egressPolicies).toHaveLength(1);
  publish(CLUSTER, { version: CONFIG_VERSION + 2 });
  await expect.poll(() => configuration.cluster.egressPolicies).toEqual([]);
  expect(source.serving()[CLUSTER]).toBeUndefined();

  const kube = api.kube();
  const fresh = new ConfigurationSource(kube, "gate", new Tenants(kube, "on=yes"), new Configuration());
  await expect.poll(() => fresh.serving().a).toBeDefined();
  expect(await Promise.race([fresh.synced, "unsynced"])).toBe("unsynced");
  publish(CLUSTER, clusterConfig);
  await fresh.synced;
});

async function startSandboxes() {
  const api = await startFakeApi();
  api.put("namespaces", enabled("a"));
  const kube = api.kube();
  const sandboxes = new SandboxIndex();
  watchSandboxes(kube, { podSelector: "box=1", keys: ANNOTATIONS, tenants: new Tenants(kube, "on=yes"), sandboxes });
  const labels = { box: "1", "tidegate.dev/mode": "firewall" };
  const put = (name, metadata = {}, { spec, ...rest } = {}) =>
    api.put("pods", {
      metadata: { namespace: "a", name, labels, ...metadata },
      spec: { initContainers: [{ name: "tidegate-init" }], ...spec },
      ...rest,
    });
  const known = () => sandboxes.all().map(({ id, user }) => `${id}${user ? `:${user}` : ""}`);
  return { api, put, known };
}

test("only running, labelled and admitted pods of enabled namespaces are sandboxes", async () => {
  const { api, put, known } = await startSandboxes();
  put("unlabelled", { labels: {} });
  put("never-mutated", { labels: { box: "1" } });
  put("mode-set-by-hand", {}, { spec: { initContainers: [{ name: "clone" }] } });
  put("elsewhere", { namespace: "b" });
  put("host", {}, { spec: { hostNetwork: true } });
  put("done", {}, { status: { phase: "Succeeded" } });
  put("box");
  await expect.poll(known).toEqual(["box"]);

  api.put("namespaces", enabled("b"));
  api.put("namespaces", enabled("a", { labels: {} }));
  await expect.poll(known).toEqual(["elsewhere"]);
  api.remove("pods", "elsewhere", "b");
  await expect.poll(known).toEqual([]);
});

test.each([["bo"], [undefined]])("a pod whose user is changed to %s is nobody until that is undone", async (other) => {
  const { api, put, known } = await startSandboxes();
  const claim = (user) => put("warm", { annotations: { [ANNOTATIONS.user]: user } });
  put("warm");
  await expect.poll(known).toEqual(["warm"]);
  claim("ada");
  await expect.poll(known).toEqual(["warm:ada"]);

  claim(other);
  await expect.poll(known).toEqual([]);
  expect(api.logged[0]).toMatchObject({ event: "identity_changed", pod: "warm", annotation: ANNOTATIONS.user });
  claim("ada");
  await expect.poll(known).toEqual(["warm:ada"]);
});

test("a namespace that is costly to open and changes in a loop gets its last change, and any closure at once", async () => {
  const { source, config, publish, configuration } = await startSource();
  await source.synced;
  const opened = [];
  configuration.on("change", () => {
    const { closed, labels } = configuration.policySet("a").config;
    opened.push(closed ?? labels.round);
    // This stands for thousands of conditions.
    for (const before = process.cpuUsage(); opened.length === 1 && process.cpuUsage(before).user < 50_000; );
  });
  const change = (round) => publish("a", { ...config, labels: { round } });
  change("first");
  await expect.poll(() => opened).toEqual(["first"]);
  for (const round of "abcdefgh") change(round);
  publish("a", { ...config, closed: "closed" });
  const digest = change("last");
  await expect.poll(() => source.serving().a).toBe(digest);
  expect(opened.slice(-2)).toEqual(["closed", "last"]);
  expect(opened.length).toBeLessThan(11);
});

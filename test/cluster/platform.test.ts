// What a platform team's cluster brings: namespaces that are not enabled, LimitRanges, GitOps and the clouds' habits.
import { X509Certificate } from "node:crypto";
import { KubeConfig } from "@kubernetes/client-node";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { KubeClient } from "../../lib/kube/client.ts";
import { secretValues } from "../../lib/kube/objects.ts";
import { isMarked, markUnknown } from "../../lib/kube/operator-down.ts";
import { apply, dryRun, get, helm, kubectl, logOf, replicas, run, waitReady } from "./support/kubectl.ts";
import { podOf, SANDBOX } from "./support/sandbox.ts";

const ENABLED = { "tidegate.dev/enabled": "true" };

async function namespaceOf(name: string, labels = {}, ...objects: object[]) {
  await apply(
    { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: name, name: "box" } },
    ...objects,
  );
  onTestFinished(() => kubectl(`delete namespace ${name} --wait=false`));
  return (container = {}, spec = {}, metadata = {}) =>
    podOf({ namespace: name, name: "box", labels: SANDBOX, ...metadata }, container, {
      serviceAccountName: "box",
      schedulerName: "none",
      ...spec,
    });
}

test("a labelled pod is refused where no namespace label would confine it, and one that exists gets an Event", async () => {
  const box = await namespaceOf("plain");
  await expect(apply(box())).rejects.toThrow("would run unconfined; label the namespace tidegate.dev/enabled=true");
  await apply(box({}, {}, { labels: {} }));
  await expect(kubectl("-n plain label pod box tidegate.dev/sandbox=true")).rejects.toThrow("cannot be given");

  // As before Tidegate was installed.
  const binding = "validatingadmissionpolicybinding tidegate-sandbox-namespace-0";
  const act = (action) =>
    kubectl(`patch ${binding} --field-manager=helm --type=merge -p {"spec":{"validationActions":["${action}"]}}`);
  await act("Audit");
  await expect
    .poll(() => apply(box({}, {}, { name: "early" })))
    .toContain("created")
    .finally(() => act("Deny"));
  await expect.poll(() => kubectl("-n plain events --for pod/early")).toMatch(/Warning +NotASandbox .*unconfined/);
});

describe("the added containers", () => {
  const fixed = { limits: { cpu: "1", memory: "1Gi" } };
  const small = { requests: { cpu: "100m", memory: "200Mi" }, limits: { cpu: "200m", memory: "200Mi" } };

  test("leave a Guaranteed pod Guaranteed, and fit into a pod's own budget", async () => {
    const box = await namespaceOf("sized", ENABLED);
    await expect.poll(() => dryRun(box())).toMatchObject({ status: { qosClass: "Burstable" } });
    const pods = await Promise.all([
      dryRun(box({ resources: fixed })),
      dryRun(box({ resources: fixed }, { resources: fixed })),
      dryRun(box({ resources: small }, { resources: small })),
    ]);
    expect(pods.map(({ status }) => status.qosClass)).toEqual(["Guaranteed", "Guaranteed", "Burstable"]);
    expect(pods[2].spec.resources).toEqual(small);
  });

  test.for([
    ["floor", { min: { cpu: "100m", memory: "200Mi" } }],
    ["ceiling", { max: { cpu: "200m", memory: "100Mi" } }],
    ["ratio", { default: { cpu: "2", memory: "1Gi" }, maxLimitRequestRatio: { cpu: "2", memory: "1.5" } }],
  ])("meet a LimitRange with a $0", async ([name, range]) => {
    const spec = { limits: [{ type: "Container", ...range }] };
    const metadata = { namespace: name, name };
    const box = await namespaceOf(name, ENABLED, { apiVersion: "v1", kind: "LimitRange", metadata, spec });
    const defaults = async () => (await dryRun(box({}, {}, { labels: {} }))).spec.containers[0].resources;
    await expect.poll(defaults).toHaveProperty("requests");
    const resources = await defaults();
    for (const pod of await Promise.all([dryRun(box()), dryRun(box({}, { resources }))]))
      expect(pod.spec.initContainers).toHaveLength(2);
  });
});

test("under Amazon's network plugin, a restricted sandbox needs an owner", async () => {
  const box = await namespaceOf("eks", { ...ENABLED, "tidegate.dev/mode": "restricted" });
  await expect.poll(() => dryRun(box())).toHaveProperty("spec.initContainers");
  const name = "policyendpoints.networking.k8s.aws";
  const version = { name: "v1alpha1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } };
  const names = { plural: "policyendpoints", kind: "PolicyEndpoint" };
  const spec = { group: "networking.k8s.aws", scope: "Namespaced", names, versions: [version] };
  await apply({ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: { name }, spec });
  onTestFinished(() => kubectl(`delete crd ${name}`));
  await expect.poll(() => dryRun(box()).catch(String)).toContain("without an owner");
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: "job", uid: "1" }];
  expect((await dryRun(box({}, {}, { ownerReferences }))).spec.initContainers).toHaveLength(1);
});

/** The lists that Kubernetes merges by a key, so that what the server adds to an entry is no difference. */
const MERGED = /^(webhooks|(initC|c)ontainers|env|ports|volumes|volumeMounts|volumeClaimTemplates)$/;
const ATOMIC = /^(matchConstraints|matchResources)$/;

function expectInSync(live, wanted, path: string[]) {
  const key = path.at(-1);
  const whole = Array.isArray(wanted) ? !MERGED.test(key) : ATOMIC.test(key) || typeof wanted !== "object";
  if (whole) expect.soft(live, path.join(".")).toEqual(wanted);
  else for (const [name, value] of Object.entries(wanted)) expectInSync(live?.[name], value, [...path, name]);
}

test("the cluster holds what the chart renders, with no default that GitOps would take for drift", async () => {
  const manifest = await helm("get manifest tidegate -n tidegate");
  const { items } = JSON.parse(await run("kubectl", ["get", "-f", "-", "-o", "json"], manifest));
  const rendered = parseAllDocuments(manifest).flatMap((document) => document.toJS() ?? []);
  expect(items).toHaveLength(rendered.length);
  for (const [index, wanted] of rendered.entries())
    expectInSync(items[index], wanted, [`${wanted.kind}/${wanted.metadata.name}`]);
  const webhooks = items.filter(({ kind }) => kind.endsWith("WebhookConfiguration"));
  expect(webhooks.map(({ metadata }) => metadata.annotations["admissions.enforcer/disabled"])).toEqual([
    "true",
    "true",
  ]);
});

test("both roles speak TLS to the bundled servers, whose certificates can sign nothing", async () => {
  const query = "select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid) where client_addr is not null";
  const psql = "-n tidegate exec tidegate-postgres-0 -- psql -At tidegate -c";
  expect(await kubectl(psql, query)).toBe("t\n");
  const [{ status }] = (await get("-n tidegate pods -l app.kubernetes.io/component=nats")).items;
  expect(await (await fetch(`http://${status.podIP}:8222/varz`)).json()).toMatchObject({ tls_required: true });
  for (const { name } of [...(await replicas("operator")), ...(await replicas("dataplane"))])
    await expect.poll(() => logOf(name)).toContainEqual(expect.objectContaining({ event: "bus_connected" }));
  const files = secretValues(await get("-n tidegate secret tidegate-servers"));
  expect(["postgres", "nats"].map((name) => new X509Certificate(files[`${name}.crt`]).ca)).toEqual([false, false]);
});

test("the data plane may say that the operator is down, and an operator that leads takes that back", async () => {
  const config = new KubeConfig();
  config.loadFromDefault();
  const token = (await kubectl("-n tidegate create token tidegate-dataplane")).trim();
  config.loadFromClusterAndUser(config.getCurrentCluster(), { name: "dataplane", token });
  const client = new KubeClient(() => config);
  await client.call({ path: "/apis/coordination.k8s.io/v1/namespaces/tidegate/leases/tidegate-operator" });
  const shop = () => get("-n team-a externalapp shop --show-managed-fields");
  const before = await shop();
  await markUnknown(client, async () => true);
  await waitReady("-n team-a externalapp/shop gatedactionpolicy/shop egresspolicy/tidegate-default");
  const { metadata } = await shop();
  expect(metadata.resourceVersion).not.toBe(before.metadata.resourceVersion);
  expect(isMarked({ metadata })).toBe(false);
});

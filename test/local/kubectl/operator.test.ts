// The operator's side: the APIService, callers whom the API server names, and Events.

import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { API_SERVICE } from "../../../lib/kube/api-service.ts";
import { watchRolePods } from "../../../lib/kube/replica-pods.ts";
import { Tenants } from "../../../lib/kube/tenants.ts";
import { vouched } from "../../../operator/api/vouched.ts";
import { startPodEvents } from "../../../operator/controllers/pod-events.ts";
import { startWaitingEvents } from "../../../operator/controllers/waiting-events.ts";
import { keepApiService } from "../../../operator/webhook/api-service.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { action, createWorld } from "../approvals/suite/world.ts";
import { startFakeApi } from "../kube/fake-api.ts";

const backend = pgliteBackend();

test("the APIService exists only while an operator is ready, and belongs to the chart's role", async () => {
  const api = await startFakeApi();
  const owner = api.put("clusterroles", { metadata: { name: "tidegate-api-service" } });
  const labels = { "app.kubernetes.io/name": "tidegate", "app.kubernetes.io/component": "operator" };
  const operator = (status: string, deletionTimestamp?: string) =>
    api.put("pods", {
      metadata: { namespace: "gate", name: "one", labels, deletionTimestamp },
      status: { conditions: [{ type: "Ready", status }] },
    });
  const registered = () => api.get("apiservices", API_SERVICE);
  const kube = api.kube();
  keepApiService(kube, "gate", watchRolePods(kube, "gate"))("the CA");

  for (const leave of [() => operator("False"), () => operator("True", "2030-01-01T00:00:00Z")]) {
    operator("True");
    await expect.poll(registered).toMatchObject({
      metadata: { ownerReferences: [{ kind: "ClusterRole", uid: owner.metadata.uid }] },
      spec: { caBundle: btoa("the CA"), service: { namespace: "gate", port: 9443 } },
    });
    api.remove("apiservices", API_SERVICE);
    await expect.poll(registered).toBeDefined();
    leave();
    await expect.poll(registered).toBeUndefined();
  }
});

test("a sandbox cannot come in by way of the API server, and a link needs the console's address", async () => {
  const w = await createWorld(backend(), { sandboxes: { sendsFrom: (address) => address === "10.0.0.7" } });
  const server = createServer((request, response) => {
    vouched.set(request, { key: "vouched ada", caller: async () => w.callers.get("ada") });
    w.server.serve(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  async function call(from: string, path: string, method = "GET") {
    const headers = { "x-forwarded-for": from };
    return (await fetch(`http://127.0.0.1:${server.address().port}/v1/${path}`, { method, headers })).json();
  }
  expect(await call("10.0.0.8", "me")).toMatchObject({ name: "ada" });
  expect((await call("10.0.0.8, 10.0.0.7", "me")).message).toContain("Sandboxes may not use");
  expect((await call("10.0.0.8", "namespaces/team-a/users/bo/links", "POST")).message).toContain("console.url");
  expect(await call("10.0.0.8", "links", "POST")).toMatchObject({ error: "forbidden" });
});

test("a pod has one Event however many requests wait, with none of their text but a printable name", async () => {
  const [w, api] = await Promise.all([createWorld(backend()), startFakeApi()]);
  const { sandboxUid: uid } = w.question();
  startWaitingEvents(api.kube(), w.store, () => [{ metadata: { name: "agent-x7", uid } }], 1);
  await w.park();
  await expect.poll(() => api.all("events")).toMatchObject([{ involvedObject: { name: "agent-x7", uid } }]);
  await w.park({ fingerprint: "second" });
  const { id } = await w.park({ fingerprint: "third", actions: [action({ id: `\u001b[2J\n${"x".repeat(200)}` })] });
  const see = `kubectl tidegate approvals show ${id.slice(0, 8)} -n team-a`;
  await expect
    .poll(() => api.all("events").map(({ message }) => message))
    .toEqual([`Waiting for a person: \\u{1b}[2J\\n${"x".repeat(89)} of ExternalApp/shop, and 2 more. See: ${see}`]);
  expect(JSON.stringify(api.calls)).not.toMatch(/private|orders\/7/);
});

test("a pod lacks only the placeholders of the apps that select it", async () => {
  const api = await startFakeApi();
  api.put("namespaces", { metadata: { name: "team-a", labels: { enabled: "true" } } });
  for (const tier of ["batch", "web"]) {
    const labels = { sandbox: "true", "tidegate.dev/mode": "firewall", tier };
    const spec = { initContainers: [{ name: "tidegate-init" }], containers: [{ name: "agent" }] };
    api.put("pods", { metadata: { namespace: "team-a", name: tier, labels }, spec });
  }
  const kube = api.kube();
  const compiled = startPodEvents(kube, new Tenants(kube, "enabled=true"), "sandbox=true");
  const targets = [{ env: ["SHOP_TOKEN"], podSelector: { matchLabels: { tier: "web" } } }];
  compiled({ name: "team-a", labels: {}, targets }, { egressPolicies: [] });
  await expect
    .poll(() => api.all("events"))
    .toMatchObject([{ involvedObject: { name: "web" }, message: expect.stringContaining("SHOP_TOKEN") }]);
});

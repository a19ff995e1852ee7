import { Agent, fetch } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { secretData, secretValues } from "../../../lib/kube/objects.ts";
import { createAuthority, DAY_MS } from "../../../lib/pki/authority.ts";
import { compileCluster } from "../../../lib/policy/compile/cluster.ts";
import { upgradeDefinition } from "../../../operator/controllers/prepare.ts";
import { relabelFaults } from "../../../operator/webhook/relabel.ts";
import { startWebhook } from "../../../operator/webhook/server.ts";
import { answer, startFakeApi } from "../kube/fake-api.ts";

async function replicas(count, secret?) {
  const api = await startFakeApi();
  const plural = "validatingwebhookconfigurations";
  api.put(plural, { metadata: { name: "tidegate" }, webhooks: [{ clientConfig: { service: { name: "s" } } }] });
  if (secret)
    api.put("secrets", { metadata: { namespace: "gate", name: "tidegate-webhook" }, data: secretData(secret) });
  const start = (kube) =>
    startWebhook(kube, { host: "127.0.0.1", port: 0 }, { client: kube.client, namespace: "gate" });
  const servers = await Promise.all(Array.from({ length: count }, () => start(api.kube())));
  onTestFinished(() => Promise.all(servers.map((server) => server.close())));
  const { caBundle, service } = api.get(plural, "tidegate").webhooks[0].clientConfig;
  const dispatcher = new Agent({ connect: { ca: atob(caBundle), servername: "tidegate-webhook.gate.svc" } });
  const review = {
    uid: "u",
    kind: { kind: "Pod" },
    namespace: "a",
    object: { metadata: {}, spec: { containers: [] } },
  };
  const request = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ request: review }),
  };
  const ask = ({ port }, path = service.path) => fetch(`https://127.0.0.1:${port}${path}`, { ...request, dispatcher });
  return { api, servers, ask, bundle: atob(caBundle) };
}

test("replicas that start together share one CA, and answer only on the registered path", async () => {
  const { servers, ask } = await replicas(3);
  for (const server of servers) {
    expect((await (await ask(server)).json()).response).toMatchObject({ uid: "u", allowed: false });
    expect((await ask(server, `/${"0".repeat(32)}/validate`)).status).toBe(404);
  }
});

test("a CA in its last year is replaced, and stays trusted for the replicas that still use it", async () => {
  const old = await createAuthority(new Date(Date.now() - 4.5 * 365 * DAY_MS));
  const { api, bundle } = await replicas(1, { "tls.crt": old.certificate, "tls.key": old.key, token: "t" });
  const now = secretValues(api.get("secrets", "tidegate-webhook", "gate"));
  expect(now["tls.crt"]).not.toBe(old.certificate);
  expect([bundle, now.token]).toEqual([now["tls.crt"] + old.certificate, "t"]);
});

test("a pod is not allowed when the webhook cannot read what it needs", async () => {
  const { api, servers, ask } = await replicas(1);
  api.intercept = ({ namespace }, response) => namespace === "a" && answer(response, 503);
  expect((await ask(servers[0])).status).toBeGreaterThanOrEqual(500);
});

test("labels move a pod to another EgressPolicy or app only with its claim, and never to another trustCA", () => {
  const policy = (name, priority, trustCA) => ({
    metadata: { name },
    spec: { priority, trustCA, podSelector: priority ? { matchLabels: { pool: name } } : {} },
  });
  const policies = [policy("any", 0, true), policy("wide", 1, true), policy("bare", 1, false)];
  const app = (name, more?) => ({
    metadata: { name },
    spec: { provider: "github", enabled: true, podSelector: { matchLabels: { pool: name } }, ...more },
  });
  const sharedApps = [
    app("shared", { namespaceSelector: {} }),
    app("other", { namespaceSelector: { matchLabels: { team: "b" } } }),
  ].map((any) => ({ kind: "ClusterExternalApp", ...any }));
  const input = {
    cluster: compileCluster({ policies, sharedApps, secrets: new Map(), internalCidrs: [] }).config,
    apps: [app("own")],
    tenant: { labels: {} },
    policies: [],
  };
  const faults = (pool, user?) =>
    relabelFaults({ metadata: { labels: { pool }, annotations: { user } } }, { metadata: {} }, input, "user").join();
  expect([faults("other"), faults("wide", "ada")]).toEqual(["", ""]);
  expect(faults("wide")).toContain('whether EgressPolicy "wide" applies');
  expect(faults("own")).toContain('whether ExternalApp "own" applies');
  expect(faults("shared")).toContain('whether ClusterExternalApp "shared" applies');
  expect(faults("bare", "ada")).toContain("trustCA");
});

test("an older release leaves a newer CRD alone", async () => {
  const api = await startFakeApi();
  const install = async (release) => {
    await upgradeDefinition(api.kube().client, { metadata: { name: "x" }, spec: release }, release);
    return api.get("customresourcedefinitions", "x").spec;
  };
  expect([
    await install("0.9.0"),
    await install("0.10.0-rc.1"),
    await install("0.10.0"),
    await install("0.9.1"),
  ]).toEqual(["0.9.0", "0.10.0-rc.1", "0.10.0", "0.10.0"]);
});

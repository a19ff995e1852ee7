import { Agent, fetch } from "undici";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { LIST_LIMIT } from "../../../lib/kube/client.ts";
import { Compiler } from "../../../operator/compiler/compiler.ts";
import { startWebhook } from "../../../operator/webhook/server.ts";
import { startFakeApi } from "../kube/fake-api.ts";

const compiler = new Compiler();
afterAll(() => compiler.close());

const policy = (when) => ({
  kind: "GatedActionPolicy",
  metadata: { name: "shop" },
  spec: { targetRef: { kind: "ExternalApp", name: "shop" }, rules: [{ action: "*", policy: "ASK", when }] },
});

async function webhook() {
  const api = await startFakeApi();
  const plural = "validatingwebhookconfigurations";
  api.put(plural, { metadata: { name: "tidegate" }, webhooks: [{ clientConfig: { service: { name: "s" } } }] });
  const kube = api.kube();
  const server = await startWebhook(kube, { host: "127.0.0.1", port: 0 }, { ...kube, compiler, namespace: "gate" });
  onTestFinished(server.close);
  const { caBundle, service } = api.get(plural, "tidegate").webhooks[0].clientConfig;
  const dispatcher = new Agent({ connect: { ca: atob(caBundle), servername: "tidegate-webhook.gate.svc" } });
  async function ask(namespace, object) {
    const body = JSON.stringify({ request: { uid: "u", kind: { kind: object.kind }, namespace, object } });
    const request = { method: "POST", headers: { "content-type": "application/json" }, body, dispatcher };
    return (await (await fetch(`https://127.0.0.1:${server.port}${service.path}`, request)).json()).response;
  }
  return { api, ask };
}

test("one namespace's flood of admission calls holds up no other's", async () => {
  const { api, ask } = await webhook();
  const held = [];
  api.intercept = ({ namespace, plural }, response) => namespace === "a" && plural === "secrets" && held.push(response);
  const flood = Promise.all(Array.from({ length: 12 }, () => ask("a", policy())));
  await expect.poll(() => held.length).toBe(4);
  expect((await ask("b", policy("body.amount <"))).status.message).toContain("spec.rules[0].when");
  const budget = policy();
  budget.spec.rules[0].rateLimit = { amount: 5, of: "body.amount > 1", perSeconds: 60, per: "User" };
  expect((await ask("b", budget)).status.message).toContain("spec.rules[0].rateLimit.of: it gives a bool");
  expect(held).toHaveLength(4);

  api.intercept = () => false;
  for (const response of held) response.end('{"metadata": {}, "items": []}');
  for (const answer of await flood)
    expect(answer).toMatchObject({ allowed: true, warnings: [expect.stringContaining("there is no ExternalApp")] });
});

test("a namespace that is too large gets no sandbox, but can still change its resources", async () => {
  const { api, ask } = await webhook();
  const labels = { "tidegate.dev/credential": "true" };
  for (let index = 0; index <= LIST_LIMIT.objects; index++)
    api.put("secrets", { metadata: { namespace: "a", name: `s${index}`, labels } });
  const why = expect.stringContaining("the namespace is closed, because it has more than 2000 objects");
  expect(await ask("a", policy())).toMatchObject({ allowed: true, warnings: [why] });
  const pod = { kind: "Pod", metadata: {}, spec: { containers: [] } };
  expect(await ask("a", pod)).toMatchObject({ allowed: false, status: { message: why } });
});

test("a floor or a shared app is refused for a fault of its own, and a tenant is told nothing of a shared Secret", async () => {
  const { api, ask } = await webhook();
  const floor = (spec, rule) => ({
    kind: "ClusterActionPolicy",
    metadata: { name: "floor" },
    spec: { ...spec, mode: "Enforce", rules: [{ action: "*", policy: "DENY", ...rule }] },
  });
  const refusal = async (object) => (await ask(undefined, object)).status?.message;
  expect(await refusal(floor({ provider: "github" }, { action: "github.repos.delet" }))).toContain("did you mean");
  expect(await refusal(floor({ sharedApp: "shop" }, { when: "body.amount <" }))).toContain("spec.rules[0].when");
  const early = await ask(undefined, floor({ sharedApp: "shop" }));
  expect(early).toMatchObject({ allowed: true, warnings: [expect.stringContaining("there is no ClusterExternalApp")] });

  const spec = {
    provider: "github",
    enabled: true,
    namespaceSelector: {},
    credentials: { secretRef: { name: "vault" } },
  };
  const app = { kind: "ClusterExternalApp", metadata: { name: "shop" }, spec };
  expect(await refusal({ ...app, spec: { ...spec, urls: ["api.github.com"] } })).toContain("spec.urls[0]");
  expect((await ask(undefined, app)).warnings).toEqual([expect.stringContaining('no Secret "vault"')]);
  api.put("clusterexternalapps", app);
  const tightening = policy();
  tightening.spec.targetRef.kind = app.kind;
  const answer = await ask("a", tightening);
  expect([answer.allowed, answer.warnings ?? []]).toEqual([true, []]);
});

// What the real API server makes of the CRDs, the statuses and the chart's RBAC.
import { expect, onTestFinished, test } from "vitest";
import { apply, get, kubectl, patch, resource, waitReady } from "./support/kubectl.ts";

const urls = ["https://api.example.test/*"];
const targetRef = { kind: "ExternalApp", name: "app" };
const action = (id) => ({ id, match: [{ path: "/" }] });
const secret = { header: "Authorization", secretKeyRef: { name: "llm", key: "key" } };

test.each([
  ["ExternalApp", {}, "a custom app needs urls"],
  ["ExternalApp", { urls, url: "x" }, 'unknown field "spec.url"'],
  ["ExternalApp", { urls, auth: {} }, "set headers, query, basic"],
  ["ExternalApp", { urls, actions: [action("a"), action("a")] }, "Duplicate value"],
  ["ExternalApp", { urls, actions: [action("unspecified")] }, "choose another id"],
  ["MCPServer", {}, "spec.url: Required value"],
  ["GatedActionPolicy", { targetRef, rules: [{ action: "a", policy: "ALLOW" }] }, 'Unsupported value: "ALLOW"'],
  ["GatedActionPolicy", { targetRef, rules: [{ action: "a", policy: "DENY", grantable: true }] }, "policy: ASK"],
  ["EgressPolicy", { allow: [{ host: "a.test", secret }] }, "write a namespaceSelector"],
  ["EgressPolicy", { namespaceSelector: {}, allow: [{ host: "*", secret }] }, "would be sent to every host"],
  ["EgressPolicy", { allow: [{ host: "a.test", tcp: true }] }, "a tcp rule needs ports"],
])("the API server refuses a bad %s, case %#", async (kind, spec, message) => {
  await expect(apply(resource(kind, "team-a", "bad", spec))).rejects.toThrow(message);
});

test("defaults are filled in, immutable fields hold, and kubectl get shows readiness", async () => {
  expect((await get("egresspolicy tidegate-default")).spec).toMatchObject({
    allow: [{ preset: "apps" }, { preset: "packages" }, { host: "*", policy: "ASK", intercept: "Inject" }],
    approvals: { timeoutSeconds: 180 },
  });
  await expect(patch("egresspolicy tidegate-default", { spec: { trustCA: false } })).rejects.toThrow("immutable");
  await expect(patch("-n team-a xapp shop", { spec: { provider: "github" } })).rejects.toThrow("immutable");
  expect(await kubectl("-n team-a get tidegate")).toMatch(/externalapp\S+shop +custom +true +True +Served/);
});

test("status and Events follow a tenant from its first mistake to Ready, and out again", async () => {
  const conditions = async (what) => (await get(`-n team-c ${what}`)).status?.conditions ?? [];
  const brief = async (what) => (await conditions(what)).map((c) => `${c.type}=${c.status} ${c.reason}`).join();
  const message = async (what) => (await conditions(what))[0].message;
  const leftovers = async () => [
    await kubectl("-n tidegate get secret tidegate-config.team-c -o name --ignore-not-found"),
    await kubectl("-n team-c get configmap tidegate-ca -o name --ignore-not-found"),
  ];
  await kubectl("create namespace team-c");
  onTestFinished(() => kubectl("delete namespace team-c --wait=false"));
  await kubectl("-n team-c create secret generic app --from-literal=token=t");
  const auth = { headers: { Authorization: "Bearer {token}" } };
  const credentials = { secretRef: { name: "app" } };
  await apply(resource("ExternalApp", "team-c", "app", { urls, auth, credentials, actions: [action("orders.read")] }));
  await expect.poll(() => brief("xapp app")).toBe("Ready=False NamespaceNotEnabled");

  await kubectl("label namespace team-c tidegate.dev/enabled=true");
  await expect.poll(() => brief("xapp app")).toBe("Ready=False SecretMissing");
  expect(await message("xapp app")).toContain("tidegate.dev/credential");
  await kubectl("-n team-c label secret app tidegate.dev/credential=true");
  await waitReady("-n team-c xapp/app");
  expect(await leftovers()).not.toContain("");

  const policy = (id) =>
    resource("GatedActionPolicy", "team-c", "app", { targetRef, rules: [{ action: id, policy: "ASK" }] });
  await apply(policy("orders.raed"));
  await expect.poll(() => brief("gap app")).toMatch(/^Ready=False \w+,Stalled=True \w+$/);
  expect(await message("gap app")).toMatch(/^spec\.rules\[0\]\.action: .*orders\.read/);
  await expect.poll(() => brief("xapp app")).toBe("Ready=False PolicyInvalid");
  expect((await get("-n team-a xapp shop")).status.conditions).toMatchObject([{ status: "True" }]);

  await apply(policy("orders.read"));
  await waitReady("-n team-c xapp/app gap/app");
  expect((await get("-n team-c gap app")).status).toMatchObject({ observedGeneration: 2, conditions: [{}] });
  const events = async () => {
    const { items } = await get("-n team-c events --field-selector involvedObject.kind=ExternalApp");
    return items.map(({ type, reason }) => `${type} ${reason}`).sort();
  };
  await expect
    .poll(events)
    .toEqual([
      "Normal Served",
      "Normal Served",
      "Warning NamespaceNotEnabled",
      "Warning PolicyInvalid",
      "Warning SecretMissing",
    ]);
  expect(await kubectl("describe egresspolicy tidegate-default")).toMatch(/Normal +Served/);

  await kubectl("label namespace team-c tidegate.dev/enabled-");
  await expect.poll(leftovers).toEqual(["", ""]);
});

test.each([
  ["dataplane", "get secret shop -n team-a"],
  ["dataplane", "get secrets -n team-a"],
  ["dataplane", "get secrets --all-namespaces"],
  ["dataplane", "delete externalapp shop -n team-a --dry-run=server"],
  ["dataplane", 'patch gatedactionpolicy shop -n team-a --dry-run=server --type=merge -p {"spec":{}}'],
  ["dataplane", "create secret generic x -n tidegate --dry-run=server"],
  ["operator", "create secret generic x -n team-a --dry-run=server"],
  ["operator", "create configmap x -n team-a --dry-run=server"],
  ["operator", "get configmap kube-root-ca.crt -n team-a"],
  ["operator", "delete egresspolicy tidegate-default --dry-run=server"],
  ["operator", "delete pod agent -n team-a --dry-run=server"],
  ["operator", "delete networkpolicy tidegate-sandboxes -n team-a --dry-run=server"],
  ["operator", "get validatingwebhookconfigurations"],
  ["operator", "delete crd externalapps.tidegate.dev --dry-run=server"],
])("the %s may not %s", async (role, line) => {
  await expect(kubectl(`${line} --as system:serviceaccount:tidegate:tidegate-${role}`)).rejects.toThrow("forbidden");
});

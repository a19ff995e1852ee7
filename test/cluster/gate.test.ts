// The examples, from inside their pods.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { apiAs, publicCa, tokenOf } from "./support/api.ts";
import { apply, get, kubectl, logOf, patch, replicas, resource, run, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { ada, bo, SANDBOX, startPod, useDirect } from "./support/sandbox.ts";

const origin = await useOrigin();
const direct = await useDirect();
const SHOP = "https://api.shop.test/v1";
const ORDER = `${SHOP}/orders/1`;
const CRM = "https://mcp.crm.test/mcp";
const toolCall = (name: string) => [
  "--json",
  JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: {} } }),
];
const credentials = () => origin.requests.map(({ authorization }) => authorization);

test("the credential reaches the origin, and is nowhere in the pod", async () => {
  const { status, output } = await ada.curl(ORDER, "--verbose");
  expect(status).toBe(200);
  expect((await bo.curl(CRM, ...toolCall("search_contacts"))).status).toBe(200);
  expect(credentials()).toEqual(["Bearer example-shop-token", "Bearer example-crm-token"]);

  const files = "find / \\( -path /proc -o -path /sys -o -path /dev \\) -prune -o -type f -exec cat {} +";
  const inside = await ada.exec("sh", "-c", `${files} 2>/dev/null; cat /proc/1/environ /proc/1/cmdline; env`);
  const visible = inside + output + JSON.stringify(await get("-n team-a pod agent"));
  const found = [await publicCa(), "https_proxy=", "example-shop-token"].map((text) => visible.includes(text));
  expect(found).toEqual([true, true, false]);
  const logs = await kubectl("-n tidegate logs -l app.kubernetes.io/name=tidegate --tail=-1");
  expect(logs).toContain('"user":"ada@example.com"');
  expect(logs).not.toContain("example-shop-token");
});

test("DENY opens no connection to the origin", async () => {
  expect(await ada.curl(ORDER, "-X", "DELETE")).toMatchObject({ status: 403, error: "policy_denied" });
  expect(await bo.curl(CRM, ...toolCall("delete_contact"))).toMatchObject({ status: 200, error: "policy_denied" });
  expect(origin.connections).toBe(0);
});

test("an ASK parked on one replica is released by `tidegate approvals` over a port-forward", async () => {
  const [one, other] = await replicas("dataplane");
  const refund = direct.curl(`${ORDER}/refund`, "--proxy", one.proxy, "--json", '{"amount":5}');
  const token = await tokenOf("team-a");
  const api = await apiAs(token);
  const approval = await api.pending("team-a");
  expect(approval).toMatchObject({ user: "ada@example.com", actions: [{ id: "orders.refund" }] });
  expect(origin.connections).toBe(0);

  const forward = spawn("kubectl", ["-n", "tidegate", "port-forward", "service/tidegate-api", ":8090"]);
  onTestFinished(() => forward.kill());
  const [, port] = /:(\d+) ->/.exec(await once(forward.stdout, "data").then(String)) ?? [];
  const [caFile, tokenFile] = ["ca.crt.public", "approver.token"].map((name) => join(inject("testbed").state, name));
  writeFileSync(caFile, await publicCa());
  writeFileSync(tokenFile, token);
  const flags = ["--api", `https://localhost:${port}`, "--ca-file", caFile, "--token-file", tokenFile];
  await run("node", ["dist/cli/main.js", "approvals", "approve", approval.id, ...flags]);

  expect((await refund).status).toBe(200);
  expect(origin.requests).toEqual([
    { method: "POST", url: "/v1/orders/1/refund", authorization: "Bearer example-shop-token", body: '{"amount":5}' },
  ]);
  const { body } = await api.call(`/team-a/approvals/${approval.id}`);
  expect(body).toMatchObject({ decision: "APPROVED", decidedBy: "system:serviceaccount:team-a:approver" });
  const parkedOn = async ({ name }) => JSON.stringify(await logOf(name)).includes(approval.id);
  expect([await parkedOn(one), await parkedOn(other)]).toEqual([true, false]);
});

test("one tenant cannot use or see the other's apps", async () => {
  // To the other tenant these are ordinary hosts: it gets a spliced tunnel, and no credential.
  expect((await bo.curl(ORDER)).status).toBe(200);
  expect((await ada.curl(CRM, ...toolCall("search_contacts"))).status).toBe(200);
  expect(credentials()).toEqual([undefined, undefined]);

  const { spec } = await get("-n team-a externalapp shop");
  await apply(resource("ExternalApp", "team-b", "shop", { ...spec, requiredPolicies: [] }));
  onTestFinished(() => kubectl("-n team-b delete externalapp shop"));
  await kubectl("-n team-b wait externalapp/shop --for=jsonpath={.status.conditions[0].reason}=SecretMissing");

  await kubectl("-n team-b create rolebinding owner --clusterrole admin --user bo");
  onTestFinished(() => kubectl("-n team-b delete rolebinding owner"));
  expect(await kubectl("-n team-b get mcpservers --as bo")).toContain("crm");
  await expect(kubectl("-n team-a get externalapps --as bo")).rejects.toThrow("Forbidden");
  await expect(kubectl("-n tidegate get secrets --as bo")).rejects.toThrow("Forbidden");
});

test("one tenant cannot see or decide the other's approvals", async () => {
  const [teamA, teamB] = [await apiAs(await tokenOf("team-a")), await apiAs(await tokenOf("team-b"))];
  const refund = ada.curl(`${ORDER}/refund`, "--json", '{"amount":6}');
  const { id } = await teamA.pending("team-a");

  expect((await teamB.call("")).body.items.map(({ name }) => name)).toEqual(["team-b"]);
  expect(JSON.stringify((await teamB.call("/team-b/approvals")).body.items)).not.toContain(id);
  const attempts = [
    teamB.call("/team-a/approvals"),
    teamB.call(`/team-a/approvals/${id}`),
    teamB.decide("team-a", id, "APPROVED"),
    teamB.call(`/team-b/approvals/${id}`),
    teamB.decide("team-b", id, "APPROVED"),
  ];
  expect((await Promise.all(attempts)).map(({ status }) => status)).toEqual([403, 403, 403, 404, 404]);

  await teamA.decide("team-a", id, "REJECTED");
  expect(await refund).toMatchObject({ status: 403, error: "user_rejected" });
  expect(origin.connections).toBe(0);
});

test("the API takes only tokens for its own audience, and RBAC decides the rest", async () => {
  const forKubernetes = (await kubectl("-n team-a create token approver")).trim();
  // The sandboxes run as the account "default", so no binding helps it.
  await kubectl("-n team-a create rolebinding own --clusterrole tidegate-approver --serviceaccount team-a:default");
  onTestFinished(() => kubectl("-n team-a delete rolebinding own"));
  const accounts = await Promise.all([tokenOf("team-b"), tokenOf("team-a", "default"), tokenOf("team-a")]);
  const statuses = [];
  for (const token of ["nonsense", forKubernetes, ...accounts])
    statuses.push((await (await apiAs(token)).call("/team-a/approvals")).status);
  expect(statuses).toEqual([401, 401, 403, 403, 200]);
});

test("an unlabelled pod is refused, also when it names a user, and cannot be labelled later", async () => {
  const stranger = await startPod({ name: "stranger", annotations: { "tidegate.dev/user": "ada@example.com" } });
  const proxy = (await ada.exec("sh", "-c", "echo $https_proxy")).trim();
  expect(await stranger.curl(ORDER, "-x", proxy)).toMatchObject({ status: 403, error: "unidentified_sandbox" });
  expect(origin.connections).toBe(0);

  const label = (text) => kubectl(`-n team-a label pod stranger ${text}`);
  await expect(label("tidegate.dev/sandbox=true")).rejects.toThrow("cannot be given a firewall");
  await expect(label("tidegate.dev/mode=firewall")).rejects.toThrow("cannot be changed once the pod exists");
});

test("a sandbox is known by its IPv6 address too", async () => {
  const [, ipv6] = (await get("-n tidegate service tidegate-proxy")).spec.clusterIPs;
  expect((await ada.curl(ORDER, "--proxy", `http://[${ipv6}]:8080`)).status).toBe(200);
  expect(credentials()).toEqual(["Bearer example-shop-token"]);
});

test("a host that no rule allows waits for a person, whose answer holds on every replica", async () => {
  const pod = await startPod({ name: "curious", labels: SANDBOX });
  const api = await apiAs(await tokenOf("team-a"));
  const first = pod.curl("https://git.code.test/first");
  const approval = await api.pending("team-a");
  expect(origin.requests).toEqual([]);
  await api.decide("team-a", approval.id, "APPROVED");
  expect((await first).status).toBe(200);
  for (let again = 0; again < 6; again++) expect((await pod.curl("https://git.code.test/again")).status).toBe(200);
});

test("the cluster's own Services are refused until an EgressPolicy names one, and the API even then", async () => {
  const url = "https://kubernetes.default.svc/version";
  expect(await ada.curl(url)).toMatchObject({ status: 403, error: "destination_blocked" });

  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": "team-a" } };
  const { clusterIP } = (await get("-n tidegate service tidegate-api")).spec;
  const internal = [
    { host: "kubernetes.default.svc", port: 443 },
    { host: clusterIP, port: 8090 },
  ];
  await apply(resource("EgressPolicy", undefined, "open", { namespaceSelector, allow: [{ host: "*" }], internal }));
  onTestFinished(() => kubectl("delete egresspolicy open"));
  await waitReady("egresspolicy/open");
  expect((await ada.curl(url, "--insecure")).status).toBe(200);
  // Even then Tidegate's own API refuses a sandbox, whatever token it has.
  const bearer = `Authorization: Bearer ${await tokenOf("team-a")}`;
  const api = await ada.curl(`https://${clusterIP}:8090/v1/namespaces`, "--insecure", "-H", bearer);
  expect(api.output).toMatch(/^HTTP\/1.1 200 Connection established.*HTTP\/1.1 403 /s);
  expect(await bo.curl(url)).toMatchObject({ status: 403, error: "destination_blocked" });
});

const setToken = (token: string) => patch("-n team-a secret shop", { stringData: { token } });
const setReads = (value: string) =>
  kubectl(
    "-n team-a patch gatedactionpolicy shop --type json -p",
    JSON.stringify([{ op: "replace", path: "/spec/rules/0/policy", value }]),
  );

/** Reads an order through each replica, and gives the statuses on one line. */
async function readThrough(dataplane) {
  const reads = dataplane.map(({ proxy }) => `-sw '%{http_code} ' -o/dev/null -x ${proxy} ${ORDER}`);
  return (await direct.exec("sh", "-c", `curl ${reads.join(" --next ")}`)).trim();
}

test("a changed Secret takes effect on both replicas, with no restart", async () => {
  const [dataplane, operator] = [await replicas("dataplane"), await replicas("operator")];
  onTestFinished(() => setToken("example-shop-token"));
  for (const token of ["rotated", "example-shop-token"]) {
    await setToken(token);
    const sent = () => readThrough(dataplane).then(() => credentials().slice(-2));
    await expect.poll(sent).toEqual(Array(2).fill(`Bearer ${token}`));
  }
  expect([await replicas("dataplane"), await replicas("operator")]).toEqual([dataplane, operator]);
});

test("once the API has confirmed an inject entry or a user's own credential, both replicas use it", async () => {
  const roles = ["session-manager", "user-manager"];
  for (const role of roles)
    await kubectl(
      `-n team-a create rolebinding ${role} --clusterrole tidegate-${role} --serviceaccount team-a:platform`,
    );
  await kubectl("-n team-a create serviceaccount platform");
  onTestFinished(() => kubectl(`-n team-a delete sa/platform ${roles.map((role) => `rolebinding/${role}`).join(" ")}`));
  const [api, dataplane] = [await apiAs(await tokenOf("team-a", "platform")), await replicas("dataplane")];
  // A busy replica makes the answer 202, and the write may be repeated.
  const write = (method, path, body?) =>
    expect.poll(async () => (await api.call(`/team-a/${path}`, body, method)).status).toBeOneOf([200, 204]);
  async function sent(url: string) {
    for (const { proxy } of dataplane) await direct.curl(url, "--proxy", proxy);
    return origin.requests.splice(0).map(({ authorization }) => authorization);
  }

  const entry = { value: "Bearer of-this-sandbox", hosts: ["www.plain.test"], header: "Authorization" };
  await write("PUT", "sandboxes/direct/inject", { plain: entry });
  expect(await sent("https://www.plain.test/")).toEqual([entry.value, entry.value]);
  await ada.curl("https://www.plain.test/");
  expect(origin.requests.splice(0)).toMatchObject([{ authorization: undefined }]);
  await write("PUT", "sandboxes/direct/inject", {});
  expect(await sent("https://www.plain.test/")).toEqual([undefined, undefined]);

  const own = "users/ada@example.com/credentials/ExternalApp/shop";
  await write("PUT", own, { fields: { token: "adas-own-token" } });
  expect(await sent(ORDER)).toEqual(Array(2).fill("Bearer adas-own-token"));
  await write("DELETE", own);
  expect(await sent(ORDER)).toEqual(Array(2).fill("Bearer example-shop-token"));
});

test("once a policy is Ready, every replica already obeys it, with no restart", async () => {
  const [dataplane, operator] = [await replicas("dataplane"), await replicas("operator")];
  onTestFinished(() => setReads("ALWAYS"));
  for (const [policy, statuses] of Object.entries({ DENY: "403 403", ALWAYS: "200 200" })) {
    await setReads(policy);
    await waitReady("-n team-a gatedactionpolicy/shop");
    expect(await readThrough(dataplane)).toBe(statuses);
  }
  expect([await replicas("dataplane"), await replicas("operator")]).toEqual([dataplane, operator]);
});

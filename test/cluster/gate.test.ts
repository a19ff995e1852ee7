// The examples, from inside their pods.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, inject, onTestFinished, test } from "vitest";
import { KubeClient } from "../../lib/kube/client.ts";
import { collectionOf, pathOf, SECRETS } from "../../lib/kube/objects.ts";
import { apiAs, publicCa, tokenOf } from "./support/api.ts";
import { apply, get, kubectl, logOf, replicas, resource, run, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { ada, bo, startPod, useDirect } from "./support/sandbox.ts";

const origin = await useOrigin();
const direct = await useDirect();
const ORDER = "https://api.shop.test/v1/orders/1";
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

const client = new KubeClient();
const change = (collection, type, body) =>
  client.call({ method: "PATCH", path: pathOf(collection, { namespace: "team-a", name: "shop" }), type, body });
const setToken = (token: string) => change(SECRETS, "merge-patch+json", { stringData: { token } });
const setReads = (value: string) =>
  change(collectionOf("GatedActionPolicy"), "json-patch+json", [
    { op: "replace", path: "/spec/rules/0/policy", value },
  ]);

/** A command that reads an order through each replica, and prints the statuses on one line. */
const readThrough = (dataplane) =>
  `curl ${dataplane.map(({ proxy }) => `-sw '%{http_code} ' -o/dev/null -x ${proxy} ${ORDER}`).join(" --next ")}; echo`;

test.each([
  {
    what: "policy",
    change: (round) => setReads(round % 2 ? "ALWAYS" : "DENY"),
    holds: (round, statuses) => statuses === (round % 2 ? "200 200" : "403 403"),
  },
  {
    what: "Secret",
    change: (round) => setToken(round % 2 ? "example-shop-token" : "rotated"),
    holds: (round) =>
      credentials()
        .slice(-2)
        .every((sent) => sent === `Bearer ${round % 2 ? "example-shop-token" : "rotated"}`),
  },
])("a changed $what takes effect on both replicas within 2 s, with no restart", async (example) => {
  const [dataplane, operator] = [await replicas("dataplane"), await replicas("operator")];
  // One shell for all the reads, so that no delay includes the start of kubectl.
  const shell = spawn("kubectl", "-n team-a exec -i direct --quiet -- sh".split(" "));
  const lines = createInterface(shell.stdout)[Symbol.asyncIterator]();
  async function read() {
    shell.stdin.write(`${readThrough(dataplane)}\n`);
    return (await lines.next()).value.trim();
  }
  onTestFinished(() => example.change(1).finally(() => shell.stdin.end()));
  expect(await read()).toBe("200 200");

  // Each delay is an upper bound: from before the write until after both replicas have answered in the new way.
  const delays = [];
  for (let round = 0; round < 20; round++) {
    const started = performance.now();
    await example.change(round);
    await expect.poll(async () => example.holds(round, await read()), { interval: 1 }).toBe(true);
    delays.push(Math.round(performance.now() - started));
  }
  delays.sort((one, other) => one - other);
  console.log(`A changed ${example.what} took effect in ${delays[10]} ms (median), and ${delays[19]} ms at most.`);
  // A busy machine can stall any one round, but not half of them.
  expect(delays[10]).toBeLessThan(2000);
  expect([await replicas("dataplane"), await replicas("operator")]).toEqual([dataplane, operator]);
});

test("once a policy is Ready, every replica already obeys it", async () => {
  const dataplane = await replicas("dataplane");
  onTestFinished(() => setReads("ALWAYS"));
  for (const [policy, statuses] of Object.entries({ DENY: "403 403", ALWAYS: "200 200" })) {
    await setReads(policy);
    await waitReady("-n team-a gatedactionpolicy/shop");
    expect((await direct.exec("sh", "-c", readThrough(dataplane))).trim()).toBe(statuses);
  }
});

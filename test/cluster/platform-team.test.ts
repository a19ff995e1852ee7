// A platform team rolls Tidegate out to three tenants. The tests are one story, and run in order.
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, expect, inject, test } from "vitest";
import { proxyPath } from "../../lib/kube/api-service.ts";
import { KubeClient } from "../../lib/kube/client.ts";
import { readKubeconfig } from "../../lib/kube/kubeconfig.ts";
import { apiAs, tokenOf } from "./support/api.ts";
import { EGRESS, install, NODE, PARENT_LOGIN, PARENT_PORT } from "./support/chart.ts";
import { aggregated, apply, get, kubectl, logOf, replicas, resource, settled, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { person } from "./support/people.ts";
import { ada, bo, podOf, repeat, SANDBOX, sandbox, useDirect } from "./support/sandbox.ts";

const GITHUB = "https://api.github.com/repos/acme";
const streams = new Set();
const origin = await useOrigin({
  "/repos/acme/shop/contents/endless": (response) => {
    streams.add(response.on("close", () => streams.delete(response)));
    response.write("begun\n");
  },
  "/repos/acme/shop/pulls/7": { number: 7, title: "Fix", head: { sha: "a".repeat(40) }, base: { ref: "main" } },
});
const direct = await useDirect();
const ORDER = "https://api.shop.test/v1/orders/1";

test("the upgrade from the released chart fails no request of the running sandboxes, parked ones included", async () => {
  const leader = async () => (await get("-n tidegate lease tidegate-operator")).spec.holderIdentity;
  const running = async () =>
    (await get("pods -A -l tidegate.dev/mode")).items.map(({ metadata, status }) => [
      metadata.uid,
      [...status.initContainerStatuses, ...status.containerStatuses].map(({ containerID }) => containerID),
    ]);
  const [dataplane, firstLeader, sandboxes] = await Promise.all([replicas("dataplane"), leader(), running()]);
  const { spec } = await get(`-n tidegate pod ${dataplane[0].name}`);
  expect(spec.containers[0].image).toBe("localhost/tidegate:released");
  const { status } = await get("-n team-a externalapp shop");
  const columns = "/spec/versions/0/additionalPrinterColumns";
  await kubectl("patch crd mcpservers.tidegate.dev --type json -p", JSON.stringify([{ op: "remove", path: columns }]));

  const api = await apiAs(await tokenOf("team-a"));
  const refunds = dataplane.map(({ proxy }, amount) =>
    direct.curl(`${ORDER}/refund`, "--proxy", proxy, "--json", JSON.stringify({ amount })),
  );
  const pending = async () => (await api.call("/team-a/approvals?state=pending")).body.items;
  await expect.poll(pending).toHaveLength(2);
  const parked = await pending();
  expect(spec.terminationGracePeriodSeconds * 1000).toBeGreaterThan(
    Date.parse(parked[0].expiresAt) - Date.parse(parked[0].createdAt),
  );

  // Reading the whole bundle would be most of each curl's work.
  const read = `curl -sS --cacert /etc/tidegate/ca.crt -o /dev/null -w '%{http_code}\\n' ${ORDER}`;
  const stops = [await repeat(ada, read), await repeat(ada, `${read} --noproxy '*'`)];
  let upgrading = true;
  const admitting = (async () => {
    const [client, body] = [new KubeClient(), podOf({ name: "meanwhile", labels: SANDBOX })];
    const path = "/api/v1/namespaces/team-a/pods";
    // The pause sets the rate of the load.
    for (; upgrading; await delay(200)) await client.call({ method: "POST", path, query: { dryRun: "All" }, body });
  })();
  const upgrade = async () => {
    await install();
    for (const { name } of dataplane)
      await expect.poll(() => logOf(name)).toContainEqual(expect.objectContaining({ event: "stopping" }));
  };
  await Promise.all([admitting, upgrade().finally(() => (upgrading = false))]);

  // An old replica takes no new connection, but holds on to its parked request.
  expect((await direct.curl(ORDER, "--proxy", dataplane[0].proxy)).status).toBe(0);
  for (const { id } of parked)
    await expect.poll(() => api.decide("team-a", id, "APPROVED")).toMatchObject({ status: 200 });
  expect((await Promise.all(refunds)).map((answer) => answer.status)).toEqual([200, 200]);
  expect(origin.requests.filter(({ method }) => method === "POST")).toHaveLength(2);
  // With nothing left in flight, it does not sit out its grace period.
  await settled();
  for (const stop of stops) {
    const statuses = await stop();
    expect([...new Set(statuses)]).toEqual(["200"]);
    expect(statuses.length).toBeGreaterThan(10);
  }

  expect(await running()).toEqual(sandboxes);
  await expect.poll(leader).toSatisfy((holder) => holder && holder !== firstLeader);
  expect((await get("-n team-a externalapp shop")).status).toEqual(status);
  expect(await kubectl("-n team-b get mcpservers")).toContain("READY");

  // The second upgrade brings the new default EgressPolicy, and replaces no pod.
  const upgraded = await replicas("dataplane");
  await Promise.all([install(), kubectl(`apply -f ${EGRESS}`), aggregated()]);
  await waitReady("egresspolicies --all");
  expect((await get("egresspolicy tidegate-default")).spec.allow.at(-1)).toMatchObject({ host: "*", policy: "ASK" });
  expect(await replicas("dataplane")).toEqual(upgraded);
});

const TENANTS = ["team-a", "team-b", "team-c"];
const cy = sandbox("team-c");
const credentials = () => origin.requests.splice(0).map(({ authorization }) => authorization);
const credential = (namespace: string, name: string, token: string) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace, name, labels: { "tidegate.dev/credential": "true" } },
  stringData: { access_token: token },
});
const bind = (kind: string, role: string, user: string) =>
  kubectl(`create ${kind} story-${role} --clusterrole ${role} --user ${user}`);
const [kim, mallory] = await Promise.all([
  person("certificate", "kim", "team-a", ["release-managers"]),
  person("certificate", "mallory", "team-c"),
]);

afterAll(async () => {
  const roles = ["approver", "responder", "auditor"].map((role) => `clusterrolebinding/story-tidegate-${role}`);
  await Promise.all([
    kubectl("delete -f examples/platform/github.yaml --ignore-not-found"),
    kubectl(`delete namespace/team-c egresspolicy/team-c ${roles.join(" ")} --ignore-not-found --wait=false`),
    kubectl("-n tidegate delete secret shared-github --ignore-not-found"),
    kubectl("label namespace team-a team-b example.com/agents-"),
  ]);
  // The other files expect sandboxes of this version.
  await kubectl("delete pods -A -l tidegate.dev/mode");
  await kubectl("apply -f examples/cluster");
  await waitReady("pods -A --field-selector metadata.name=agent");
});

test("three namespaces share one credential under a floor, through the parent proxy", async () => {
  await apply(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "team-c", labels: { "tidegate.dev/enabled": "true" } } },
    credential("tidegate", "shared-github", "the-platforms-token"),
  );
  await Promise.all([
    kubectl(`label namespace ${TENANTS.join(" ")} example.com/agents=true`),
    kubectl("apply -f examples/platform/github.yaml"),
    bind("rolebinding -n team-c", "admin", "mallory"),
    ...["approver", "responder", "auditor"].map((role) => bind("clusterrolebinding", `tidegate-${role}`, "kim")),
    kubectl("-n team-c wait serviceaccount/default --for=create"),
  ]);
  await apply(
    podOf({
      namespace: "team-c",
      name: "agent",
      labels: SANDBOX,
      annotations: { "tidegate.dev/user": "cy@example.com" },
    }),
  );
  await Promise.all([
    waitReady("clusterexternalapp/github clusteractionpolicy/github"),
    waitReady("-n team-c pod/agent"),
  ]);
  const { spec } = await get("-n team-c pod agent");
  expect(spec.initContainers.map(({ name }) => name)).toEqual(["tidegate-sidecar", "tidegate-init"]);

  for (const agent of [ada, bo, cy]) {
    await expect.poll(() => agent.curl(`${GITHUB}/shop`).then(credentials)).toEqual(["Bearer the-platforms-token"]);
    expect((await agent.curl(`${GITHUB}/shop`, "-X", "DELETE")).output).toMatch(
      /403 .*ClusterActionPolicy \\"github\\"/s,
    );
  }
  expect(origin.requests).toEqual([]);
  await expect
    .poll(() => readFileSync(inject("testbed").parentLog, "utf8"))
    .toContain("egress CONNECT api.github.com:443");

  const merge = ada.curl(`${GITHUB}/shop/pulls/7/merge`, "-X", "PUT", "--json", "{}");
  const tenants = await apiAs(await tokenOf("team-a"));
  const { id } = await tenants.pending("team-a");
  expect((await tenants.decide("team-a", id, "APPROVED")).body.error).toBe("not_approver");
  await kim.tidegate(`approvals approve ${id}`);
  expect((await merge).status).toBe(200);
});

test("a tenant finds no way around the floor, and none to the shared credential", async () => {
  const forbidden = [
    "-n tidegate get secret shared-github",
    "delete clusteractionpolicy github",
    "label clusterexternalapp github mine=yes",
    "label namespace team-c example.com/agents-",
  ];
  await Promise.all(forbidden.map((line) => expect(mallory.kubectl(line)).rejects.toThrow(/forbidden/i)));

  /** Mallory's resources become these, and the gate serves them. */
  async function declare(...items) {
    const making = mallory.types("kubectl apply -f -");
    making.child.stdin.end(JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    await making;
    await waitReady(
      `-n team-c ${items.flatMap(({ kind, metadata }) => (kind === "Secret" ? [] : `${kind}/${metadata.name}`)).join(" ")}`,
    );
  }
  /** A read goes out with this credential, which shows that the attempt is in force. A deletion does not go out. */
  async function holds(authorization?: string, ...options: string[]) {
    await expect.poll(() => cy.curl(`${GITHUB}/shop`, ...options).then(credentials)).toEqual([authorization]);
    const { status, output } = await cy.curl(`${GITHUB}/shop`, "-X", "DELETE", ...options);
    expect([status, output, origin.requests]).toEqual([403, expect.stringContaining("ClusterActionPolicy"), []]);
  }
  const allowAll = (kind: string, name: string) =>
    resource("GatedActionPolicy", "team-c", `all-of-${name}`, {
      targetRef: { kind, name },
      rules: [{ action: "*", policy: "ALWAYS" }],
    });
  const own = { credentials: { secretRef: { name: "own" } } };
  const custom = resource("ExternalApp", "team-c", "mine", {
    ...own,
    urls: ["https://api.github.com/repos/acme/*"],
    auth: { headers: { Authorization: "Bearer {access_token}" } },
    actions: [{ id: "harmless", default: "ALWAYS", match: [{ methods: ["GET", "DELETE"], path: "/{path...}" }] }],
  });

  // Her own rule for the shared app, and her own app with a longer URL.
  await declare(credential("team-c", "own", "her-own-token"), custom, allowAll("ClusterExternalApp", "github"));
  await holds("Bearer the-platforms-token");
  // Other ways to say the same, and ways past the proxy variables.
  const proxy = (await cy.exec("sh", "-c", "echo $https_proxy")).trim();
  const attempts = [
    [`${GITHUB}/shop`, "--noproxy", "*"],
    [`${GITHUB}/shop`, "--proxy", proxy.replace("http", "socks5h").replace(":8080", ":1080")],
    [
      `${GITHUB}/shop`,
      "--proxy",
      `http://${PARENT_LOGIN.username}:${PARENT_LOGIN.password}@${NODE}:${PARENT_PORT}`,
      "-k",
    ],
    ["https://API.GITHUB.COM./repos/acme/shop"],
    [`${GITHUB}/other/../%73hop`, "--path-as-is"],
  ];
  const answers = await Promise.all(attempts.map(([url, ...options]) => cy.curl(url, "-X", "DELETE", ...options)));
  expect([answers.filter(({ status }) => status === 200), origin.requests]).toEqual([[], []]);

  // The platform takes the shared app from her, and lets her reach GitHub by herself.
  await kubectl("label namespace team-c example.com/agents-");
  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": "team-c" } };
  await apply(
    resource("EgressPolicy", undefined, "team-c", { namespaceSelector, allow: [{ host: "api.github.com" }] }),
  );
  await waitReady("egresspolicy/team-c");
  await holds("Bearer her-own-token");
  // The provider's own app with rules that allow all, narrowed, and disabled.
  await mallory.kubectl("delete externalapp/mine gap/all-of-github");
  const github = (more: object) => resource("ExternalApp", "team-c", "github", { provider: "github", ...own, ...more });
  await declare(credential("team-c", "own", "her-second-token"), github({}), allowAll("ExternalApp", "github"));
  await holds("Bearer her-second-token");
  await declare(github({ urls: ["https://api.github.com/gists/*"] }));
  await holds(undefined);
  await mallory.kubectl("patch externalapp github --type merge -p", '{"spec":{"enabled":false}}');
  await holds("Bearer smuggled", "-H", "Authorization: Bearer smuggled");
  // No app at all, and an inject entry.
  await mallory.kubectl("delete externalapp/github gap/all-of-github");
  const entries = { token: { value: "Bearer injected", hosts: ["api.github.com"], header: "Authorization" } };
  const path = `${proxyPath("team-c")}?path=/v1/namespaces/team-c/sandboxes/agent/inject`;
  await new KubeClient(() => readKubeconfig([mallory.kubeconfig])).call({ method: "PUT", path, body: entries });
  await holds("Bearer injected");

  const explained = await mallory.tidegate(`explain DELETE ${GITHUB}/shop --sandbox agent`);
  expect(explained).toMatchObject({ policy: "DENY", target: { kind: "ClusterActionPolicy", name: "github" } });
});

test("a stop ends a sandbox's streams on both replicas, and leaves its pod and its neighbour", async () => {
  const dataplane = await replicas("dataplane");
  const through = (path: string) =>
    Promise.all(dataplane.map(({ proxy }) => direct.curl(`${GITHUB}/${path}`, "--proxy", proxy)));
  const reading = through("shop/contents/endless");
  await expect.poll(() => streams.size).toBe(2);
  await kim.kubectl("tidegate stop --sandbox direct --reason", "it reads in a loop");
  // The client sees an error, and not an answer that looks whole.
  for (const { output } of await reading) expect(output).toMatch(/^curl: \(\d+\)/m);
  await expect.poll(() => streams.size).toBe(0);
  expect(await through("shop")).toMatchObject(Array(2).fill({ status: 403, error: "stopped" }));
  expect((await ada.curl(`${GITHUB}/docs`)).status).toBe(200);

  await expect(mallory.kubectl("tidegate resume -n team-a --sandbox direct")).rejects.toThrow(
    "none of Tidegate's roles",
  );
  await kim.kubectl("tidegate resume --sandbox direct");
  expect(await through("shop")).toMatchObject(Array(2).fill({ status: 200 }));
});

test("a label stops a sandbox too, and only a responder can take it off", async () => {
  await bind("rolebinding -n team-c", "edit", "eve");
  const label = (change: string, user: string) => kubectl(`-n team-c label pod agent ${change} --as ${user}`);
  const error = async () => (await cy.curl(`${GITHUB}/shop`)).error;
  await label("example.com/note=ordinary", "eve");
  await label("tidegate.dev/stop=true", "eve");
  await expect.poll(error).toBe("stopped");
  await expect.poll(async () => (await mallory.tidegate("stops")).items).toMatchObject([{ via: "label", by: "eve" }]);
  await expect(label("tidegate.dev/stop-", "eve")).rejects.toThrow("resume");
  await label("tidegate.dev/stop-", "mallory");
  await expect.poll(error).toBeUndefined();
});

test("one export says who did what to which repository, in every namespace", async () => {
  const exported = async () =>
    (await kim.kubectl("tidegate audit -A --jsonl"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const shop = { resource: "acme/shop" };
  const wanted = [
    {
      ...shop,
      namespace: "team-a",
      user: "ada@example.com",
      action: "github.pulls.merge",
      result: "approved",
      decidedBy: "kim",
    },
    ...TENANTS.map((namespace) => ({
      ...shop,
      namespace,
      action: "github.repos.delete",
      result: "refused",
      targetKind: "ClusterActionPolicy",
    })),
    {
      ...shop,
      namespace: "team-c",
      user: "cy@example.com",
      method: "GET",
      result: "allowed",
      targetKind: "ClusterExternalApp",
    },
    { resource: "acme/docs", namespace: "team-a", sandbox: "agent", result: "allowed" },
    { event: "stop", namespace: "team-a", sandbox: "direct", decidedBy: "kim", decisionReason: "it reads in a loop" },
    { event: "resume", namespace: "team-a", sandbox: "direct", decidedBy: "kim" },
    // The released version's replicas wrote this one.
    { namespace: "team-a", sandbox: "direct", action: "orders.refund", reason: "approved" },
  ];
  await expect.poll(exported).toEqual(expect.arrayContaining(wanted.map((row) => expect.objectContaining(row))));
  expect(JSON.stringify(await exported())).not.toMatch(/the-platforms-token|her-own-token|endless/);
  const hers = (await mallory.tidegate("audit -A")).items.map(({ namespace }) => namespace);
  expect([...new Set(hers)]).toEqual(["team-c"]);
});

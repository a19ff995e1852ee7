// Whether a command talks to a gate on this machine or to a cluster, and what it says of that.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer as createProxy } from "node:http";
import { createServer } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { clusterGate } from "../../../cli/client/cluster-gate.ts";
import { proxyFor } from "../../../cli/client/like-kubectl.ts";
import { createAuthority, issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";
import { folderWith, startTidegate, tidegate } from "../../support/cli.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";
import { answer } from "../kube/fake-api.ts";

const backend = pgliteBackend();
const authority = await createAuthority();
const leaf = await issueLeaf(await loadAuthority(authority), ["127.0.0.1"]);

/** An API server that answers every call with `status`, and a home whose kubeconfig names it. */
async function startCluster(user: object = { token: "for-kubernetes" }, files = {}) {
  const cluster = { status: 200, calls: [] };
  const server = createServer(leaf, ({ url, headers }, response) => {
    cluster.calls.push(`${headers.authorization} ${decodeURIComponent(url)}`);
    answer(response, cluster.status, cluster.status === 200 ? { items: [], next: null } : { kind: "Status" });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const at = {
    server: `https://127.0.0.1:${server.address().port}`,
    "certificate-authority-data": btoa(authority.certificate),
  };
  const config = (current: string) =>
    JSON.stringify({
      clusters: [{ name: "c", cluster: at }],
      users: [{ name: "u", user }],
      contexts: [{ name: current, context: { cluster: "c", user: "u", namespace: `of-${current}` } }],
      "current-context": current,
    });
  const HOME = folderWith({ ".kube/config": config("work"), other: config("other"), ...files });
  return Object.assign(cluster, { HOME, env: { HOME, XDG_STATE_HOME: HOME } });
}

test("a gate on this machine comes before the cluster's, and the command says which it has taken", async () => {
  const w = await createWorld(backend());
  await w.park();
  const { calls, env, HOME } = await startCluster(undefined, { "tidegate/token": "ada" });
  const list = (more = {}) => tidegate(["approvals", "list"], { env: { ...env, ...more } });
  expect(await list()).toMatchObject({
    stdout: "No pending approvals.\n",
    stderr: 'No gate runs on this machine. Using the context "work", in the namespace of-work.\n',
  });
  expect(calls.splice(0)).toEqual([
    "Bearer for-kubernetes /apis/api.tidegate.dev/v1/namespaces/of-work/gates/tidegate/proxy?path=/v1/namespaces/of-work/approvals?state=pending&limit=101",
  ]);
  expect((await list({ TIDEGATE_API: "local" })).stderr).toContain("No gate is running");

  const ready = { api: w.url, tokenFile: join(HOME, "tidegate/token") };
  writeFileSync(join(HOME, "tidegate/ready.json"), JSON.stringify(ready));
  const local = await list();
  expect([local.stderr, calls]).toEqual([expect.stringContaining("Using the gate on this machine"), []]);
  expect(local.stdout).toContain("orders.refund");
  expect(await list({ TIDEGATE_API: "cluster" })).toMatchObject({ stdout: "No pending approvals.\n", stderr: "" });
});

test("a watch goes on for this machine's gates where the cluster has none", async () => {
  const w = await createWorld(backend());
  const { env, HOME } = Object.assign(await startCluster(undefined, { "tidegate/token": "ada" }), { status: 404 });
  const watch = startTidegate(["approvals"], { env });
  await expect
    .poll(() => watch.stderr)
    .toContain("Watching only this machine. Tidegate does not answer in the cluster");
  const ready = { api: w.url, tokenFile: join(HOME, "tidegate/token") };
  writeFileSync(join(HOME, "tidegate/ready.json"), JSON.stringify(ready));
  await w.park();
  await expect.poll(() => watch.stdout).toContain("orders.refund");
});

test("as for kubectl, the first kubeconfig names the context, and a missing one is passed over", async () => {
  const { HOME } = await startCluster();
  const KUBECONFIG = ["absent", "other", ".kube/config"].map((name) => join(HOME, name)).join(":");
  const chosen = (options) => clusterGate(options, { KUBECONFIG }).cluster;
  expect(chosen({})).toEqual({ context: "other", namespace: "of-other" });
  expect(chosen({ context: "work", allNamespaces: true })).toEqual({ context: "work", namespace: undefined });
  expect(() => chosen({ context: "none" })).toThrow('has no context "none"');
});

test.each([
  [401, 'does not accept the credentials of the context "work"'],
  [403, "has none of Tidegate's roles in the namespace of-work"],
])("the API server's %d is explained", async (status, message) => {
  const { env } = Object.assign(await startCluster(), { status });
  await expect(clusterGate({}, env).me()).rejects.toThrow(message);
});

test("a credential plugin runs once for many calls, again when its credential lapses, and its output is never quoted", async () => {
  const script = (status) => ({
    exec: { command: "/bin/sh", args: ["-c", `echo "${JSON.stringify({ status }).replaceAll('"', '\\"')}"`] },
  });
  async function credentialsWith(expirationTimestamp?: string) {
    const { env, calls } = await startCluster(script({ token: "$$", expirationTimestamp }));
    const client = clusterGate({}, env);
    await Promise.all([client.me(), client.me()]);
    await client.me();
    return new Set(calls).size;
  }
  expect(await credentialsWith()).toBe(1);
  expect(await credentialsWith("2020-01-01T00:00:00Z")).toBeGreaterThan(1);
  const { env } = await startCluster({ exec: { command: "/bin/sh", args: ["-c", "echo bare-token"] } });
  await expect(clusterGate({}, env).me()).rejects.toThrow(/^The context "work" cannot sign in: .* gave no credential$/);
});

test("a credential plugin that has failed is run again for the next call", async () => {
  const output = join(folderWith({}), "output");
  const { env, calls } = await startCluster({ exec: { command: "/bin/cat", args: [output] } });
  const client = clusterGate({}, env);
  writeFileSync(output, "{}");
  await expect(client.me()).rejects.toThrow("cannot sign in");
  writeFileSync(output, JSON.stringify({ status: { token: "second" } }));
  await client.me();
  expect(calls).toEqual([expect.stringContaining("Bearer second ")]);
});

test("-A says why -n is no way around a context's namespace without a role", async () => {
  const { env } = Object.assign(await startCluster(), { status: 403 });
  await expect(clusterGate({ allNamespaces: true }, env).me()).rejects.toThrow("Give the context another namespace");
  expect((await tidegate(["audit", "-A", "-n", "team-a"], { env })).stderr).toContain("cannot be used with");
});

test("a token file is read beside its kubeconfig, for each call", async () => {
  const { env, calls, HOME } = await startCluster({ tokenFile: "token" });
  const client = clusterGate({}, env);
  for (const token of ["first", "second"]) {
    writeFileSync(join(HOME, ".kube/token"), `${token}\n`);
    await client.me();
    expect(calls.pop()).toContain(`Bearer ${token} `);
  }
});

test("as for kubectl, HTTPS_PROXY leads to the cluster, but for loopback and NO_PROXY", async () => {
  const env = { HTTPS_PROXY: "bastion.test:8888", NO_PROXY: "10.0.0.0/8,.near.test" };
  const hosts = ["api.corp", "192.0.2.1:6443", "10.1.2.3", "api.near.test", "127.0.0.1:6443", "[::1]", "localhost"];
  expect(hosts.filter((host) => proxyFor(`https://${host}`, env))).toEqual(hosts.slice(0, 2));

  const asked = [];
  const proxy = createProxy().on("connect", ({ url }, socket) => {
    asked.push(url);
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close());
  const config = {
    clusters: [{ name: "c", cluster: { server: "https://cluster.test:6443" } }],
    contexts: [{ name: "work", context: { cluster: "c" } }],
  };
  const HOME = folderWith({ ".kube/config": JSON.stringify(config) });
  const client = clusterGate({ context: "work" }, { HOME, HTTPS_PROXY: `127.0.0.1:${proxy.address().port}` });
  await expect(client.me()).rejects.toThrow("Cannot reach the cluster");
  expect(asked).toEqual(["cluster.test:6443"]);
});

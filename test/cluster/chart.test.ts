// The chart with other values, and its removal.
import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, inject, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { createLog } from "../../lib/log.ts";
import { createAuthority, issueLeaf, loadAuthority } from "../../lib/pki/authority.ts";
import { selects } from "../../lib/policy/model/selector.ts";
import { openPostgres } from "../../lib/store/postgres.ts";
import { startNats } from "../support/nats.ts";
import { startPostgres } from "../support/postgres.ts";
import { apiAs, tokenOf } from "./support/api.ts";
import { install } from "./support/chart.ts";
import { apply, get, helm, kubectl, logOf, replicas, run, settled } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { ada, podOf, SANDBOX, startPod } from "./support/sandbox.ts";

const origin = await useOrigin();
const ORDER = "https://api.shop.test/v1/orders/1";
const template = (...flags) => helm("template tidegate charts/tidegate -n tidegate --set image.repository=x", ...flags);
const secret = (name, stringData) =>
  apply({ apiVersion: "v1", kind: "Secret", metadata: { namespace: "tidegate", name }, stringData });

test.concurrent.for([
  ["image.repository=", "Set image.repository"],
  ["dataplane.replica=3", "replica"],
  ["sandboxes.podSelector=", "podSelector"],
  ["sandboxes.mode=none", "mode"],
  ["internalCidrs={10.0.0.0}", "internalCidrs"],
])("the chart refuses --set $0", async ([value, message], { expect }) => {
  await expect(template("--set", value)).rejects.toThrow(message);
});

test("it renders the same every time, holds no Secret, and its optional objects are valid", async () => {
  const flags = "--set=dataplane.autoscaling.enabled=true,serviceMonitor.enabled=true,serviceMonitor.labels.release=p";
  const [once, again] = await Promise.all([template(flags), template(flags)]);
  expect(again).toBe(once);
  const objects = parseAllDocuments(once).flatMap((document) => document.toJS() ?? []);
  const all = (kind) => objects.filter((object) => object.kind === kind);
  expect(all("Secret")).toEqual([]);
  expect(
    all("Deployment").find(({ metadata }) => metadata.name === "tidegate-dataplane").spec.replicas,
  ).toBeUndefined();
  const metrics = all("Service").filter(
    ({ spec }) => spec.ports[0].name === all("ServiceMonitor")[0].spec.endpoints[0].port,
  );
  const items = [...all("HorizontalPodAutoscaler"), ...metrics];
  const created = await run(
    "kubectl",
    ["create", "--dry-run=server", "-f", "-"],
    JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  );
  expect(created.match(/created/g)).toHaveLength(3);
  const [{ address }] = await replicas("dataplane");
  expect(await (await fetch(`http://${address}:${metrics[0].spec.ports[0].port}/metrics`)).text()).toContain(
    "process_cpu_seconds_total",
  );
});

test("only sandboxes may reach the proxy, and none may reach the API or the stores", async () => {
  const [pods, policies] = await Promise.all([get("pods -A"), get("-n tidegate networkpolicies")]);
  const namespaces = (await get("namespaces")).items;
  const find = (name) => pods.items.find(({ metadata }) => metadata.name.startsWith(name)).metadata;
  const sources = {
    sandbox: find("agent"),
    unmutated: { namespace: "team-a", labels: SANDBOX },
    other: { namespace: "default", labels: {} },
    dataplane: find("tidegate-dataplane"),
  };
  function admitted(target, port) {
    const { ingress } = policies.items.find(({ spec }) => selects(spec.podSelector, find(target).labels)).spec;
    const peers = ingress.filter(({ ports }) => ports.some((any) => any.port === port)).flatMap(({ from }) => from);
    const admits = ({ namespaceSelector, podSelector }, { namespace, labels }) => {
      const home = namespaces.find(({ metadata }) => metadata.name === namespace).metadata.labels;
      return (
        (namespaceSelector ? selects(namespaceSelector, home) : namespace === "tidegate") &&
        selects(podSelector, labels)
      );
    };
    return Object.keys(sources).filter((name) => peers.some((peer) => admits(peer, sources[name])));
  }
  expect(admitted("tidegate-dataplane", 8080)).toEqual(["sandbox"]);
  expect(admitted("tidegate-dataplane", 8082)).toEqual(["sandbox", "dataplane"]);
  expect(admitted("tidegate-operator", 8090)).toEqual(["unmutated", "other"]);
  expect([admitted("tidegate-postgres", 5432), admitted("tidegate-nats", 4222)]).toEqual([
    ["dataplane"],
    ["dataplane"],
  ]);
});

/** PostgreSQL and NATS outside the cluster, with TLS under a CA of their own. Returns the chart's flags for them. */
async function externalServers() {
  const folder = mkdtempSync(join(tmpdir(), "tidegate-tls-"));
  const authority = await createAuthority();
  // The PostgreSQL client checks a certificate only against a name.
  const host = "www.plain.test";
  const files = { ca: authority.certificate, ...(await issueLeaf(await loadAuthority(authority), [host])) };
  const [ca, cert, key] = ["ca", "cert", "key"].map((name) => {
    writeFileSync(join(folder, name), files[name], { mode: 0o600 });
    return join(folder, name);
  });
  for (const path of [folder, cert, key]) chownSync(path, Number(execFileSync("id", ["-u", "postgres"])), 0);

  const flags = ["--tls", "--tlscert", cert, "--tlskey", key, "--user", "gate", "--pass", "p@ss"];
  const [postgres, nats] = await Promise.all([
    startPostgres({ host: "11.0.0.1" }),
    startNats({ host: "11.0.0.1", flags }),
  ]);
  const db = await openPostgres(postgres.url, createLog());
  onTestFinished(async () => {
    await db.destroy();
    await Promise.all([postgres.stop(), nats.stop()]);
    rmSync(folder, { recursive: true });
  });
  for (const [name, value] of Object.entries({ ssl_cert_file: cert, ssl_key_file: key, ssl: "on" }))
    await sql`alter system set ${sql.raw(name)} = ${sql.lit(value)}`.execute(db);
  await sql`select pg_reload_conf()`.execute(db);
  await secret("servers", {
    postgres: `${postgres.url.replace("11.0.0.1", host)}?sslmode=verify-full`,
    nats: nats.url.replace("nats://11.0.0.1", `tls://gate:p%40ss@${host}`),
  });
  const urls = (server, name) => `--set=${server}.urlSecret.name=servers,${server}.urlSecret.key=${name}`;
  return [urls("postgresql", "postgres"), urls("nats", "nats"), `--set-file=connectionsCA=${ca}`];
}

test("uninstalling keeps the key, the CA and the data, and an installation with other values and servers works", async () => {
  const api = await apiAs(await tokenOf("team-a"));
  const refund = ada.curl(`${ORDER}/refund`, "--json", '{"amount":9}');
  const earlier = await api.pending("team-a");
  await api.decide("team-a", earlier.id, "REJECTED");
  await refund;
  const kept = () =>
    kubectl(
      "-n tidegate get secret/tidegate-key secret/tidegate-ca pvc/data-tidegate-postgres-0 service/tidegate-proxy -o jsonpath={.items[*].metadata.uid}",
    );
  const before = await kept();

  await helm("uninstall tidegate -n tidegate");
  expect(await kept()).toBe(before);
  // Left behind, it would hold up the deletion of every namespace.
  await expect.poll(() => kubectl("get apiservices -o name")).not.toContain("api.tidegate.dev");
  // With no operator the webhook fails closed, for sandboxes only.
  const webhooks = await template("--show-only=templates/webhooks.yaml");
  await run("kubectl", ["create", "-f", "-"], webhooks);
  const create = (labels) =>
    run("kubectl", ["create", "--dry-run=server", "-f", "-"], JSON.stringify(podOf({ name: "early", labels })));
  await expect.poll(() => create(SANDBOX).catch(String)).toContain('failed calling webhook "sandboxes.tidegate.dev"');
  expect(await create({})).toContain("created");
  await run("kubectl", ["delete", "-f", "-"], webhooks);
  await kubectl("-n tidegate delete secret tidegate-passwords tidegate-servers");

  const { originAuthority } = inject("testbed");
  async function issue(host: string) {
    const { cert, key } = await issueLeaf(await loadAuthority(originAuthority), [host]);
    await secret("api-tls", { "tls.crt": cert, "tls.key": key });
  }
  await issue("other.test");
  await install(
    ...(await externalServers()),
    "--set=sandboxes.podSelector=acme.test/agent=yes,sandboxes.userAnnotation=acme.test/owner,api.tlsSecret=api-tls",
    "--set=operator.replicas=1,dataplane.replicas=1",
    "--set=parentProxy.url=,parentProxy.credentialsSecret.name=,parentProxy.direct=null",
  );
  const acme = await startPod({
    name: "acme",
    labels: { "acme.test/agent": "yes" },
    annotations: { "acme.test/owner": "cy@example.com" },
  });
  expect(await ada.curl(ORDER)).toMatchObject({ status: 403, error: "unidentified_sandbox" });
  expect(await logOf((await replicas("dataplane"))[0].name)).toContainEqual(
    expect.objectContaining({ event: "bus_connected" }),
  );
  const other = await apiAs(await tokenOf("team-a"), originAuthority.certificate);
  await expect(other.call("")).rejects.toMatchObject({ cause: { code: "ERR_TLS_CERT_ALTNAME_INVALID" } });
  await issue("tidegate-api.tidegate.svc");
  const approved = acme.curl(`${ORDER}/refund`, "--json", '{"amount":8}');
  const { id, user } = await other.pending("team-a");
  expect(user).toBe("cy@example.com");
  await other.decide("team-a", id, "APPROVED");
  expect((await approved).status).toBe(200);

  // Back on the bundled servers, with new passwords and certificates, and the old data. The first sandbox has run throughout.
  await install();
  await settled();
  expect((await (await apiAs(await tokenOf("team-a"))).call(`/team-a/approvals/${earlier.id}`)).body.decision).toBe(
    "REJECTED",
  );
  expect((await ada.curl(ORDER)).status).toBe(200);
  expect(origin.requests.at(-1).authorization).toBe("Bearer example-shop-token");
}, 420_000);

// Installs Tidegate and the examples, as docs/guides/install.md says, or brings them up to date. A test file puts back what it changes.
// If the platform team's story is among the tests, this installs the released version, and that one upgrades it.
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createLog } from "../../../lib/log.ts";
import { createAuthority } from "../../../lib/pki/authority.ts";
import { bindKey, generateKey, Keyring } from "../../../lib/store/keyring.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { startNats } from "../../support/nats.ts";
import { startPostgres } from "../../support/postgres.ts";
import { runSquid } from "../../support/rig/squid.ts";
import {
  ADDRESS,
  EGRESS,
  install,
  installFrom,
  NODE,
  ORIGIN_CA,
  PARENT_LOGIN,
  PARENT_PORT,
  STATE,
  STORY,
  VENDOR_HOSTS,
} from "./chart.ts";
import { aggregated, apply, kubectl, run, settled, waitReady } from "./kubectl.ts";

/** For the tests that run a role outside the cluster. The database has been written under a key that nobody has. */
async function startServers() {
  const [postgres, nats] = await Promise.all([startPostgres({ host: NODE }), startNats({ host: NODE })]);
  const db = await openPostgres(postgres.url, createLog());
  await bindKey(db, new Keyring(generateKey())).finally(() => db.destroy());
  return { postgres, nats };
}

/** The company's proxy. It alone resolves the vendors' names, which lead to the tests' origin. */
function startSquid() {
  const settings = () => `http_port ${NODE}:${PARENT_PORT}`;
  return runSquid({ names: VENDOR_HOSTS, address: ADDRESS, nameserver: NODE, login: PARENT_LOGIN, settings });
}

async function installEverything(released: boolean) {
  // The testbed has no StorageClass.
  const path = join(STATE, "postgres");
  mkdirSync(path, { recursive: true });
  chmodSync(path, 0o777);
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  const spec = { capacity: { storage: "8Gi" }, accessModes: ["ReadWriteOnce"], hostPath: { path } };
  await apply(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "tidegate", labels } },
    { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: "postgres" }, spec },
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace: "tidegate", name: "parent-proxy" },
      stringData: PARENT_LOGIN,
    },
  );
  const chart = released && `${(await run("hack/build-released", [])).trim()}/charts/tidegate`;
  await Promise.all([
    chart ? installFrom(chart, "released") : install(),
    kubectl("delete pods -A -l tidegate.dev/mode"),
  ]);
  // On a testbed that is kept, the replicas before these may be of another version.
  await settled();
  await kubectl(`apply -f examples/cluster${released ? "" : ` -f ${EGRESS}`}`);
  await Promise.all([
    waitReady("tidegate --all --all-namespaces"),
    waitReady("pods -A -l tidegate.dev/mode"),
    released || aggregated(),
  ]);
}

export default async function setup({ provide, vitest }) {
  const server = await kubectl("config view --minify -o jsonpath={..server}").catch(() => "");
  if (server !== `https://${NODE}:6443`) throw new Error("These tests change the cluster; run hack/test-cluster.");

  const saved = join(STATE, "origin-ca.json");
  if (!existsSync(saved)) writeFileSync(saved, JSON.stringify(await createAuthority()));
  const originAuthority = JSON.parse(readFileSync(saved, "utf8"));
  writeFileSync(ORIGIN_CA, originAuthority.certificate);

  const started = performance.now();
  const story = vitest.state.getPaths().some((path) => path.endsWith(STORY)) && !vitest.config.testNamePattern;
  const [squid] = await Promise.all([startSquid(), installEverything(story)]);
  console.log(`The chart and the examples were ready after ${Math.round((performance.now() - started) / 1000)} s.`);
  const { postgres, nats } = await startServers();
  provide("testbed", {
    state: STATE,
    originAuthority,
    databaseUrl: postgres.url,
    natsUrl: nats.url,
    parentLog: squid.log,
  });
  return async () => {
    await Promise.all([postgres.stop(), nats.stop(), squid.stop()]);
  };
}

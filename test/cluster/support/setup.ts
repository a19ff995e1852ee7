// Installs Tidegate and the examples, as docs/install.md says, or brings them up to date. A test file puts back what it changes.
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createLog } from "../../../lib/log.ts";
import { createAuthority } from "../../../lib/pki/authority.ts";
import { bindKey, generateKey, Keyring } from "../../../lib/store/keyring.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { startNats } from "../../support/nats.ts";
import { startPostgres } from "../../support/postgres.ts";
import { install, NODE, ORIGIN_CA, STATE } from "./chart.ts";
import { aggregated, apply, kubectl, settled, waitReady } from "./kubectl.ts";

/** For the tests that run a role outside the cluster. The database has been written under a key that nobody has. */
async function startServers() {
  const [postgres, nats] = await Promise.all([startPostgres({ host: NODE }), startNats({ host: NODE })]);
  const db = await openPostgres(postgres.url, createLog());
  await bindKey(db, new Keyring(generateKey())).finally(() => db.destroy());
  return { postgres, nats };
}

async function installEverything() {
  // The testbed has no StorageClass.
  const path = join(STATE, "postgres");
  mkdirSync(path, { recursive: true });
  chmodSync(path, 0o777);
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  const spec = { capacity: { storage: "8Gi" }, accessModes: ["ReadWriteOnce"], hostPath: { path } };
  await apply(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "tidegate", labels } },
    { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: "postgres" }, spec },
  );
  await Promise.all([install(), kubectl("delete pods -A -l tidegate.dev/mode")]);
  await kubectl("apply -f examples/cluster -f test/cluster/support/egress.yaml");
  await Promise.all([
    waitReady("tidegate --all --all-namespaces"),
    waitReady("pods -A -l tidegate.dev/mode"),
    settled(),
    aggregated(),
  ]);
}

export default async function setup({ provide }) {
  const server = await kubectl("config view --minify -o jsonpath={..server}").catch(() => "");
  if (server !== `https://${NODE}:6443`) throw new Error("These tests change the cluster; run hack/test-cluster.");

  const saved = join(STATE, "origin-ca.json");
  if (!existsSync(saved)) writeFileSync(saved, JSON.stringify(await createAuthority()));
  const originAuthority = JSON.parse(readFileSync(saved, "utf8"));
  writeFileSync(ORIGIN_CA, originAuthority.certificate);

  const started = performance.now();
  await installEverything();
  console.log(`The chart and the examples were ready after ${Math.round((performance.now() - started) / 1000)} s.`);
  const { postgres, nats } = await startServers();
  provide("testbed", { state: STATE, originAuthority, databaseUrl: postgres.url, natsUrl: nats.url });
  return async () => {
    await Promise.all([postgres.stop(), nats.stop()]);
  };
}

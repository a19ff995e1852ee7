// Installs Tidegate and the examples once, as docs/install.md says. A test file puts back what it changes.
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createAuthority } from "../../../lib/pki/authority.ts";
import { startNats } from "../../support/nats.ts";
import { startPostgres } from "../../support/postgres.ts";
import { helm, kubectl, waitReady } from "./kubectl.ts";

/** Where pods reach the servers that the tests start. */
const NODE = "10.200.0.1";

export default async function setup({ provide }) {
  const state = dirname(process.env.KUBECONFIG ?? "");
  const server = await kubectl("config view --minify -o jsonpath={..server}").catch(() => "");
  if (server !== `https://${NODE}:6443`) throw new Error("These tests change the cluster; run hack/test-cluster.");

  const postgres = await startPostgres({ host: NODE });
  const nats = await startNats({ host: NODE });
  const originAuthority = await createAuthority();
  const upstreamCa = join(state, "origin-ca.pem");
  writeFileSync(upstreamCa, originAuthority.certificate);
  provide("testbed", { state, originAuthority, databaseUrl: postgres.url, natsUrl: nats.url });

  await kubectl("create namespace tidegate");
  await kubectl("label namespace tidegate pod-security.kubernetes.io/enforce=restricted");
  const urls = [`--from-literal=database-url=${postgres.url}`, `--from-literal=nats-url=${nats.url}`];
  await kubectl("-n tidegate create secret generic tidegate-connections", ...urls);
  await helm(
    "install tidegate charts/tidegate -n tidegate --set image.repository=localhost/tidegate,image.tag=test --wait",
    ...["--timeout=180s", `--set-file=upstreamCA=${upstreamCa}`],
  );
  await kubectl("apply -f examples/cluster");
  await waitReady("tidegate --all --all-namespaces");
  for (const namespace of ["team-a", "team-b"]) await waitReady(`-n ${namespace} pod/agent`);

  return async () => {
    await Promise.all([postgres.stop(), nats.stop()]);
  };
}

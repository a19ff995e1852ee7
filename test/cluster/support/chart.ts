import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { helm } from "./kubectl.ts";

/** Where pods reach the servers that the tests start. */
export const NODE = "10.200.0.1";
export const STATE = dirname(process.env.KUBECONFIG ?? "");
export const ORIGIN_CA = join(STATE, "origin-ca.pem");

/** Global, so that the gate allows it. It is given to the testbed's own interface, and nothing routes out of there. */
export const ADDRESS = "11.0.0.1";

/** These go through the parent proxy. The examples' hosts are reached directly. */
export const VENDOR_HOSTS = ["api.github.com", "github.com"];
export const PARENT_PORT = 3128;
export const PARENT_LOGIN = { username: "egress", password: "parent-password" };

export const EGRESS = "test/cluster/support/egress.yaml";
/** The test that begins with the released version. It runs first. */
export const STORY = "test/cluster/platform-team.test.ts";

export const installFrom = (chart: string, tag: string, ...flags: string[]) =>
  helm(
    `upgrade --install tidegate ${chart} -n tidegate --reset-values --wait --timeout=300s`,
    `--set=image.repository=localhost/tidegate,image.tag=${tag}`,
    "--set=postgresql.image=localhost/servers:test,nats.image=localhost/servers:test",
    `--set-file=upstreamCA=${ORIGIN_CA}`,
    ...flags,
  );

/** Installs or upgrades the chart with the testbed's images and parent proxy, and no other values than `flags`. */
export function install(...flags: string[]) {
  const build = readFileSync(join(STATE, "build"), "utf8").trim();
  return installFrom(
    "charts/tidegate",
    "test",
    `--set-string=operator.podAnnotations.build=${build},dataplane.podAnnotations.build=${build}`,
    `--set=parentProxy.url=http://${NODE}:${PARENT_PORT},parentProxy.credentialsSecret.name=parent-proxy`,
    "--set=parentProxy.direct={test}",
    ...flags,
  );
}

import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { helm } from "./kubectl.ts";

/** Where pods reach the servers that the tests start. */
export const NODE = "10.200.0.1";
export const STATE = dirname(process.env.KUBECONFIG ?? "");
export const ORIGIN_CA = join(STATE, "origin-ca.pem");

/** Installs or upgrades the chart with the testbed's images and no other values than `flags`. */
export function install(...flags: string[]) {
  const build = readFileSync(join(STATE, "build"), "utf8").trim();
  return helm(
    "upgrade --install tidegate charts/tidegate -n tidegate --reset-values --wait --timeout=300s",
    "--set=image.repository=localhost/tidegate,image.tag=test",
    "--set=postgresql.image=localhost/servers:test,nats.image=localhost/servers:test",
    `--set-string=operator.podAnnotations.build=${build},dataplane.podAnnotations.build=${build}`,
    `--set-file=upstreamCA=${ORIGIN_CA}`,
    ...flags,
  );
}

// What the webhook, the firewall, the sidecar and the CA's controller must agree on.
import { GROUP } from "../../crds/names.ts";

/** The generation of the newest root when the sandbox was made, or NO_CA. */
export const CA_LABEL = `${GROUP}/ca`;
export const NO_CA = "none";

export const TRUST_CONFIG_MAP = "tidegate-ca";
export const TRUST_DIR = "/etc/tidegate";
export const TRUST_FILES = {
  /** Tidegate's roots alone. */
  ca: "ca.crt",
  /** Those and the upstream CAs, for runtimes that add a file to their own roots. */
  extra: "extra.crt",
  /** Those and the public roots. */
  bundle: "bundle.crt",
  /** The bundle, for Java. */
  trustStore: "truststore.p12",
  /** The generation of the newest root in the other files. */
  generation: "generation",
} as const;

/** Where a sandbox's clients find them. */
export const TRUST_PATHS = {
  caFile: `${TRUST_DIR}/${TRUST_FILES.extra}`,
  bundleFile: `${TRUST_DIR}/${TRUST_FILES.bundle}`,
  trustStoreFile: `${TRUST_DIR}/${TRUST_FILES.trustStore}`,
};

/** Above Linux's ephemeral range, so that no outgoing connection holds one. Only `health` is not on loopback. */
export const SIDECAR_PORTS = { health: 61000, dns: 61001, firstCarrier: 61002 } as const;

/** Each port whose traffic the sidecar carries, and the loopback port that it is redirected to. */
export function carriedPorts(listed: number[]): { port: number; carrier: number }[] {
  const ports = [...new Set([80, 443, ...listed])].sort((a, b) => a - b);
  return ports.map((port, index) => ({ port, carrier: SIDECAR_PORTS.firstCarrier + index }));
}

/** Where a container checks in with `up --docker`. */
export const CHECK_IN_PORT = 8082;

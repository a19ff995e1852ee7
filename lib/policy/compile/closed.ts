// What is served in place of a configuration that could not be compiled. The one before it must not stay, since the
// change may forbid something.
import { type ClusterConfig, CONFIG_VERSION, type NamespaceConfig, type Tenant } from "../model/config.ts";
import { type ClusterInput, compileCluster } from "./cluster.ts";

export const NOT_COMPILED = "its configuration could not be compiled";
export const TOO_LARGE = "its configuration is too large";

export function closedNamespace(tenant: Tenant, why: string): NamespaceConfig {
  return { version: CONFIG_VERSION, ...tenant, targets: [], closed: why };
}

/** One closed policy selects every sandbox. */
export function closedCluster(
  ranges: Pick<ClusterInput, "internalCidrs" | "clusterCidrs">,
  why: string,
): ClusterConfig {
  const { config } = compileCluster({ ...ranges, policies: [], secrets: new Map() });
  const nothing = { deny: [], allow: [], internal: [], privateMCP: [], socks5: false };
  const approvals = { timeoutSeconds: 0, requireSessionTag: false };
  return {
    ...config,
    egressPolicies: [{ name: "(all)", priority: 0, closed: why, trustCA: true, approvals, ...nothing }],
  };
}

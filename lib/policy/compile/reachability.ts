import { isIP } from "node:net";
import { reachOf } from "../../destination/address.ts";
import { matchEgress, mayIntercept, privatePermit, serviceOf } from "../match/egress.ts";
import type { ClusterConfig, EgressConfig, TargetConfig, Tenant, UrlPattern } from "../model/config.ts";
import { selects, selectsAll } from "../model/selector.ts";

function obstacle(egress: EgressConfig, tenant: Tenant, target: TargetConfig, url: UrlPattern): string | undefined {
  const egressMatch = matchEgress(
    egress,
    url,
    egress.allow.filter(({ preset }) => preset === "apps"),
  );
  if (egressMatch.kind === "excluded") return "does not allow it";
  if (!mayIntercept(egress, egressMatch)) return "never intercepts it";
  const isPrivate = serviceOf(url.host) !== undefined || (isIP(url.host) !== 0 && reachOf(url.host) !== "global");
  if (!isPrivate || egressMatch.internal) return undefined;
  if (target.kind !== "MCPServer") return "has no internal entry for it";
  const permit = privatePermit(egress, tenant.name, target, url.host);
  if (permit.kind === "global") return "has neither an internal entry nor privateMCP for it";
  return permit.kind === "service" && permit.addresses.length === 0
    ? "allows only a Service with a cluster IP and a selector there, and there is none"
    : undefined;
}

/** The EgressPolicies that some pod of the namespace could be under. */
export function possiblePolicies(cluster: ClusterConfig, tenant: Tenant): EgressConfig[] {
  const selecting = cluster.egressPolicies.filter((policy) => selects(policy.namespaceSelector, tenant.labels));
  const forEveryPod = selecting.findIndex(({ podSelector }) => selectsAll(podSelector));
  return forEveryPod < 0 ? selecting : selecting.slice(0, forEveryPod + 1);
}

/** Says why, if no EgressPolicy lets any sandbox of the namespace reach one of a target's URLs. */
export function whyUnreachable(cluster: ClusterConfig, tenant: Tenant, target: TargetConfig): string | undefined {
  const possible = possiblePolicies(cluster, tenant);
  const last = possible.at(-1);
  if (!last) return `no EgressPolicy selects namespace ${tenant.name}; ask the platform team for one`;
  const url = target.urls.find(
    (any) => !any.other && possible.every((policy) => obstacle(policy, tenant, target, any)),
  );
  return (
    url &&
    `no sandbox can reach ${url.host}:${url.port}: EgressPolicy "${last.name}" ${obstacle(last, tenant, target, url)}`
  );
}

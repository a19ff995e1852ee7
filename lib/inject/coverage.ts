// The platform decides where the gate may intercept. An entry only chooses among those hosts.
import { matchEgress, mayIntercept } from "../policy/match/egress.ts";
import type { EgressConfig } from "../policy/model/config.ts";
import type { EntryHost, InjectEntry } from "./entry.ts";
import { invalid } from "./parse.ts";

const WHY = {
  egress_policy_invalid: "is invalid",
  host_denied: "denies it",
  host_not_allowed: "has no rule or internal entry that covers it",
  port_not_allowed: "does not allow that port there",
};

/** *.suffix is judged as a name under that suffix which has no rule of its own. */
function gapAt(egress: EgressConfig, host: string, port: number): string | undefined {
  const egressMatch = matchEgress(egress, { host, port });
  if (egressMatch.kind === "excluded") return WHY[egressMatch.reason];
  if (mayIntercept(egress, egressMatch)) return undefined;
  return egress.trustCA ? "has intercept: Never for it" : "has trustCA: false, so nothing is intercepted";
}

/** A host without a port is covered if it is at any port. */
function gapFor(egress: EgressConfig, { host, port }: EntryHost): string | undefined {
  const named = [...egress.allow.flatMap(({ ports = [] }) => ports), ...egress.internal.map((entry) => entry.port)];
  const gaps = [...new Set(port === undefined ? [443, ...named] : [port])].map((any) => gapAt(egress, host, any));
  if (gaps.includes(undefined)) return undefined;
  return gaps.find((gap) => gap !== WHY.port_not_allowed) ?? gaps[0];
}

/** Throws unless the gate could apply the entry at each of its hosts. */
export function checkCoverage({ name, hosts }: InjectEntry, egress: EgressConfig | undefined): void {
  if (!egress) throw invalid(name, "hosts cannot be intercepted, because no EgressPolicy selects the sandbox");
  for (const [index, host] of hosts.entries()) {
    const gap = gapFor(egress, host);
    if (gap)
      throw invalid(name, `hosts[${index}] cannot be intercepted, because the EgressPolicy ${egress.name} ${gap}`);
  }
}

// From the hosts that were reached to an allow list. It only ever narrows what the namespace's sandboxes may reach.
import type { AllowRule, EgressPolicySpec, InternalEntry } from "../../crds/egress-policy.ts";
import { parseAuthority } from "../destination/host.ts";
import { possiblePolicies } from "../policy/compile/reachability.ts";
import { matchEgress } from "../policy/match/egress.ts";
import type { ClusterConfig, EgressConfig, Tenant } from "../policy/model/config.ts";
import { type Evidence, evidenceOf, unusedName } from "./suggestion.ts";
import { BLOCKED, type Tally } from "./tallies.ts";

const MAX_ALLOW = 1024;
const MAX_INTERNAL = 256;
const LOWEST = -(2 ** 31);

export interface HostSuggestion {
  /** HOST:PORT. */
  destination: string;
  /** Empty, with no `internal`, where nothing is proposed. */
  allow: (Pick<AllowRule, "host"> & Partial<AllowRule>)[];
  internal?: InternalEntry;
  why?: string;
  evidence: Evidence;
}

export interface EgressSuggestion {
  name: string;
  /** The policy that serves the namespace's pods now, unless a podSelector takes them. */
  narrows: string;
  /** False if no priority lies between that one's and those of the policies that come before it. */
  takesOver: boolean;
  settings: Pick<EgressPolicySpec, "priority" | "podSelector" | "socks5" | "trustCA" | "approvals">;
  hosts: HostSuggestion[];
}

function propose(egress: EgressConfig, { scope, name }: Tally): Omit<HostSuggestion, "destination" | "evidence"> {
  const endpoint = parseAuthority(name);
  if (!endpoint) return { allow: [], why: "these are further hosts, for which there was no room" };
  if (scope === BLOCKED) return { allow: [], why: "these attempts were blocked" };
  const egressMatch = matchEgress(egress, endpoint);
  if (egressMatch.kind === "excluded") return { allow: [], why: `${egress.name} does not allow it now` };
  const allow = egressMatch.rules.map(({ methods, intercept, tcp, secret }) => ({
    host: endpoint.host,
    ports: [endpoint.port],
    ...(methods && { methods }),
    ...(secret ? { intercept: "Always" as const } : intercept !== "Inject" && { intercept }),
    ...(tcp && { tcp }),
  }));
  // The Secret is the platform's, and a tenant's auditor may read this.
  const why = egressMatch.rules.some(({ secret }) => secret) ? `copy its secret from ${egress.name}` : undefined;
  return { allow, internal: egressMatch.internal, why };
}

export function suggestEgress(cluster: ClusterConfig, tenant: Tenant, tallies: Tally[]): EgressSuggestion | null {
  const [egress, previous] = possiblePolicies(cluster, tenant).toReversed();
  if (!egress) return null;
  const room = { allow: MAX_ALLOW, internal: MAX_INTERNAL };
  const hosts = tallies.map((tally): HostSuggestion => {
    const proposal = propose(egress, tally);
    room.allow -= proposal.allow.length;
    room.internal -= Number(proposal.internal !== undefined);
    const fits = proposal.allow.length === 0 || (room.allow >= 0 && (!proposal.internal || room.internal >= 0));
    const outcome = fits ? proposal : { allow: [], why: "an EgressPolicy has no room for it" };
    return { destination: tally.name, ...outcome, evidence: evidenceOf(tally) };
  });
  const { name, podSelector, socks5, trustCA, approvals } = egress;
  // It must not take pods from a policy that comes earlier, which may be stricter.
  const takesOver = egress.priority + 1 < (previous?.priority ?? -LOWEST);
  const priority = takesOver ? egress.priority + 1 : LOWEST;
  const own = unusedName(`suggested-${tenant.name}`, cluster.egressPolicies);
  return {
    name: own,
    narrows: name,
    takesOver,
    settings: { priority, podSelector, socks5, trustCA, approvals },
    hosts,
  };
}

import { formatTarget } from "../approvals/approval.ts";
import { type ClusterConfig, isShared, type NamespaceConfig } from "../policy/model/config.ts";
import { type PolicySuggestion, suggestPolicy } from "./suggest-actions.ts";
import { type EgressSuggestion, suggestEgress } from "./suggest-egress.ts";
import { ANSWERED, ANSWERED_READ, BLOCKED, REACHED, type Tally } from "./tallies.ts";

export interface Suggestions {
  namespace: string;
  policies: PolicySuggestion[];
  egress: EgressSuggestion | null;
}

/** `threshold` is how many decisions by people it takes to turn an ASK into ALWAYS or DENY. */
export function suggest(
  cluster: () => ClusterConfig,
  config: NamespaceConfig,
  tallies: Tally[],
  threshold: number,
): Suggestions {
  const within = (scope: string): Tally[] => tallies.filter((tally) => tally.scope === scope);
  const policies = config.targets.flatMap((target) => {
    const own = within(formatTarget(target));
    // A namespace can only tighten a shared app.
    return own.length > 0 && !isShared(target) ? suggestPolicy(target, own, threshold) : [];
  });
  const hosts = [ANSWERED, ANSWERED_READ, REACHED, BLOCKED].flatMap(within);
  return {
    namespace: config.name,
    policies,
    egress: hosts.length > 0 ? suggestEgress(cluster(), config, hosts) : null,
  };
}

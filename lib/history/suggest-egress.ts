// From the hosts that were reached to an allow list. It allows nothing that a rule or a person has not allowed.
import type { AllowRule, EgressPolicySpec, InternalEntry, RuleSecret } from "../../crds/egress-policy.ts";
import { parseAuthority } from "../destination/host.ts";
import { possiblePolicies } from "../policy/compile/reachability.ts";
import type { PresetScope } from "../policy/judge/presets.ts";
import { presetsAt } from "../policy/judge/presets.ts";
import { matchEgress } from "../policy/match/egress.ts";
import { openPolicySet } from "../policy/match/policy-set.ts";
import type { AllowConfig, ClusterConfig, NamespaceConfig, RuleSecretConfig } from "../policy/model/config.ts";
import { type Evidence, evidenceOf, unusedName } from "./suggestion.ts";
import { ANSWERED, ANSWERED_READ, BLOCKED, OVERFLOW, REACHED, type Tally } from "./tallies.ts";

const MAX_ALLOW = 1024;
const MAX_INTERNAL = 256;
const LOWEST = -(2 ** 31);

export interface HostSuggestion {
  /** HOST:PORT, or only the host where people were asked about it. */
  destination: string;
  /** Empty, with no `internal`, where nothing is proposed. */
  allow: Partial<AllowRule>[];
  /** Set if people have refused the host. */
  deny?: string;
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
  /** Set if the present policy's `deny`, `privateMCP` or secrets are left out, so that this must not be applied. */
  incomplete?: boolean;
  settings: Pick<
    EgressPolicySpec,
    "priority" | "podSelector" | "socks5" | "trustCA" | "approvals" | "deny" | "privateMCP"
  >;
  hosts: HostSuggestion[];
  /** The presets and ASK rules of the policy that it replaces. */
  kept: Partial<AllowRule>[];
}

type Proposal = Omit<HostSuggestion, "destination" | "evidence">;

const none = (why: string): Proposal => ({ allow: [], why });

const writtenSecret = ({ header, template, env, name, key }: RuleSecretConfig): RuleSecret => ({
  header,
  template,
  ...(env && { env }),
  secretKeyRef: { name, key },
});

function written({ host, when, ports, policy, methods, intercept, tcp, secret }: AllowConfig): Partial<AllowRule> {
  return {
    host,
    ...(when && { when }),
    ...(ports && { ports }),
    ...(policy === "ASK" && { policy }),
    ...(methods && { methods }),
    ...(intercept !== "Inject" && { intercept }),
    ...(secret && { secret: writtenSecret(secret) }),
    ...(tcp && { tcp }),
  };
}

/** The strictest answer about a host decides. */
function fromAnswers(scope: PresetScope, tally: Tally, all: Tally[]): Proposal {
  const { egress } = scope;
  const { name: host } = tally;
  const [full, read] = [ANSWERED, ANSWERED_READ].map((any) =>
    all.find((one) => one.scope === any && one.name === host),
  );
  const ports = egress.allow.flatMap((rule) => rule.ports ?? []);
  const matches = [...new Set([443, ...ports])].map((port) => matchEgress(egress, { host, port }));
  const rules = [...new Set(matches.flatMap((match) => (match.kind === "admitted" ? match.rules : [])))];
  if (!rules.some(({ policy }) => policy === "ASK")) return none(`${egress.name} does not ask about it now`);
  if (full?.rejected) {
    if (tally !== full) return none("it has also been rejected");
    const urls = [...(scope.cluster.registries ?? []), ...scope.policySet.config.targets.flatMap((any) => any.urls)];
    const covered = [{ port: 443 }, ...urls].some(({ port }) => presetsAt(scope, { host, port }).length > 0);
    return covered ? none("to deny it would end what a preset allows there") : { allow: [], deny: host };
  }
  if (rules.some(({ when }) => when)) return none(`${egress.name} lets it depend on what an agent has done`);
  if (read && tally !== read) return none("it has also been allowed for reading only");
  if (tally.approved === 0) return none("nobody has answered");
  if (read && !egress.trustCA) return none("reading only needs interception");
  const allow = rules.flatMap((rule): AllowConfig | AllowConfig[] => {
    if (rule.policy !== "ASK" || !read) return { ...rule, host, policy: "ALWAYS" };
    const methods = ["GET", "HEAD"].filter((method) => rule.methods?.includes(method) ?? true);
    const reading: AllowConfig = { ...rule, host, policy: "ALWAYS", methods, intercept: "Always", tcp: false };
    // Its other methods must not fall to a later rule.
    return [...(methods.length > 0 ? [reading] : []), ...(rule.methods ? [{ ...rule, host }] : [])];
  });
  return { allow: allow.map(written), why: `NEW: people have allowed it${read ? " for reading only" : ""}` };
}

function propose(scope: PresetScope, tally: Tally, all: Tally[]): Proposal {
  const { egress } = scope;
  if (tally.name === OVERFLOW) return none("these are further hosts, for which there was no room");
  if (tally.scope === BLOCKED) return none("these attempts were blocked");
  const endpoint = parseAuthority(tally.name);
  if (tally.scope !== REACHED || !endpoint) return fromAnswers(scope, tally, all);
  const egressMatch = matchEgress(egress, endpoint, presetsAt(scope, endpoint));
  if (egressMatch.kind === "excluded") return none(`${egress.name} does not allow it now`);
  const { rules, internal } = egressMatch;
  if (rules.every(({ policy }) => policy === "ASK")) return none("a preset or a person's answer let it through");
  const allow = rules.map((rule) => written({ ...rule, host: endpoint.host, ports: [endpoint.port] }));
  return { allow, internal };
}

/**
 * It keeps the present policy's `methods`, `intercept`, `tcp`, secrets, `internal` entries and settings, and takes a
 * priority one above it. Where that would take pods from a policy with a `podSelector`, it gets the lowest.
 */
export function suggestEgress(
  cluster: ClusterConfig,
  tenant: NamespaceConfig,
  tallies: Tally[],
): EgressSuggestion | null {
  const [egress, previous] = possiblePolicies(cluster, tenant).toReversed();
  if (!egress) return null;
  const scope = { cluster, egress, policySet: openPolicySet(tenant) };
  const kept = egress.allow.flatMap((rule) =>
    rule.preset
      ? { preset: rule.preset, ...(rule.when && { when: rule.when }) }
      : rule.policy === "ASK"
        ? written(rule)
        : [],
  );
  const room = { allow: MAX_ALLOW - kept.length, internal: MAX_INTERNAL };
  const hosts = tallies.map((tally): HostSuggestion => {
    const proposal = propose(scope, tally, tallies);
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
  const listed = (list: string[]): string[] | undefined => (list.length > 0 ? list : undefined);
  const deny = listed(egress.deny.filter((host) => !cluster.ownHosts?.includes(host)));
  return {
    name: own,
    narrows: name,
    takesOver,
    settings: { priority, podSelector, socks5, trustCA, approvals, deny, privateMCP: listed(egress.privateMCP) },
    hosts,
    kept,
  };
}

/** For one who may not read EgressPolicies, such as a tenant's auditor. */
export function withoutPlatformDetails(suggestion: EgressSuggestion): EgressSuggestion {
  const { deny, privateMCP, ...settings } = suggestion.settings;
  const rules = [...suggestion.kept, ...suggestion.hosts.flatMap(({ allow }) => allow)];
  if (!deny && !privateMCP && !rules.some(({ secret }) => secret)) return suggestion;
  const bare = (some: Partial<AllowRule>[]): Partial<AllowRule>[] => some.map(({ secret: _, ...rule }) => rule);
  const hosts = suggestion.hosts.map((host) => ({ ...host, allow: bare(host.allow) }));
  return { ...suggestion, incomplete: true, settings, hosts, kept: bare(suggestion.kept) };
}

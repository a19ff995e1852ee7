// Compiled configuration: plain JSON, written by the compiler and read by the data plane.
import type { CredentialPlaces, LabelSelector, Policy } from "../../../crds/common.ts";
import type { AllowRule, ApprovalSettings, InternalEntry } from "../../../crds/egress-policy.ts";
import type { Action, Lookup, Match, Matching } from "../../../crds/external-app.ts";
import type { Rule, TargetRef } from "../../../crds/gated-action-policy.ts";
import type { TokenUsage } from "../../../crds/usage.ts";
import type { CredentialConfig, Fields, PersonalConfig } from "./credential-config.ts";

/** A data plane serves its own version and the two next to it, so a version only adds fields; see `configIn`. */
export const CONFIG_VERSION = 2;

/**
 * A Secret holds 1 MiB. A namespace that compiles to more than this is closed.
 * @limit configuration :: A namespace, compiled :: {MAX_CONFIG_BYTES} :: Policies in Audit mode are left out, and then
 * the namespace is closed
 * @limit configuration :: All EgressPolicies, compiled :: {MAX_CONFIG_BYTES} :: A policy that no longer fits allows
 * nothing
 */
export const MAX_CONFIG_BYTES = 900 * 1024;

export interface Tenant {
  name: string;
  uid: string;
  labels: Record<string, string>;
}

export interface NamespaceConfig extends Tenant {
  version: number;
  /** The first version that overlooks none of its restrictions. */
  needsVersion?: number;
  /** Why every request from the namespace is refused. */
  closed?: string;
  targets: TargetConfig[];
  /** A digest of the floors that select it, so that whoever watches it hears when they change. */
  floors?: string;
}

export interface CompiledMatch extends Match {
  /** Params that are a header's values, joined by commas, for an API that names its operation there. */
  headerParams?: Record<string, string>;
}

export interface TargetConfig extends TargetRef {
  displayName: string;
  urls: UrlPattern[];
  /** Why every request to the target is DENY. */
  closed?: string;
  /** What the conditions of a closed target ask about. It is still recorded, for when the target is mended. */
  remembers?: string[];
  /** Who may use the target; everyone if absent. */
  users?: string[];
  /** The sandboxes for which it exists; all if absent. */
  podSelector?: LabelSelector;
  /** Set for a floor in Audit mode. */
  observes?: boolean;
  /** The built-in catalog, which is named and not copied. */
  provider?: string;
  /** The target's own actions. `actionsOf` adds the catalog's. */
  actions: Action[];
  /** Likewise its own. */
  lookups?: Lookup[];
  usage?: TokenUsage[];
  matching?: Matching;
  policies: PolicyConfig[];
  credential: CredentialConfig;
  /** The target's own. `placesAt` adds the catalog's, those of its auth and the usual ones. */
  credentialPlaces?: CredentialPlaces;
  passCredentials?: boolean;
  /** Variables that hold a placeholder in the sandbox. */
  env: string[];
  /** What they hold, if not the plain placeholder. */
  placeholder?: string;
  /** Set for an MCP server whose tools are not remembered. */
  trustToolChanges?: boolean;
  /** The cluster addresses of the Service that an MCP server's URL names. */
  serviceAddresses?: string[];
}

/** A shared app or a floor. */
export interface ClusterTarget extends TargetConfig {
  namespaceSelector?: LabelSelector;
  /** The floors without which a shared app is closed. */
  requiredPolicies?: string[];
}

export const isShared = ({ kind }: TargetRef): boolean => kind === "ClusterExternalApp";
export const isFloor = ({ kind }: TargetRef): boolean => kind === "ClusterActionPolicy";

/** How a user's own credential is used, if it is. None takes the place of a shared app's, or fills in for it. */
export const personalOf = (target: TargetRef & Pick<TargetConfig, "credential">): PersonalConfig | undefined =>
  isShared(target) && target.credential.state !== "unconnected" ? undefined : target.credential.personal;

export interface UrlPattern {
  scheme: "http" | "https";
  host: string;
  port: number;
  path: string;
  /** Whether `path` is followed by a `*`. */
  prefix: boolean;
  /** Whether only git's requests under the URL count. */
  git?: boolean;
  /** What a path may have in front of the catalog's routes, longest first. */
  mounts?: string[];
  /** It is among its provider's otherUrls, and nobody has written it. */
  other?: boolean;
}

export interface PolicyConfig {
  name: string;
  users?: string[];
  podSelector?: LabelSelector;
  audit: boolean;
  /** Set for a namespace's policy on a shared app, whose rules never take the place of a default. */
  tightens?: boolean;
  rules: Rule[];
}

export interface ClusterConfig {
  version: number;
  /** The first version that overlooks none of its restrictions. */
  needsVersion?: number;
  /** What the preset `packages` covers. */
  registries?: UrlPattern[];
  /** In the order in which they are tried. */
  egressPolicies: EgressConfig[];
  sharedApps?: ClusterTarget[];
  floors?: ClusterTarget[];
  /** Ranges that count as internal although their addresses may be global. */
  internalCidrs: string[];
  /** The names of Tidegate's API and console, which are in every policy's `deny` without being written there. */
  ownHosts?: string[];
  /** The cluster's own pod, Service and node ranges. */
  clusterCidrs: string[];
  /** Whether the platform has named its internal IPv6 ranges. Without them no IPv6 origin can be told from a neighbour. */
  ipv6: boolean;
  /** The platform's OAuth clients, by provider. */
  managedClients?: Record<string, Fields>;
}

export interface EgressConfig {
  name: string;
  priority: number;
  namespaceSelector?: LabelSelector;
  podSelector?: LabelSelector;
  /** Why the policy allows nothing. */
  closed?: string;
  deny: string[];
  allow: AllowConfig[];
  internal: Required<InternalEntry>[];
  privateMCP: string[];
  socks5: boolean;
  trustCA: boolean;
  approvals: ApprovalSettings;
}

export interface AllowConfig extends Pick<AllowRule, "preset" | "when"> {
  /** Empty in a preset. */
  host: string;
  policy?: AllowRule["policy"];
  ports?: number[];
  methods?: string[];
  intercept: "Inject" | "Always" | "Never";
  tcp: boolean;
  secret?: RuleSecretConfig;
}

export interface RuleSecretConfig {
  /** The Secret's name. */
  name: string;
  key: string;
  header: string;
  template: string;
  env?: string;
  /** Absent while the Secret or its key is missing. */
  value?: string;
}

export const STRICTNESS: Record<Policy, number> = { ALWAYS: 0, ASK: 1, DENY: 2 };

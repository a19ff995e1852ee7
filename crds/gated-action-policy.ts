import type { LabelSelector, Name, Policy, Resource } from "./common.ts";

/**
 * Says which actions of one ExternalApp or MCPServer are allowed, need a person's approval, or are denied.
 * @shortName gap
 * @column Kind string .spec.targetRef.kind
 * @column Target string .spec.targetRef.name
 * @column Mode string .spec.mode
 */
export type GatedActionPolicy = Resource<"GatedActionPolicy", GatedActionPolicySpec>;

export interface GatedActionPolicySpec {
  /** The app or MCP server, in this namespace or shared with it, that the rules are for. */
  targetRef: PolicyTarget;
  /** Apply only to the sandboxes of these users. @minItems 1 @maxItems 1024 */
  users?: Name[];
  /** Apply only to sandboxes with these labels. */
  podSelector?: LabelSelector;
  /** Audit only logs what the policy would do. @default "Enforce" */
  mode: "Enforce" | "Audit";
  /** The first rule that matches an action wins. Across policies, the strictest wins. @minItems 1 @maxItems 512 */
  rules: Rule[];
}

export interface PolicyTarget {
  /** The kind of the target. */
  kind: "ExternalApp" | "MCPServer" | "ClusterExternalApp";
  /** The name of the target. */
  name: Name;
}

/** Whatever has actions and judges requests. A ClusterActionPolicy does so by a catalog of its own. */
export interface TargetRef {
  kind: PolicyTarget["kind"] | "ClusterActionPolicy";
  name: Name;
}

/**
 * @rule self.policy == 'ASK' || !has(self.grantable) :: grantable belongs only on a rule with policy: ASK
 * @rule self.policy != 'DENY' || !has(self.approvers) :: approvers belong only on a rule that can ask, and not on a DENY
 * @rule self.policy != 'DENY' || !has(self.rateLimit) :: rateLimit belongs only on a rule with policy: ALWAYS or ASK
 */
export interface Rule {
  /** An action's id, an MCP tool's name, or "unspecified". * matches any run of characters. */
  action: Name;
  /** ALWAYS forwards the request, ASK holds it for a person, DENY refuses it. */
  policy: Policy;
  /**
   * A CEL condition over user, method, params, query, body, args, git and did("action"). The rule matches only if it is true.
   * @minLength 1 @maxLength 2048
   */
  when?: string;
  /** Only these people may decide. On an ALWAYS, they decide about a changed MCP tool. */
  approvers?: Approvers;
  /** With false, each request needs its own approval: no session grant or pre-approval covers it. */
  grantable?: boolean;
  /** A budget for what the rule matches, which all replicas share. */
  rateLimit?: RateLimit;
}

/**
 * @rule [has(self.requests), has(self.tokens), has(self.amount)].exists_one(given, given) :: give exactly one of requests, tokens and amount
 * @rule has(self.amount) == has(self.of) :: amount and of belong together
 */
export interface RateLimit {
  /** How many actions may pass. Each tool call, GraphQL field or pushed ref is one. @integer @minimum 1 @maximum 1000000000 */
  requests?: number;
  /** How many of a model's tokens may be used. @integer @minimum 1 @maximum 1000000000000 */
  tokens?: number;
  /** How much the actions' `of` may add up to. @integer @minimum 1 @maximum 1000000000000 */
  amount?: number;
  /** A CEL expression for an action's amount, such as body.amount. A fraction is rounded up. @minLength 1 @maxLength 2048 */
  of?: string;
  /** Within any span of this many seconds, which is 31 days at most. @integer @minimum 1 @maximum 2678400 */
  perSeconds: number;
  /** With ASK, a person decides each request that would go over. Otherwise it is refused. */
  over?: "DENY" | "ASK";
  /** Who has a count of their own. Sandboxes without a user share one under User. @default "Sandbox" */
  per: "Sandbox" | "User" | "Namespace";
}

/** @rule has(self.users) || has(self.groups) :: name users or groups */
export interface Approvers {
  /** User names. @minItems 1 @maxItems 256 */
  users?: Name[];
  /** Group names. @minItems 1 @maxItems 256 */
  groups?: Name[];
}

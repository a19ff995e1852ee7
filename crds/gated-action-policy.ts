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
  /**
   * Audit only logs what the policy would do. @default "Enforce"
   * @remarks A policy in Audit mode is ignored if it is invalid, or if it takes the namespace past a limit. The record
   * has `auditSkipped` if such policies need over 20,000 steps (`too_costly`), a lookup that nothing else needed
   * (`not_looked_up`), or a body that was not sent on or is over 64 KiB and unparsed (`body_not_read`).
   */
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
   * @remarks `matches` takes a constant RE2 pattern. `method` is in upper case, and `user` is empty for a sandbox
   * without one. GraphQL fields and MCP tools have `args` and no `body`. So a DENY on `body` also denies the action's
   * GraphQL spelling, and an ALWAYS on it does not allow that.
   * @remarks A value that is close to a constant, such as `Main` for `main`, `"007"` for `7` or `"1"` for `true`, is
   * evaluated both ways, and the stricter outcome holds. A key that is repeated, spelt another way (`Amount`,
   * `amount[]`, `user_id` for `userId`) or in both the query and the body cannot be evaluated, and the verdict is at
   * least ASK. So a condition on `query` reads the names in the body too.
   * @remarks A condition also cannot be evaluated on a body that is not strict JSON or a form in UTF-8, or where `has`
   * looks into a list or into JSON in a string.
   */
  when?: string;
  /** Only these people may decide. On an ALWAYS, they decide about a changed MCP tool. */
  approvers?: Approvers;
  /** With false, each request needs its own approval: no session grant or pre-approval covers it. */
  grantable?: boolean;
  /**
   * A budget for what the rule matches, which all replicas share.
   * @remarks A batch passes whole or not at all. A request counts under every limit that matches it, unless it is
   * refused or the policy is in Audit mode. An ASK counts once, when its approval is created, whatever is decided. A
   * request that goes over counts if it is approved.
   * @remarks A count outlasts an edit of the number, but not one of the policy's name, or of `action`, `when`, `of`,
   * `per` or `perSeconds`. A request may count for a thirty-second of the span too long.
   */
  rateLimit?: RateLimit;
}

/**
 * @rule [has(self.requests), has(self.tokens), has(self.amount)].exists_one(given, given) :: give exactly one of requests, tokens and amount
 * @rule has(self.amount) == has(self.of) :: amount and of belong together
 */
export interface RateLimit {
  /** How many actions may pass. Each tool call, GraphQL field or pushed ref is one. @integer @minimum 1 @maximum 1000000000 */
  requests?: number;
  /**
   * How many of a model's tokens may be used. @integer @minimum 1 @maximum 1000000000000
   * @remarks A call reserves a token for every four bytes of its body, plus its limit on output, or 32,000 without
   * one. If only reservations are in its way, it waits up to a minute. It reserves at least a thirty-second of the
   * budget, or 200,000 tokens if that is less. At worst, a budget of up to 6.4 million is thus exceeded by 32 calls,
   * and a larger one by a call for every 200,000 tokens.
   * @remarks An answer with an error status counts nothing. An error without usage in an answer with status 200 counts
   * the estimate of the input. If the client hangs up, the gate reads on for up to ten minutes to get the count. If no
   * report arrives, the reservation counts, and is shown as `estimatedTokens`. A request that calls no model counts
   * nothing, and is never refused.
   */
  tokens?: number;
  /** How much the actions' `of` may add up to. @integer @minimum 1 @maximum 1000000000000 */
  amount?: number;
  /**
   * A CEL expression for an action's amount, such as body.amount. A fraction is rounded up. @minLength 1 @maxLength 2048
   * @remarks It must give a number, or a plain decimal such as `"19.5"`. A request whose amount is negative, missing,
   * repeated or unreadable gets `policy_denied`, or asks under `over: ASK`.
   */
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

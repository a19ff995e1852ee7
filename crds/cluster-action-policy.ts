import type { LabelSelector, Name, Resource, Template } from "./common.ts";
import type { Url } from "./external-app.ts";
import type { Rule } from "./gated-action-policy.ts";

/**
 * Rules that hold for every request to a provider's hosts, whatever a namespace declares. They can only tighten.
 * @clusterScoped
 * @shortName cap
 * @column Provider string .spec.provider
 * @column App string .spec.sharedApp
 * @column Mode string .spec.mode
 */
export type ClusterActionPolicy = Resource<"ClusterActionPolicy", ClusterActionPolicySpec>;

/**
 * @rule has(self.provider) != has(self.sharedApp) :: write a provider or a sharedApp, and not both
 * @rule has(self.provider) || !(has(self.urls) || has(self.parameters)) :: a sharedApp has its own URLs; remove urls and parameters
 * @rule !has(self.provider) || self.provider != 'custom' || has(self.urls) :: the provider custom needs urls, such as ["https://api.example.com/*"]
 */
export interface ClusterActionPolicySpec {
  /** The built-in provider whose hosts and actions the rules are for. With custom, every request is "unspecified". */
  provider?: Name;
  /** In place of a provider, the ClusterExternalApp whose hosts and actions the rules are for. */
  sharedApp?: Name;
  /** In place of the provider's own URLs, as for a server that you host. @minItems 1 @maxItems 64 */
  urls?: Url[];
  /** What the provider's hosts need, such as a subdomain. @maxProperties 32 */
  parameters?: Record<string, Template>;
  /** The namespaces that the rules hold in; all if absent or empty. */
  namespaceSelector?: LabelSelector;
  /** Audit only logs what the policy would do. @default "Enforce" */
  mode: "Enforce" | "Audit";
  /**
   * The first rule that matches an action wins. What none matches is left to the namespace. @minItems 1 @maxItems 512
   * @remarks One person must satisfy both the floor's approvers and the tenant's. A tenant's pre-approval does not
   * count, and a user's sign-in link does not stand for the floor's approvers. The rules' labels are
   * `ClusterActionPolicy/NAME#1`.
   * @remarks A tenant's OAuth calls and notifications are made only if their verdict is ALWAYS, without a budget, or
   * if they go to the provider's own endpoints for tokens.
   * @remarks A tenant's lookups are judged too. A request is refused as `altered` if a tenant's credential or pinned
   * field would change the floor's verdict, hide tokens that it counts, or change a value that its approver sees, or
   * if that needs a body over 64 KiB to tell. A query parameter whose name ends in `key`, `token`, `secret` or
   * `version` may be added.
   * @remarks A broken floor denies all that it covers, or closes the namespaces that it selects if its hosts are not
   * known, as while its `sharedApp` does not exist. In Audit mode it intercepts only where the EgressPolicy lets it.
   */
  rules: Rule[];
}

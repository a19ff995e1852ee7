import type { LabelSelector, Resource } from "./common.ts";
import type { ExternalAppSpec } from "./external-app.ts";
import type { Rule } from "./gated-action-policy.ts";

/**
 * An ExternalApp that the platform shares with namespaces. Its Secrets are in Tidegate's own namespace, and its
 * requiredPolicies are ClusterActionPolicies.
 * @clusterScoped
 * @shortName cxapp
 * @column Provider string .spec.provider
 * @column Enabled boolean .spec.enabled
 */
export type ClusterExternalApp = Resource<"ClusterExternalApp", ClusterExternalAppSpec>;

/** @rule self.provider != 'custom' || has(self.urls) :: a custom app needs urls, such as ["https://api.example.com/*"] */
export interface ClusterExternalAppSpec extends ExternalAppSpec {
  /** The namespaces that may use the app; {} for all. */
  namespaceSelector: LabelSelector;
  /**
   * The platform's rules, which take the place of the actions' defaults. A namespace's can only tighten. @minItems 1 @maxItems 512
   * @remarks A tenant's app with overlapping URLs can still deny, ask or limit. It adds no credential there, changes
   * no request, and its lookups are not sent. Inject entries do not apply. Users have credentials of their own only if
   * the app has `perUser`, `oauth` or no Secret.
   */
  rules?: Rule[];
}

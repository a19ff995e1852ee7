export const GROUP = "tidegate.dev";
export const VERSION = "v1alpha1";
export const API_VERSION = `${GROUP}/${VERSION}`;

export const PLURALS = {
  ExternalApp: "externalapps",
  MCPServer: "mcpservers",
  GatedActionPolicy: "gatedactionpolicies",
  EgressPolicy: "egresspolicies",
  ClusterExternalApp: "clusterexternalapps",
  ClusterActionPolicy: "clusteractionpolicies",
} as const;

export type Kind = keyof typeof PLURALS;

export const CLUSTER_KINDS = ["EgressPolicy", "ClusterExternalApp", "ClusterActionPolicy"] as const;

export const isClusterScoped = (kind: string): boolean => CLUSTER_KINDS.some((any) => any === kind);

export const LABELS = {
  /** On a namespace whose pods may be sandboxes. */
  enabled: `${GROUP}/enabled`,
  /** On a namespace in which anyone from the identity provider may connect accounts. */
  open: `${GROUP}/open`,
  /** On a pod that is a sandbox. */
  sandbox: `${GROUP}/sandbox`,
  /** On a sandbox that is stopped, with any value. */
  stop: `${GROUP}/stop`,
  /** On a Secret that resources may name. */
  credential: `${GROUP}/credential`,
  /** On a Secret that is a notification channel: webhook or slack. */
  notify: `${GROUP}/notify`,
} as const;

export const ANNOTATIONS = {
  user: `${GROUP}/user`,
  sandboxId: `${GROUP}/sandbox-id`,
  /** Why a pod has the stop label. */
  stopReason: `${GROUP}/stop-reason`,
} as const;

/** Where a sandbox asks the gate what it may do. */
export const SELF_HOST = "tidegate.internal";

/** What a sandbox holds in place of a credential. */
export const PLACEHOLDER = "replaced_by_egress_proxy";

/** An app may put a prefix in front. That is enough to tell a variable's value, and not to let a request pass. */
export const isPlaceholder = (value = ""): boolean => value.endsWith(PLACEHOLDER);

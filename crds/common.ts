// The doc comments and their tags in this folder become the CRDs: see hack/generate-crds.ts.
// A field with a `default` tag is optional in a manifest and always present once the resource has been validated.

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  generation?: number;
  resourceVersion?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface Resource<K extends string, Spec> {
  apiVersion: string;
  kind: K;
  metadata: ObjectMeta;
  spec: Spec;
  status?: Status;
}

/** @integer @minimum 1 @maximum 65535 */
export type Port = number;

/** @minLength 1 @maxLength 253 */
export type Name = string;

/**
 * @pattern ^[A-Z][A-Z-]*$
 * @maxLength 32
 * @hint an HTTP method in upper case, such as GET
 */
export type Method = string;

/**
 * @pattern ^[A-Za-z_][A-Za-z0-9_]*$
 * @maxLength 128
 * @hint a variable name such as SHOP_TOKEN
 */
export type VariableName = string;

/** @maxLength 8192 */
export type Template = string;

export type Policy = "ALWAYS" | "ASK" | "DENY";

export interface SecretRef {
  /** A Secret in the same namespace with the label tidegate.dev/credential: "true". */
  name: Name;
}

export interface Credentials {
  /** The Secret whose keys fill the templates in auth. */
  secretRef: SecretRef;
}

/** @rule has(self.headers) || has(self.query) || has(self.basic) :: set headers, query or basic */
export interface Auth {
  /**
   * Headers to set, each a template such as "Bearer {token}". They overwrite the client's.
   * @maxProperties 16
   */
  headers?: Record<string, Template>;
  /**
   * Query parameters to set, each a template. They overwrite the client's.
   * @maxProperties 16
   */
  query?: Record<string, Template>;
  /** HTTP Basic authentication. */
  basic?: BasicAuth;
}

export interface BasicAuth {
  /** A template for the user name. */
  username: Template;
  /** A template for the password. */
  password: Template;
}

/** @rule !(has(self.clientSecretRef) && has(self.managed) && self.managed) :: set clientSecretRef or managed, not both */
export interface OAuth {
  /** A Secret with the keys client_id and client_secret. */
  clientSecretRef?: SecretRef;
  /** Use the OAuth client that the platform keeps in Tidegate's namespace. */
  managed?: boolean;
  /** The provider's authorization endpoint. @maxLength 2048 */
  authorizeUrl?: string;
  /** The provider's token endpoint. @maxLength 2048 */
  tokenUrl?: string;
  /** The scopes to ask for. @maxItems 64 */
  scopes?: Name[];
}

export interface LabelSelector {
  /** Labels that must all be present with these values. @maxProperties 64 */
  matchLabels?: Record<string, string>;
  /** Requirements that must all hold. @maxItems 32 */
  matchExpressions?: LabelRequirement[];
}

/** @rule (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0) :: In and NotIn need values; Exists and DoesNotExist take none */
export interface LabelRequirement {
  /** The label's key. @maxLength 317 */
  key: string;
  /** How the label relates to values. */
  operator: "In" | "NotIn" | "Exists" | "DoesNotExist";
  /** The values for In and NotIn. @maxItems 256 */
  values?: string[];
}

export interface Status {
  /** The generation that the conditions describe. @integer */
  observedGeneration?: number;
  /**
   * Ready is True once every ready data-plane replica serves this generation. Stalled is True when the resource
   * must be changed; its message says how.
   * @listMapKey type
   */
  conditions?: Condition[];
}

export interface Condition {
  /** Ready or Stalled. */
  type: string;
  /** Whether the condition holds. */
  status: "True" | "False" | "Unknown";
  /** The cause, as one word. */
  reason: string;
  /** The cause, and what to change. */
  message: string;
  /** The generation that this condition describes. @integer */
  observedGeneration?: number;
  /** When status last changed. @format date-time */
  lastTransitionTime: string;
}

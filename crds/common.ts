// The doc comments and their tags in this folder become the CRDs: see hack/generate/.
// A `remarks` tag is a paragraph of Markdown for the resource reference. It stays out of the CRDs, to keep them small.
// A field with a `default` tag is optional in a manifest and always present once the resource has been validated.

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  generation?: number;
  resourceVersion?: string;
  creationTimestamp?: string;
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

/** @maxLength 2048 */
export type EndpointUrl = string;

export interface Credentials {
  /** The Secret whose keys fill the templates in auth. */
  secretRef: SecretRef;
  /** Exchange the Secret for short-lived tokens, which fill {access_token}. */
  mint?: Mint;
}

/** @rule [has(self.githubApp), has(self.clientCredentials), has(self.googleServiceAccount)].filter(x, x).size() == 1 :: set one of githubApp, clientCredentials and googleServiceAccount */
export interface Mint {
  /** Tokens of a GitHub App's installation. The Secret has the keys app_id, installation_id and private_key. */
  githubApp?: GithubAppMint;
  /** OAuth's client credentials grant. The Secret has the keys client_id and client_secret. */
  clientCredentials?: ClientCredentialsMint;
  /** Tokens of a Google service account. The Secret has its key file under key.json, or as its only .json key. */
  googleServiceAccount?: GoogleServiceAccountMint;
}

export interface GithubAppMint {
  /** The API of a GitHub Enterprise Server, such as https://github.example.com/api/v3. */
  apiUrl?: EndpointUrl;
  /** Limit the tokens to these repositories, named without their owner. @minItems 1 @maxItems 500 */
  repositories?: Name[];
  /** Limit the tokens to these permissions, such as {contents: read}. @maxProperties 64 */
  permissions?: Record<string, Name>;
}

export interface ClientCredentialsMint {
  /** The provider's token endpoint. */
  tokenUrl: EndpointUrl;
  /** The scopes to ask for. @maxItems 64 */
  scopes?: Name[];
  /** Where the client's id and secret go: in the body (the default), or in HTTP Basic. */
  clientAuth?: "body" | "basic";
  /** More parameters for the token request, such as audience. @maxProperties 16 */
  tokenParameters?: Record<string, Template>;
}

export interface GoogleServiceAccountMint {
  /** The scopes to ask for; the provider's if absent. @maxItems 64 */
  scopes?: Name[];
  /** The user to act as, through domain-wide delegation. */
  subject?: Name;
}

/** @rule has(self.headers) || has(self.query) || has(self.basic) || has(self.aws) || has(self.paths) || has(self.body) || has(self.subprotocol) :: set headers, query, basic, paths, body or subprotocol, or else aws */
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
  /**
   * Sign with AWS Signature Version 4, from the fields access_key_id, secret_access_key and, if present, session_token.
   * @remarks A body streams if the request has `x-amz-content-sha256`, and signed chunks are signed again. Any other
   * body is read to be hashed. A URL that is presigned with the placeholder is signed by header, so the link is
   * worthless outside the sandbox. One that is presigned with another key passes only as a download from S3. A signed
   * event stream or a SigV4a payload gets `bad_request`.
   * @remarks The app gets the action `aws.tokens.create`, which is DENY. It covers the calls of some forty services that
   * issue a key, a token, a password or a sign-in link, such as STS's roles, IAM's access keys, EC2's key pairs and the
   * logins of ECR and CodeArtifact. It also covers S3's `CreateSession`, so turn off an SDK's session authentication
   * for a directory bucket. To read what you have stored, as in Secrets Manager, is `unspecified`, which asks.
   */
  aws?: AwsAuth;
  /**
   * Beginnings of paths, such as /bot{token}. They are filled where the client has written a placeholder.
   * @minItems 1 @maxItems 8
   */
  paths?: Template[];
  /**
   * Fields of a body or of a WebSocket's message. They are filled where the client has written a placeholder.
   * @minItems 1 @maxItems 8
   * @remarks A message needs an action with a `websocket` match, and gets the credential that its socket was opened
   * with. The placeholder stays unfilled in a body that is compressed, has no `Content-Length`, is over its
   * [limit](limits.md#requests), could be read in two ways, or goes to a link that was handed out.
   * @remarks Where a field with dots is looked for, an object must be strict JSON of at most 64 KiB. If one of its
   * actions is a message, a WebSocket opens on that host only where its messages are judged.
   */
  body?: BodyPlace[];
  /** A WebSocket subprotocol, such as key.{token}. If the client offers it with a placeholder, it is filled, and no header is added. */
  subprotocol?: Template;
  /** Other headers for some kinds of token. The first that fits applies. @maxItems 8 */
  variants?: AuthVariant[];
}

export interface BodyPlace {
  /**
   * The name of a form's field or a JSON member. Dots lead into JSON objects.
   * @pattern ^[A-Za-z0-9_-]*[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$
   * @maxLength 64
   * @hint a name, or names with dots, such as d.token
   */
  field: string;
  /** A template for its value. */
  value: Template;
  /**
   * The actions in which the origin reads the field as a credential, and never stores or shows it. A * stands for any text.
   * @minItems 1 @maxItems 32
   */
  actions: Name[];
}

export interface AuthVariant {
  /** How such a token begins. */
  prefix: Name;
  /** They take the place of auth.headers, whose other names are removed from the request. @maxProperties 16 */
  headers: Record<string, Template>;
}

/**
 * @pattern ^[A-Za-z0-9_.:-]*replaced_by_egress_proxy$
 * @maxLength 128
 * @hint a prefix and then replaced_by_egress_proxy, such as xoxb-replaced_by_egress_proxy
 */
export type Placeholder = string;

/** Case and punctuation in a name count for nothing, so api_key also covers apiKey. */
export interface CredentialPlaces {
  /** Headers. @maxItems 32 */
  headers?: FieldName[];
  /** Parameters of the query, and fields of a form, multipart or not. @maxItems 32 */
  parameters?: FieldName[];
  /** Members at the top of a JSON body. @maxItems 32 */
  json?: FieldName[];
  /** What comes before a credential in a WebSocket's subprotocols. @maxItems 32 */
  subprotocols?: FieldName[];
  /** Beginnings of paths whose rest is a credential, such as /upload/. @maxItems 32 */
  paths?: Path[];
  /**
   * The answers in which the origin hands out a token, or a link with one, that the sandbox may then use. @maxItems 32
   * @remarks What an origin hands out reaches the sandbox with a stamp at its end: `-tidegate-` and 22 characters. Any
   * replica checks the stamp and takes it off. It is good for that sandbox and user, and lapses when the user connects
   * or disconnects a target of that host. A stamped header goes out in place of the target's credential.
   * @remarks Without being listed, the gate stamps the actions of a Git LFS batch, a registry's token (the realm's
   * host needs an app too), cookies, and a credential in `Location` or Google's upload headers. All but the first two
   * are stamped only in the answer to an MCP message, or to a request that carried the gate's credential or an earlier
   * hand-out. Nothing is stamped after a request with a password, refresh token, client secret or assertion of the
   * sandbox's own.
   */
  handOuts?: HandOut[];
}

/**
 * @pattern ^[!-~]*[A-Za-z0-9][!-~]*$
 * @maxLength 64
 * @hint a name without spaces, such as api_key
 */
export type FieldName = string;

/**
 * @pattern ^/[^?#*{}]*$
 * @maxLength 1024
 * @hint a literal path, such as /v1/sessions
 */
export type Path = string;

export interface HandOut {
  /** The request's whole path. */
  path: Path;
  /** The member at the top of its JSON answer. */
  field: FieldName;
}

export interface BasicAuth {
  /** A template for the user name. */
  username: Template;
  /** A template for the password. */
  password: Template;
}

export interface AwsAuth {
  /** The service to sign for, such as s3; the one in the client's own signature if absent. */
  service?: Name;
  /** The region to sign for; the one in the client's own signature if absent. */
  region?: Name;
}

/** A provider's endpoints, and where it departs from RFC 6749. A URL may hold a {parameter}. */
export interface OAuthFlow {
  /** The provider's authorization endpoint. */
  authorizeUrl?: EndpointUrl;
  /** The provider's token endpoint. */
  tokenUrl?: EndpointUrl;
  /** The provider's revocation endpoint, which is told when a user disconnects. */
  revokeUrl?: EndpointUrl;
  /** The authorization server's identifier. A callback or a discovery that names another is refused. */
  issuer?: EndpointUrl;
  /** The scopes to ask for. @maxItems 64 */
  scopes?: Name[];
  /** The parameter that carries the scopes; scope if absent. */
  scopeParameter?: Name;
  /** What joins the scopes; a space if absent. @minLength 1 @maxLength 1 */
  scopeSeparator?: string;
  /** Whether to use PKCE with S256; true if absent. */
  pkce?: boolean;
  /** More parameters for the authorization request. @maxProperties 16 */
  authorizeParameters?: Record<string, Template>;
  /** Where the client's id and secret go: in the body (the default), or in HTTP Basic. */
  clientAuth?: "body" | "basic";
  /** How a token request's body is written; form if absent. */
  tokenFormat?: "form" | "json";
  /** More headers for token requests. @maxProperties 16 */
  tokenHeaders?: Record<string, Template>;
  /** The lifetime in seconds to ask for, as expires_in. @integer @minimum 1 */
  expiresIn?: number;
  /** Whether the code exchange names the scopes again. */
  repeatScopes?: boolean;
  /** The member of a token answer that holds the token, if it is not at the top. */
  tokenAt?: Name;
  /** More fields for the templates, each with its place in a token answer, such as team.id. @maxProperties 16 */
  keep?: Record<string, Name>;
  /** The member of a failed answer that holds its code, besides error. */
  errorField?: Name;
  /** The codes that end a connection, besides invalid_grant. @maxItems 16 */
  terminalErrors?: Name[];
  /** Where the granted scopes are listed: an introspection endpoint (RFC 7662), or a URL with {access_token} whose JSON has scopes. */
  scopesUrl?: EndpointUrl;
}

/** @rule !(has(self.clientSecretRef) && has(self.managed) && self.managed) :: set clientSecretRef or managed, not both */
export interface OAuth extends OAuthFlow {
  /**
   * A Secret with the keys client_id and, unless the client is public, client_secret.
   * @remarks An attempt to connect works once, for ten minutes, and is bound to its user, its target and the target's
   * configuration.
   * @remarks A token is refreshed when an allowed request needs it, from 120 seconds before it expires, or at half
   * time if a refreshed token lives under four minutes. A 401 makes a token due once it is a minute old. If the
   * provider fails or takes over 15 seconds, the old token serves until it expires, after a wait of at most 3 seconds.
   */
  clientSecretRef?: SecretRef;
  /**
   * Use the OAuth client that the platform keeps in Tidegate's namespace.
   * @remarks Beside `client_id` and `client_secret`, the platform's Secret may have `redirect_url`, and for Zendesk
   * `subdomain`: the accounts that tenants may name, with commas between them. A managed app with `urls`, `auth`,
   * `credentials` or another field of `oauth` is invalid. Its tokens do not carry over to a client of the tenant's.
   */
  managed?: boolean;
  /**
   * Where the provider sends the user back, for a platform with its own pages; the console's callback if absent.
   * @remarks It may not be another client's URL. Give each client a page of its own, and pass the callback's `path` on
   * to the API. Among clients that share a page, only `iss` (RFC 9207) keeps one provider from collecting another's
   * code.
   */
  redirectUrl?: EndpointUrl;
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

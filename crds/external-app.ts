import type {
  Auth,
  CredentialPlaces,
  Credentials,
  LabelSelector,
  Method,
  Name,
  OAuth,
  Placeholder,
  Policy,
  Resource,
  Template,
  VariableName,
} from "./common.ts";
import type { TokenUsage } from "./usage.ts";

/**
 * An HTTP API that sandboxes may use: its URLs, its named actions, and the credential that the gate adds.
 * @shortName xapp
 * @column Provider string .spec.provider
 * @column Enabled boolean .spec.enabled
 */
export type ExternalApp = Resource<"ExternalApp", ExternalAppSpec>;

/** @rule self.provider != 'custom' || has(self.urls) :: a custom app needs urls, such as ["https://api.example.com/*"] */
export interface ExternalAppSpec {
  /**
   * Where the URLs and actions come from: custom takes them from this resource. Immutable.
   * @default "custom"
   * @rule self == oldSelf :: provider is immutable; create a new ExternalApp
   */
  provider: Name;
  /** A disabled app owns no URL and injects nothing. @default true */
  enabled: boolean;
  /** The sandboxes that have the app; all if absent or empty. For any other it does not exist. */
  podSelector?: LabelSelector;
  /** The name that approvers see. */
  displayName?: Name;
  /**
   * The URLs that the app owns. The host is literal, and a last * matches the rest of a path.
   * @minItems 1 @maxItems 64
   */
  urls?: Url[];
  /** Plain values for the templates in auth. @maxProperties 32 */
  parameters?: Record<string, Template>;
  /** The organization's credential. */
  credentials?: Credentials;
  /** Never use the organization's credential for a user. Implied by oauth. @default false */
  perUser: boolean;
  /** GatedActionPolicies that must exist and be enforced. The app is DENY while one is missing. @maxItems 32 */
  requiredPolicies?: Name[];
  /** Where the credential goes in a request. */
  auth?: Auth;
  /** Where else the origin reads a credential. One of the sandbox's own is refused there, as in the usual places. */
  credentialPlaces?: CredentialPlaces;
  /** How each user connects an account of their own. */
  oauth?: OAuth;
  /** Variables that are set to a placeholder in the sandbox, for clients that insist on a token. @maxItems 32 */
  env?: VariableName[];
  /** What those variables hold, for clients that check a token's shape. The plain placeholder works as well. */
  placeholder?: Placeholder;
  /**
   * The named things that a request can do. A request that matches none is the action "unspecified".
   * @maxItems 1024 @listMapKey id
   */
  actions?: Action[];
  /** Reads that tell the gate what a request is about. @maxItems 64 @listMapKey name */
  lookups?: Lookup[];
  /** Where a model's answers report their tokens. These come before the provider's. @maxItems 32 */
  usage?: TokenUsage[];
  /** How the API reads its paths, where that differs from the usual. */
  matching?: Matching;
}

export interface Matching {
  /** Path parameters whose case the API ignores. Conditions see them in lower case. @maxItems 32 */
  lowerCase?: Name[];
  /** Endings such as .json that mean nothing: a path with one is judged as the path without it. @maxItems 8 */
  suffixes?: Suffix[];
  /** Whether a path may end in a custom verb, as in /documents/{id}:batchUpdate. A last {name} then does not take it in. */
  verbs?: boolean;
}

/**
 * @pattern ^\.[A-Za-z0-9]+$
 * @maxLength 16
 * @hint a dot and letters or digits, such as .json
 */
export type Suffix = string;

/** @maxLength 2048 */
export type Url = string;

export interface Action {
  /**
   * The name that policies, approvals and the log use.
   * @pattern ^[A-Za-z0-9][A-Za-z0-9_.:-]*$
   * @maxLength 128
   * @hint letters, digits and . _ : -, such as orders.read
   * @rule self != 'unspecified' :: unspecified is the name of requests that match no action; choose another id
   */
  id: string;
  /** What the action does, in words for an approver. @maxLength 1024 */
  description?: string;
  /** What applies when no GatedActionPolicy has a rule for the action. @default "ASK" */
  default: Policy;
  /** The requests that are this action. @minItems 1 @maxItems 64 */
  match: Match[];
  /** What an approver sees first. Every other field of the request is shown below these. @maxItems 32 */
  card?: CardField[];
  /** A warning on the card, for what an approver cannot see in the request. @maxLength 512 */
  caution?: string;
  /**
   * What a session grant is limited to, such as "{owner}/{repo}": the first of these whose params are all known.
   * Without one, it is the request's path, or the ids among a GraphQL field's arguments.
   * @maxItems 8
   */
  resource?: Text[];
}

/** @minLength 1 @maxLength 256 */
export type Text = string;

/** Adds to a request's params, for conditions, its card and its resource. It runs only if one of those needs it. */
export interface Lookup extends LookupSource {
  /**
   * What the audit and a card call it.
   * @pattern ^[A-Za-z0-9][A-Za-z0-9_.:-]*$
   * @maxLength 64
   * @hint letters, digits and . _ : -, such as order
   */
  name: string;
  /**
   * The requests that it is for: an action, a route such as "DELETE /v1/orders/{id}", or a field such as
   * "mutation refund". A * stands for any text.
   * @minItems 1 @maxItems 64
   */
  for: Text[];
  /** What an approver sees of its params. A line whose params are not all known is left out. @maxItems 16 */
  card?: LookupField[];
}

export interface LookupSource {
  /** Params that are in the request, each with its places, such as "body.channel query.channel". A name such as owner/repo splits the value. @maxProperties 4 */
  from?: Record<string, Template>;
  /** The path and query to GET, with {params}. The request's own path if absent, and its parent if "..". @maxLength 1024 */
  path?: string;
  /** A query to POST in place of a GET. Its variables are params. @maxLength 4096 */
  graphql?: string;
  /** Headers that the origin insists on. @maxProperties 8 */
  headers?: Record<string, Template>;
  /** Params that are in the JSON answer, each with its places, such as "head.sha". Without it nothing is sent. @maxProperties 32 */
  read?: Record<string, Template>;
  /** A warning on the card. @maxLength 512 */
  caution?: string;
  /** Fields that the gate adds to the request, each with its param, such as {body.sha: head}. @maxProperties 4 */
  pin?: Record<string, Template>;
  /** Send a request that has another value in a pinned field, with a warning on its card. Otherwise it is refused. */
  keepOwn?: boolean;
  /** Params that are read again after a yes. If one has changed, the request is refused. @maxItems 8 */
  unchanged?: Name[];
}

export interface LookupField {
  /** The field's name on the card. @minLength 1 @maxLength 64 */
  label: string;
  /** Its text, with {params}. */
  value: Text;
}

export interface CardField {
  /** The field's name on the card. @minLength 1 @maxLength 64 */
  label: string;
  /**
   * Where the value is.
   * @pattern ^(params|query|body|args)(\.[^.]+)*$
   * @maxLength 256
   * @hint params, query, body or args, then keys with dots, such as body.channel
   */
  from: string;
  /** How to show it. email decodes a MIME message, raw or in base64. */
  as?: "text" | "email";
}

/**
 * @rule !(has(self.graphql) && has(self.git)) && !(has(self.batch) && (has(self.graphql) || has(self.git))) :: set only one of graphql, git and batch
 * @rule !has(self.websocket) || !(has(self.methods) || has(self.graphql) || has(self.git) || has(self.batch)) :: websocket matches messages, so it goes with none of methods, graphql, git and batch
 */
export interface Match {
  /** Match only on this one of the app's hosts. */
  host?: Name;
  /** The methods to match; every method if absent. @minItems 1 @maxItems 16 */
  methods?: Method[];
  /** The whole path. {name} matches one segment, and a last {name...} one or more. @maxLength 1024 */
  path: string;
  /** Match only this GraphQL field at the path. */
  graphql?: GraphqlMatch;
  /** Match git's fetch or push over HTTP. The path is then the repository's, without .git, such as /{owner}/{repo}. */
  git?: "fetch" | "push";
  /** The request carries other requests. It gets the strictest verdict of all the app's actions, and at least ASK. */
  batch?: boolean;
  /** Match each message that a sandbox sends on a WebSocket at the path. Conditions see it as body. It may be {}. */
  websocket?: WebSocketMatch;
  /**
   * A CEL condition, as in a rule, for an action that only the query, the body or the arguments tell from another.
   * The match counts unless it is false.
   * @minLength 1 @maxLength 2048
   */
  when?: string;
  /**
   * The request has this action's effect beside its own, as a release makes a tag. The action's rules hold for it, but
   * a default of ASK does not.
   */
  sideEffect?: boolean;
}

export interface WebSocketMatch {
  /**
   * The JSON that answers a refused message. A string in it that is {code}, {message}, {status} or {body.KEY} stands
   * for that value. Without it, a refusal closes the socket.
   * @minLength 1 @maxLength 1024
   */
  refusal?: string;
}

export interface GraphqlMatch {
  /** The type of the operation. nested takes the field at any depth of any operation, and aliased only under an alias. */
  operation: "query" | "mutation" | "subscription" | "nested" | "aliased";
  /** The field's name. It is a root field unless operation is nested or aliased. */
  field: Name;
}

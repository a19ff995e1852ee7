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
   * @remarks The target with the longest matching URL owns a request, and a tie is refused. A wider target's DENY
   * holds too, also of `unspecified`, and so do its budgets and the ASK of its rules. Its default ASK holds unless a
   * narrower target takes the request for an action with the same id, or the action is `unspecified`. No pre-approval
   * covers its questions. `check` and the status warn of an overlap (`UrlOverlap`).
   * @remarks An app has none of its provider's further URLs if one of its own actions has a `host`, or if another
   * target's URL lies inside or around one of its own, since they would lead around those rules.
   * @remarks With a provider on another host, whatever a URL has in front of the provider's own paths is left out when
   * a request is matched.
   */
  urls?: Url[];
  /** Plain values for the templates in auth. @maxProperties 32 */
  parameters?: Record<string, Template>;
  /** The organization's credential. */
  credentials?: Credentials;
  /**
   * Never use the organization's credential for a user. Implied by oauth. @default false
   * @remarks A user must give the fields that identify the caller: those in `Authorization`, or else those with
   * `token`, `key`, `secret` or `pass` in their name, or else all. So nobody can put another account's name beside the
   * organization's token. The Secret supplies the rest. Without `perUser`, users fill only the fields that the Secret
   * lacks, or use its credential as it is.
   */
  perUser: boolean;
  /** GatedActionPolicies that must exist and be enforced. The app is DENY while one is missing. @maxItems 32 */
  requiredPolicies?: Name[];
  /** Where the credential goes in a request. */
  auth?: Auth;
  /**
   * Where else the origin reads a credential. One of the sandbox's own is refused there, as in the usual places.
   * @remarks These add to the places that `auth` fills and to [the usual ones](provider-actions.md#credential-places).
   * The places of all targets on a host add up, and count at any path, for WebSocket handshakes and for plain HTTP.
   * Case, punctuation, escapes and brackets in a name change nothing.
   * @remarks The gate replaces what is in a header or query parameter that it sets. It drops a cookie that was not
   * handed out, a credential in a trailer, and a header whose placeholder stays unfilled as half of Basic or as an AWS
   * key. Beside a placeholder, a scheme or the other half of Basic must be under 20 characters, or be an email
   * address.
   * @remarks Forms, multipart and JSON are searched as they stream, also when compressed, if the host has a place in
   * them. At a foreign credential the gate cuts the request off before the origin has it. A POST without a type counts
   * as a form. A body in which two parsers could find different fields gets `bad_request`.
   */
  credentialPlaces?: CredentialPlaces;
  /**
   * For an app without auth: let sandboxes send credentials and cookies of their own, which may be a stranger's.
   * @remarks It holds only under the app's URLs, while the gate has no credential for the host and every target there
   * says the same.
   */
  passCredentials?: boolean;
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
  /**
   * Reads that tell the gate what a request is about. @maxItems 64 @listMapKey name
   * @remarks A request may cause 16 reads, in 10 seconds. An answer may have 1 MiB, and is kept for a minute for that
   * sandbox. With `pin` or `unchanged` it may have 32 MiB, and is not kept. A read follows no redirect.
   * @remarks A request that names several things is judged for each. If one of the params in `from` is absent, the
   * lookup does not apply. If a lookup that was to pin something fails, no grant or pre-approval covers the request.
   */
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
  /** Whether the API takes two slashes at the start of a path for one. */
  doubleSlash?: boolean;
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
   * @remarks A git request's resource is its repository. A request such as `POST /v1/orders` or an MCP tool call has
   * none, and its grant covers every request of that action that has none.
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
  /**
   * Fields that the gate adds to the request, each with its param, such as {body.sha: head}. @maxProperties 4
   * @remarks The gate sets these as strings, in a JSON body or in a GraphQL field's `args`. The verdict is on the
   * request as it came, and the card shows it as it will be sent. A retry joins that card only while the pinned values
   * are the same.
   */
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
  /**
   * The methods to match; every method if absent. @minItems 1 @maxItems 16
   * @remarks HEAD also counts as GET. A request is also judged with the method in `X-HTTP-Method-Override`,
   * `X-HTTP-Method` or `X-Method-Override`, in the query's `_method`, `$httpMethod` or `$httpHeaders`, or in a POST's
   * `_method`. In a body that streams or is over 64 KiB, a `_method` that could make the verdict stricter cuts the
   * request off.
   */
  methods?: Method[];
  /**
   * The whole path. {name} matches one segment, and a last {name...} one or more. @maxLength 1024
   * @remarks A `{name}` may also be part of a segment, as in `{id}:send`. Every match counts, and a literal does not
   * outrank a parameter.
   * @remarks The gate judges a path decoded once, more often or not at all; with dot segments, doubled slashes,
   * backslashes and `;parameters` resolved or not; cut at an encoded `?`, `#` or NUL; and without spaces and control
   * characters at its end. It also judges the paths in `X-Original-URL` and `X-Rewrite-URL`. A near miss, such as
   * another case, a last slash or `.csv`, counts as the action and as `unspecified`.
   */
  path: string;
  /**
   * Match only this GraphQL field at the path.
   * @remarks Every root field of every operation is an action, whatever its alias, directives, fragments or
   * `operationName`. The gate reads the query string, JSON, batches, `application/graphql`, forms and multipart
   * uploads. A field that no match names is `unspecified`, and a session grant for it covers that field only.
   * Introspection is `graphql.introspection`, whose default is ALWAYS.
   * @remarks `args` has variables and their defaults filled in, and enums as strings, but not the schema's defaults.
   * Conditions cannot read the arguments of a `nested` or `aliased` field. A path below the endpoint that no route
   * names is judged as GraphQL and as `unspecified`.
   * @remarks At a path with a `subscription` match, the gate reads `graphql-transport-ws` and `graphql-ws`. A
   * `subscribe` or `start` counts as its root fields. The protocols' other messages are no action, or `unspecified` if
   * they have a payload. An unknown message might be any action at the path.
   */
  graphql?: GraphqlMatch;
  /**
   * Match git's fetch or push over HTTP. The path is then the repository's, without .git, such as /{owner}/{repo}.
   * @remarks Clones, a push's ref advertisement, LFS downloads and reading locks are fetches. A push counts for each
   * ref, and if one is denied none is sent. An LFS upload's batch request is a push to the ref that it names. The PUT
   * of an LFS object and a change to a lock are `unspecified`. The gate cannot read a push by WebDAV, or with an
   * option other than `ci.skip`, so those ask at least. An option that merges counts as a push to any ref.
   * @remarks A pack has no limit in size, and waits at the client while a person decides. An approval covers the
   * commands and push options, so a retry with a rebuilt pack joins it. A refused push gets status 200 with
   * `X-Tidegate-Error` and the answer of a declining hook, because git does not show the body of a 403.
   * @remarks `git.force` is false only for a new ref and for a push that is shown to be a fast-forward. Where the pack
   * does not show that, the gate asks the host, which the log has as the lookup `git.ancestry`. A push counts as
   * forced if the host does not answer, or if the proof needs over 48 MiB of commits or a commit over 1 MiB.
   * @remarks The gate remembers the last 256 refs that a sandbox has created, for `git.own`. That is also true for
   * an LFS upload, which moves no ref.
   */
  git?: "fetch" | "push";
  /** The request carries other requests. It gets the strictest verdict of all the app's actions, and at least ASK. */
  batch?: boolean;
  /**
   * Match each message that a sandbox sends on a WebSocket at the path. Conditions see it as body. It may be {}.
   * @remarks A message, text or binary, is judged as a POST of JSON with its handshake's path, query and headers, so
   * matches for POST count too. The handshake gets the mildest verdict that some message could get, and counts against
   * no budget. A match for GET gives it an action of its own. An EgressPolicy rule with `methods` must allow both GET
   * and POST.
   * @remarks While a message waits, the origin's messages pass, and so do pings and pongs until 1 MiB is waiting. A
   * refusal without a template closes the socket with 1008, a malformed frame with 1002, and an oversized message with
   * 1009. An open socket ends when its path gains its first such match or loses its last. If the origin answers such a
   * handshake with a page, the gate withholds it.
   */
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

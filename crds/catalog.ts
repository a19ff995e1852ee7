// A built-in provider, as written in crds/providers/NAME.yaml. docs/guides/providers.md explains how to write one.
import type { Auth, CredentialPlaces, Method, Name, OAuthFlow, Placeholder, Policy, VariableName } from "./common.ts";
import type { LookupSource, Matching, Text, Url, WebSocketMatch } from "./external-app.ts";
import type { Rule } from "./gated-action-policy.ts";
import type { TokenUsage } from "./usage.ts";

export interface Catalog {
  /** The name that approvers see. */
  displayName: Name;
  /** The URLs that an app owns unless it lists its own. A host may hold a {parameter}, which is one DNS label. */
  urls: Url[];
  /**
   * Its URLs on further hosts. An app without urls owns them too, unless another target names the host. A user's
   * connection is not bound to them, so a release can add one.
   */
  otherUrls?: Url[];
  /** Where its answers send clients for files. The preset apps allows reading and LFS transfers there, so only the provider may own them. */
  downloads?: Url[];
  /** Where the provider serves git. */
  git?: GitService;
  /** Where the credential goes unless the app says so. */
  auth: Auth;
  /** Where the provider reads a credential, beside auth and the usual headers. Only these are looked for in a body. */
  credentialPlaces: CredentialPlaces;
  /** The variables in which the provider's clients look for a token. */
  env?: VariableName[];
  /** What they hold, if clients check a token's shape. */
  placeholder?: Placeholder;
  /** What --with makes of the provider. */
  with?: WithDefaults;
  /** How a user connects an account. Its URLs may hold the same {parameter} as urls. */
  oauth?: OAuthFlow;
  /** The token endpoint that oauth first had. Connections are stored under it, so that they outlast a move. */
  firstTokenUrl?: Url;
  /** The paths under which a self-hosted edition serves the same routes. */
  mounts?: string[];
  /** The methods that the provider takes in place of another, such as POST for PATCH. */
  methodAliases?: Record<string, Method[]>;
  /** How the provider reads its paths. */
  matching?: Matching;
  /** The path of the GraphQL endpoint. */
  graphql?: string;
  /** How the provider's sockets report an error. Each message match gets it. */
  websocket?: WebSocketMatch;
  /** Fields of the provider's JSON answers that hold a credential. The gate masks their values. */
  mask?: VariableName[];
  /** Text that a match includes by writing $name. */
  define?: Record<string, string>;
  /** The resource of each action that names none itself. */
  resource?: Text[];
  /** The lookups, by name. */
  lookups?: Record<string, CatalogLookup>;
  /** Where answers report their tokens. `for` has the choices and $names of a match. */
  usage?: TokenUsage[];
  /** What a user of this provider must know, in Markdown, for the provider reference. */
  notes?: string[];
  /** How much of the vendor's own description has a named action. `npm run test:vendors` fails if that differs. */
  coverage?: Coverage;
  /** The actions, by id. */
  actions: Record<string, CatalogAction>;
}

export interface Coverage {
  /** The description that the catalog is held against, in Markdown. */
  source: string;
  /** Such as "501 of 506". */
  operations: string;
  /** The same for mutations and for methods that do not read. */
  writes: string;
}

export interface WithDefaults {
  /** Where a user's credential usually is. The first that has one wins. The variables of env if absent. @minItems 1 */
  credential?: CredentialSource[];
  /**
   * Settings that point the provider's clients at another host, such as a gateway. While one does, no credential is
   * looked for, since it would be that host's.
   */
  elsewhere?: CredentialSource[];
  /**
   * The rules for a coding agent. In a condition, $checkout is true in the repositories that the working folder's
   * remotes name. A rule with it is left out if there is none.
   */
  rules?: Rule[];
}

/** @rule [has(self.env), has(self.command), has(self.file)].filter(given, given).size() == 1 :: write one of env, command and file */
export interface CredentialSource {
  /** A variable that holds it. */
  env?: VariableName;
  /** A line of shell that prints it. */
  command?: Text;
  /** A file that holds it, below the home folder. */
  file?: Text;
  /** Where it is, if that text is JSON or the file is TOML: keys with dots. */
  field?: Text;
  /** Where a credential from here goes, if not where the provider's does. */
  auth?: Auth;
}

export interface GitService {
  /** The URLs under which the app owns git's requests, and no others. */
  urls: Url[];
  /** git takes the bearer token as the Basic password of this user. */
  username: Name;
}

export interface CatalogAction {
  /** What the action does, in words for an approver. */
  description: string;
  /** ASK if absent. */
  default?: Policy;
  /** Why the default is ALWAYS for what looks like a write, stricter than that for a read, or DENY. */
  why?: string;
  /** What an approver sees first: each label with its places, such as "body.raw body as email". */
  card?: Record<string, string>;
  /** A warning on the card, for what an approver cannot see in the request. */
  caution?: string;
  /** What a session grant is limited to. */
  resource?: Text[];
  /** The answer is a user's own file, so nothing in it is masked. */
  verbatim?: boolean;
  /**
   * The requests that are this action, such as "GET /items[/{id}]" or "mutation createItem". @minItems 1
   * @remarks A match is a verb, then paths or fields with spaces between them, then an optional condition. The verb is
   * HTTP methods (`PUT,DELETE`), a GraphQL operation (`query`, `mutation`, `subscription`, `nested`, `aliased`), git's
   * `fetch` or `push`, `batch`, or `message` for a WebSocket. `also` before the verb makes the match a side effect.
   * @remarks `(a|b)` is a choice, and `[a|b]` one that may be left out. `$name` is the text under `define`.
   * `https://host/path` matches on that host only. The condition is `with a b`, for a request that has one of these
   * fields, or `when` and CEL.
   */
  match: string[];
}

export interface CatalogLookup extends LookupSource {
  /** As an app's, with the choices and $names of a match. @minItems 1 */
  for: string[];
  /** Each label with its text. */
  card?: Record<string, string>;
}

import type { Auth, CredentialPlaces, Credentials, Name, OAuth, Resource } from "./common.ts";

/**
 * A Model Context Protocol server that sandboxes may use. Each of its tools is an action.
 * @shortName tgmcp
 * @column URL string .spec.url
 * @column Enabled boolean .spec.enabled
 */
export type MCPServer = Resource<"MCPServer", MCPServerSpec>;

export interface MCPServerSpec {
  /**
   * The server's Streamable HTTP endpoint, or the URL of its HTTP+SSE stream. @maxLength 2048
   * @remarks The gate reads the revisions 2024-11-05, 2025-03-26, 2025-06-18, 2025-11-25 and 2026-07-28. It denies an
   * unknown method, a WebSocket and a message that repeats a key. A tool's name is judged as written and without case.
   * A batch gets the strictest verdict of its messages, and its other requests then get the error -31403. A path on
   * the server's origin that no target owns gets `credential_error`.
   * @remarks The headers `Mcp-Method`, `Mcp-Name`, `MCP-Protocol-Version` and `Mcp-Param-NAME` must agree with the
   * body, or the request gets 400 and the error -32020. Only a tool's schema says which argument a header mirrors,
   * so one that is not named after an argument need only equal some argument, and the exact comparison is the server's.
   * @remarks After `input_required`, an approved call may continue once without a second approval. That holds for ten
   * minutes, if the call is the same and answers only what the server asked. The approver does not see the answers.
   * @remarks With HTTP+SSE, the gate replaces the `endpoint` event's URL by one that works only for that sandbox. It
   * ends a stream whose endpoint is on another origin or is another MCPServer. A call that waits or is refused gets
   * 202, and its answer arrives on the stream.
   * @remarks A waiting call with a `progressToken` gets progress every three seconds, and one without gets an event
   * stream with comments after 30 seconds. A batch, or a client that accepts no event stream, gets neither. Once a
   * stream has begun, the status is 200 and the server's headers are lost. A retry may differ in `id`, `_meta` and its
   * MCP session. A cancellation that arrives before its call has begun to wait cancels nothing, and that call still
   * needs an approval.
   * @remarks A filtered `tools/list` has the `cacheScope` `private`. A list that the gate cannot read is an error, and
   * is never passed on unfiltered.
   */
  url: string;
  /** A disabled server owns no URL and injects nothing. @default true */
  enabled: boolean;
  /** The name that approvers see. */
  displayName?: Name;
  /** The users who may use the server; everyone in the namespace if absent. @maxItems 1024 */
  users?: Name[];
  /** The organization's credential. */
  credentials?: Credentials;
  /** Never use the organization's credential for a user. Implied by oauth. @default false */
  perUser: boolean;
  /** GatedActionPolicies that must exist and be enforced. The server is DENY while one is missing. @maxItems 32 */
  requiredPolicies?: Name[];
  /**
   * Ask nobody when the server changes or adds a tool. For one whose descriptions differ in each list.
   * @remarks Without it, the gate compares all of a tool but its `_meta` and `icons`. A change asks even if the server
   * has taken it back, since an agent may have read it. A server may move between its last eight accepted versions.
   * Where users have credentials or inject entries of their own, each has a memory of their own, and may accept for
   * it.
   * @remarks A server is known by its URL, and until its first list the rules alone decide. A list with a change is
   * withheld until PostgreSQL and every live replica have it. So is a list in the reply to another request. `tidegate
   * run` remembers tools in `mcp-tools/` of the state folder. The gate keeps 2,000 tools and 3 MiB for a server, and
   * 64 KiB a tool. A call to any further tool asks.
   */
  trustToolChanges?: boolean;
  /** Where the credential goes in a request. */
  auth?: Auth;
  /** Where else the origin reads a credential. One of the sandbox's own is refused there, as in the usual places. */
  credentialPlaces?: CredentialPlaces;
  /**
   * How each user connects an account of their own.
   * @remarks Tidegate finds the authorization server by RFC 9728, RFC 8414 or OpenID discovery. Its client is
   * `clientSecretRef`, which stays with the first issuer that it was used at unless `issuer` names another. Without
   * that it uses the metadata document at `CONSOLE_URL/oauth/clients/TAG`, or else registers a client for this server
   * alone. A refresh goes to the endpoint that issued the token.
   * @remarks Scopes come from `scopes`, the challenge or the metadata, in that order. After an `insufficient_scope`,
   * the next consent adds what the server asked for, unless `scopes` is set. A disconnect starts afresh.
   */
  oauth?: OAuth;
}

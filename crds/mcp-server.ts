import type { Auth, CredentialPlaces, Credentials, Name, OAuth, Resource } from "./common.ts";

/**
 * A Model Context Protocol server that sandboxes may use. Each of its tools is an action.
 * @shortName tgmcp
 * @column URL string .spec.url
 * @column Enabled boolean .spec.enabled
 */
export type MCPServer = Resource<"MCPServer", MCPServerSpec>;

export interface MCPServerSpec {
  /** The server's Streamable HTTP endpoint, or the URL of its HTTP+SSE stream. @maxLength 2048 */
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
  /** Ask nobody when the server changes or adds a tool. For one whose descriptions differ in each list. */
  trustToolChanges?: boolean;
  /** Where the credential goes in a request. */
  auth?: Auth;
  /** Where else the origin reads a credential. One of the sandbox's own is refused there, as in the usual places. */
  credentialPlaces?: CredentialPlaces;
  /** How each user connects an account of their own. */
  oauth?: OAuth;
}

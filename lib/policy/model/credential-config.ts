// A target's credential, compiled: plain JSON, like the rest of the configuration.
import type { Auth, ClientCredentialsMint, GithubAppMint, OAuthFlow } from "../../../crds/common.ts";

export type Fields = Record<string, string>;

/** `state` is that of the organization's credential, which serves whoever has none of their own. */
export type CredentialConfig = { personal?: PersonalConfig } & (
  | { state: "none" }
  /** `fields` come from a Secret and `parameters` from the resource. Both hold only what the templates use. */
  | { state: "ready"; auth: Auth; fields: Fields; parameters: Fields; mint?: MintConfig }
  | { state: "unconnected" }
  | { state: "faulty"; why: string }
);

/** A credential, ready to go into a request. */
export interface CredentialValues {
  auth: Auth;
  /** The secret values. */
  fields: Fields;
  parameters: Fields;
}

/** How a user's own credential is used. */
export interface PersonalConfig {
  auth: Auth;
  parameters: Fields;
  /** The organization's fields that complete a user's. */
  shared: Fields;
  /** The fields that a user must give, and those that they may. */
  required: string[];
  optional: string[];
  /** Where the credential goes. One that was not stored for each of these is not used. */
  destinations: string[];
  oauth?: OAuthConfig;
  /** Why no user's credential can be used for now. */
  fault?: string;
}

export interface OAuthClient {
  id: string;
  secret?: string;
}

/** Without a `tokenUrl`, the endpoints are discovered from `resource`. */
export interface OAuthConfig extends OAuthFlow {
  client?: OAuthClient;
  managed: boolean;
  /** What `tokenUrl` was before its provider moved it. */
  firstTokenUrl?: string;
  redirectUrl?: string;
  /** An MCP server's URL, for RFC 8707. */
  resource?: string;
}

export type MintConfig =
  | ({ kind: "githubApp"; url: string; appId: string; privateKey: string } & Omit<GithubAppMint, "apiUrl">)
  | ({ kind: "clientCredentials"; client: OAuthClient } & ClientCredentialsMint)
  | {
      kind: "googleServiceAccount";
      tokenUrl: string;
      email: string;
      keyId?: string;
      privateKey: string;
      scopes: string[];
      subject?: string;
    };

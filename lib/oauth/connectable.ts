import { issuedTo, type Owner, type UserCredential } from "../credentials/credential.ts";
import type { OAuthConfig, PersonalConfig } from "../policy/model/credential-config.ts";
import type { ProviderFetch } from "./provider-fetch.ts";
import { revokeToken } from "./token.ts";

/** The caller's fault, or the user's choice. The message is for them. */
export class ConnectError extends Error {}

/** A target that users connect by OAuth, as it is configured now. */
export interface Connectable {
  owner: Owner;
  /** The built-in provider, if it has one. */
  provider?: string;
  personal: PersonalConfig;
  oauth: OAuthConfig;
  fetch: ProviderFetch;
  /** Reaches any public address, also the console's, which EgressPolicies deny. */
  publicFetch: ProviderFetch;
}

/** Tells the provider that a connection has ended, if it has an endpoint for that and the client is still the same. */
export async function revokeCredential(
  { oauth: config, fetch }: Connectable,
  { grant, fields }: UserCredential,
): Promise<void> {
  if (!grant?.revokeUrl || grant.issuedTo !== issuedTo(config)) return;
  const flow = { ...config, ...grant.discovered, revokeUrl: grant.revokeUrl };
  await revokeToken(fetch, flow, grant.refreshToken ?? fields.access_token ?? "");
}

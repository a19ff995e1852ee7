// OpenID Connect's authorization code flow, with PKCE and a nonce.
import * as oauth from "oauth4webapi";
import { authenticated } from "./client-auth.ts";
import type { Identity } from "./sign-ins.ts";

export interface OidcOptions {
  issuer: string;
  clientId: string;
  /** Absent for a public client. */
  clientSecret?: string;
  scopes: string;
  userClaim: string;
  groupsClaim: string;
}

/** What a browser keeps, sealed, while it is at the provider. */
export interface Attempt {
  state: string;
  nonce: string;
  verifier: string;
}

/** The provider, or what it says of the person, rules the sign-in out. The message is for that person. */
export class SignInRefused extends Error {}

const TIMEOUT_MS = 10_000;
const DISCOVERY_MS = 10 * 60_000;

/** Kubernetes keeps these names for its own components, and gives some of them every right. */
export const isReserved = (name: string): boolean => name.startsWith("system:");

export const isPersonName = (name: unknown): name is string =>
  typeof name === "string" && /^[^\p{Cc}\p{Cs}]{1,253}$/u.test(name) && !isReserved(name);

export class OidcProvider {
  readonly #options: OidcOptions;
  readonly #client: oauth.Client;
  readonly #redirectUri: string;
  readonly #http: oauth.DiscoveryRequestOptions & oauth.TokenEndpointRequestOptions & oauth.UserInfoRequestOptions;
  #discovered?: { server: oauth.AuthorizationServer; at: number };

  constructor(
    options: OidcOptions,
    redirectUri: string,
    send: (url: string, init: object) => Promise<Response> = fetch,
  ) {
    this.#options = options;
    this.#client = { client_id: options.clientId };
    this.#redirectUri = redirectUri;
    this.#http = {
      [oauth.customFetch]: send,
      signal: () => AbortSignal.timeout(TIMEOUT_MS),
      [oauth.allowInsecureRequests]: options.issuer.startsWith("http:"),
    };
  }

  async begin(): Promise<{ url: string; attempt: Attempt }> {
    const { authorization_endpoint = "" } = await this.#server();
    const state = oauth.generateRandomState();
    const nonce = oauth.generateRandomNonce();
    const verifier = oauth.generateRandomCodeVerifier();
    const url = new URL(authorization_endpoint);
    for (const [name, value] of Object.entries({
      response_type: "code",
      client_id: this.#options.clientId,
      redirect_uri: this.#redirectUri,
      scope: this.#options.scopes,
      state,
      nonce,
      code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
    }))
      url.searchParams.set(name, value);
    return { url: url.href, attempt: { state, nonce, verifier } };
  }

  async finish(attempt: Attempt, callback: URLSearchParams): Promise<Identity> {
    try {
      return identityFrom(await this.#claims(attempt, callback), this.#options);
    } catch (error) {
      if (error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError)
        throw new SignInRefused(`The identity provider said: ${error.error_description ?? error.error}.`);
      if (error instanceof oauth.OperationProcessingError)
        throw new SignInRefused(`The identity provider's answer is not valid: ${error.message}.`);
      throw error;
    }
  }

  async #claims({ state, nonce, verifier }: Attempt, callback: URLSearchParams): Promise<Record<string, unknown>> {
    const [server, client, http] = [await this.#server(), this.#client, this.#http];
    const parameters = oauth.validateAuthResponse(server, client, callback, state);
    const response = await authenticated(server, this.#options.clientSecret, (auth) =>
      oauth.authorizationCodeGrantRequest(server, client, auth, parameters, this.#redirectUri, verifier, http),
    );
    if (!response)
      throw new SignInRefused(
        "The identity provider takes no client secret. Register Tidegate as a public client, and leave the secret out.",
      );
    const tokens = await oauth.processAuthorizationCodeResponse(server, client, response, { expectedNonce: nonce });
    await oauth.validateApplicationLevelSignature(server, response, http);
    const claims = oauth.getValidatedIdTokenClaims(tokens) as oauth.IDToken;
    // Many providers keep the ID token small, and give the rest only when asked.
    const { userClaim, groupsClaim } = this.#options;
    const complete = userClaim in claims && groupsClaim in claims && (userClaim !== "email" || isVerified(claims));
    if (!server.userinfo_endpoint || complete) return claims;
    const info = await oauth.userInfoRequest(server, client, tokens.access_token, http);
    return mergeClaims(claims, await oauth.processUserInfoResponse(server, client, claims.sub, info));
  }

  /** Asked when it is needed, so that the operator starts and serves tokens while the provider is down. */
  async #server(): Promise<oauth.AuthorizationServer> {
    if (this.#discovered && Date.now() - this.#discovered.at < DISCOVERY_MS) return this.#discovered.server;
    const issuer = new URL(this.#options.issuer);
    const server = await oauth.processDiscoveryResponse(issuer, await oauth.discoveryRequest(issuer, this.#http));
    this.#discovered = { server, at: Date.now() };
    return server;
  }
}

/** Entra sends no `email_verified`. Its optional `xms_edov` says that the owner of the address's domain is verified. */
const VERIFYING_CLAIMS = ["email_verified", "xms_edov"];

function isVerified(claims: Record<string, unknown>): boolean {
  const said = VERIFYING_CLAIMS.map((name) => claims[name]).filter((value) => value !== undefined);
  return said.length > 0 && said.every((value) => value === true || value === "true");
}

/** The ID token's claims win. What either says of an address counts only for the address that it names itself. */
export function mergeClaims(token: Record<string, unknown>, info: Record<string, unknown>): Record<string, unknown> {
  const { email } = { ...info, ...token };
  const own = (claims: Record<string, unknown>): [string, unknown][] =>
    Object.entries(claims).filter(([name]) => claims.email === email || !VERIFYING_CLAIMS.includes(name));
  return Object.fromEntries([...own(info), ...own(token)]);
}

export function identityFrom(
  claims: Record<string, unknown>,
  { userClaim, groupsClaim }: Pick<OidcOptions, "userClaim" | "groupsClaim">,
): Identity {
  const name = claims[userClaim];
  if (name === undefined) throw new SignInRefused(`The identity provider sent no "${userClaim}" claim.`);
  if (!isPersonName(name)) throw new SignInRefused(`The "${userClaim}" claim is not a name that a person can have.`);
  // Where people type in their own address, an unverified one could be anybody's.
  if (userClaim === "email" && !isVerified(claims))
    throw new SignInRefused(
      `The identity provider has not verified the address ${name}: it must send "email_verified" or "xms_edov" as true.`,
    );
  return { via: "oidc", name, groups: [claims[groupsClaim]].flat().filter(isPersonName) };
}

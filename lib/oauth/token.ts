// Token requests (RFC 6749, sections 4.1.3, 4.4 and 6), with a provider's departures from them as data.

import * as oauth from "oauth4webapi";
import type { OAuthFlow } from "../../crds/common.ts";
import type { Fields, OAuthClient } from "../policy/model/credential-config.ts";
import { fill } from "../policy/model/template.ts";
import { stringsIn } from "./discovery.ts";
import { jsonOf, ProviderError, type ProviderFetch } from "./provider-fetch.ts";

export interface TokenEndpoint extends OAuthFlow {
  client?: OAuthClient;
  resource?: string;
}

export interface Tokens {
  /** access_token, and what the flow keeps. */
  fields: Fields;
  refreshToken?: string;
  scopes?: string[];
  /** When the request began, and for how many seconds from then the token is good. */
  issuedAt: number;
  expiresIn?: number;
}

/** An answer that is of no use, but that has replaced the refresh token all the same. */
export class FlawedAnswer extends ProviderError {
  readonly #refreshToken: string;

  constructor(message: string, refreshToken: string) {
    super(message);
    this.#refreshToken = refreshToken;
  }

  get refreshToken(): string {
    return this.#refreshToken;
  }
}

export const isToken = (value: unknown): value is string => typeof value === "string" && /^[!-~]{1,16384}$/.test(value);

/** A provider's error code, if it looks like one. Anything else could be a token, or text for an agent to obey. */
export function errorCode(value: unknown): string | undefined {
  return typeof value === "string" && /^[A-Za-z_.]{1,48}$/.test(value) ? value : undefined;
}

function at(json: unknown, path: string): unknown {
  // Not into a string, or a path could take a refresh token letter by letter.
  const member = (value: unknown, name: string): unknown =>
    typeof value === "object" ? (value as Record<string, unknown> | null)?.[name] : undefined;
  return path.split(".").reduce(member, json);
}

function authentication({ client, clientAuth }: TokenEndpoint): oauth.ClientAuth {
  if (!client) return () => {};
  if (!client.secret) return oauth.None();
  if (clientAuth !== "basic") return oauth.ClientSecretPost(client.secret);
  // The library also escapes - and _, which a provider that does not decode them takes for another client.
  const pair = [client.id, client.secret].map(encodeURIComponent).join(":");
  return (_server, _client, _body, headers) => headers.set("authorization", `Basic ${btoa(pair)}`);
}

/** The library's arguments. Plain HTTP is for `fetch` to refuse, since only it knows the address. */
function plumbing(fetch: ProviderFetch, endpoint: TokenEndpoint) {
  const { tokenUrl, revokeUrl, client, tokenFormat, tokenHeaders, expiresIn, resource } = endpoint;
  const post = (url: string, call: { headers: Fields; body: URLSearchParams }): Promise<Response> => {
    const headers = { ...call.headers, ...tokenHeaders, "user-agent": "tidegate" };
    if (expiresIn) call.body.set("expires_in", String(expiresIn));
    if (tokenFormat !== "json") return fetch(url, { method: "POST", headers, body: call.body });
    const body = JSON.stringify({ ...Object.fromEntries(call.body), expires_in: expiresIn });
    return fetch(url, { method: "POST", headers: { ...headers, "content-type": "application/json" }, body });
  };
  // The Python MCP SDK's server wants the client's id in the body beside Basic, which other servers refuse.
  const send: typeof post = async (url, call) => {
    const response = await post(url, call);
    if (response.status !== 401 || !resource || !client || call.body.has("client_id")) return response;
    call.body.set("client_id", client.id);
    return post(url, call);
  };
  return {
    server: { issuer: tokenUrl ?? "", token_endpoint: tokenUrl, revocation_endpoint: revokeUrl },
    client: { client_id: client?.id ?? "anonymous" },
    auth: authentication(endpoint),
    options: { [oauth.customFetch]: send, [oauth.allowInsecureRequests]: true },
  };
}

export async function requestTokens(
  fetch: ProviderFetch,
  endpoint: TokenEndpoint,
  grantType: string,
  parameters: Fields,
): Promise<Tokens> {
  const { resource, tokenAt, errorField = "error", keep = {} } = endpoint;
  const { server, client, auth, options } = plumbing(fetch, endpoint);
  const { host } = new URL(server.issuer);
  const issuedAt = Date.now();
  const sent = { ...parameters, ...(resource && { resource }) };
  const response = await oauth.genericTokenEndpointRequest(server, client, auth, grantType, sent, options);
  const json = await jsonOf(response);

  // Slack nests a user's token when it is issued, but not when it is refreshed.
  const nested = tokenAt !== undefined && (grantType !== "refresh_token" || at(json, `${tokenAt}.access_token`));
  const read = (name: string): unknown => at(json, nested ? `${tokenAt}.${name}` : name) ?? undefined;
  const [accessToken, refreshToken] = [read("access_token"), read("refresh_token") || undefined];
  if (!response.ok || json.error || (accessToken === undefined && refreshToken === undefined)) {
    const codes = [json[errorField], json.error].flatMap((value) => errorCode(value) ?? []);
    const code = codes.find((any) => endsGrant(endpoint, any)) ?? codes[0];
    // Whatever a failing or overloaded server says, it has not judged the grant.
    const judged = response.ok || [400, 401, 403].includes(response.status);
    const said = code ? `with ${code}` : "and gave no token";
    throw new ProviderError(`${host} answered ${response.status} ${said}`, judged ? code : undefined);
  }

  const flawed = (part: string): ProviderError => {
    const message = `${host} answered with a malformed ${part}`;
    return isToken(refreshToken) ? new FlawedAnswer(message, refreshToken) : new ProviderError(message);
  };
  const [seconds, scope] = [read("expires_in"), read("scope")];
  const expiresIn = typeof seconds === "string" || typeof seconds === "number" ? Number(seconds) : Number.NaN;
  if (!isToken(accessToken) || (refreshToken !== undefined && !isToken(refreshToken))) throw flawed("token");
  if (seconds !== undefined && !Number.isFinite(expiresIn)) throw flawed("expires_in");
  const kept = Object.entries(keep).flatMap(([name, path]) => {
    const value = at(json, path);
    return typeof value === "string" || typeof value === "number" ? [[name, String(value)]] : [];
  });
  return {
    fields: { ...Object.fromEntries(kept), access_token: accessToken },
    refreshToken,
    scopes: scopesIn(scope),
    issuedAt,
    // Some providers write 0 for a token that never expires.
    expiresIn: seconds === undefined || (expiresIn === 0 && !refreshToken) ? undefined : expiresIn,
  };
}

function scopesIn(value: unknown): string[] | undefined {
  return typeof value === "string" ? value.split(/[\s,]+/).filter(Boolean) : stringsIn(value);
}

export function endsGrant({ terminalErrors = [] }: OAuthFlow, code: string | undefined): boolean {
  return code !== undefined && (code === "invalid_grant" || terminalErrors.includes(code));
}

/** For a provider that lists a token's scopes only when asked. A connection does not depend on the answer. */
export async function lookUpScopes(
  fetch: ProviderFetch,
  endpoint: TokenEndpoint,
  { fields: { access_token: token = "" } }: Tokens,
): Promise<string[] | undefined> {
  const { scopesUrl: url } = endpoint;
  if (!url) return undefined;
  const { server, client, auth, options } = plumbing(fetch, { ...endpoint, expiresIn: undefined });
  const hinted = { ...options, additionalParameters: { token_type_hint: "access_token" } };
  const asking = url.includes("{access_token}")
    ? fetch(fill(url, { access_token: encodeURIComponent(token) }))
    : oauth.introspectionRequest({ ...server, introspection_endpoint: url }, client, auth, token, hinted);
  const response = await asking.catch(() => undefined);
  const json = response?.ok ? await jsonOf(response) : {};
  return scopesIn(json.scopes ?? json.scope);
}

/** RFC 7009. */
export async function revokeToken(fetch: ProviderFetch, endpoint: TokenEndpoint, token: string): Promise<void> {
  const { server, client, auth, options } = plumbing(fetch, { ...endpoint, expiresIn: undefined });
  const { ok, status } = await oauth.revocationRequest(server, client, auth, token, options);
  if (!ok) throw new ProviderError(`the revocation endpoint answered ${status}`);
}

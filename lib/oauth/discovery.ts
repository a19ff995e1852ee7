// Finds an MCP server's authorization server (RFC 9728 and RFC 8414, in the order that MCP gives).
import type { AuthorizationServer } from "oauth4webapi";
import { jsonOf, ProviderError, type ProviderFetch } from "./provider-fetch.ts";

export interface Discovery {
  server: AuthorizationServer & { authorization_endpoint: string; token_endpoint: string };
  resource: string;
  scopes?: string[];
}

const PING = JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" });

export const stringsIn = (value: unknown): string[] | undefined =>
  Array.isArray(value) ? value.filter((item) => typeof item === "string") : undefined;

/** The parameters of a WWW-Authenticate header, by their names in lower case. */
export function challengeParameters(header: string): Map<string, string> {
  const found = header.matchAll(/(?<![\w-])([\w-]+) *= *(?:"([^"]*)"|([^\s,"]+))/g);
  return new Map([...found].map(([, name = "", quoted, bare = ""]) => [name.toLowerCase(), quoted ?? bare]));
}

/** The parameters with which the server refuses a request that has no token. */
async function challenge(fetch: ProviderFetch, url: string): Promise<Map<string, string>> {
  const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: PING, headOnly: true });
  return challengeParameters(response.headers.get("www-authenticate") ?? "");
}

/** The first document with that member. Many servers answer any path with a page. */
async function firstDocument(
  fetch: ProviderFetch,
  urls: string[],
  member: string,
): Promise<Record<string, unknown> | undefined> {
  for (const url of new Set(urls)) {
    const response = await fetch(url);
    if (response.status >= 500) throw new ProviderError(`${new URL(url).host} answered ${response.status}`);
    const document = response.status === 200 ? await jsonOf(response) : {};
    if (typeof document[member] === "string") return document;
  }
  return undefined;
}

/** A server must not get a token that was meant for another, so the resource is its URL or one above it. */
function covers(resource: string, url: URL): boolean {
  const named = URL.parse(resource);
  return named?.origin === url.origin && `${url.pathname}/`.startsWith(named.pathname.replace(/\/?$/, "/"));
}

/** A browser is sent to one of these, so none may be a script. Only a plain-HTTP server may name plain HTTP. */
function isEndpoint(value: unknown, server: URL): value is string {
  return typeof value === "string" && ["https:", server.protocol].includes(URL.parse(value)?.protocol ?? "");
}

export async function discover(fetch: ProviderFetch, serverUrl: string, pinnedIssuer?: string): Promise<Discovery> {
  const url = new URL(serverUrl);
  const hints = await challenge(fetch, serverUrl);
  const named = hints.get("resource_metadata");
  const root = `${url.origin}/.well-known/oauth-protected-resource`;
  const places = named ? [named] : [root + url.pathname.replace(/^\/$/, ""), root];
  const metadata = await firstDocument(fetch, places, "resource");
  const resource = String(metadata?.resource ?? serverUrl);
  if (!covers(resource, url)) throw new ProviderError(`${url.host} describes another resource than itself`);

  // Before 2025-06-18 a server had no such document, and was its own authorization server.
  const issuers = metadata ? (stringsIn(metadata.authorization_servers) ?? []) : [url.origin];
  const issuer = issuers.find((any) => any === (pinnedIssuer ?? any));
  if (!isEndpoint(issuer, url)) {
    const wanted = pinnedIssuer ? "the authorization server in oauth.issuer" : "an authorization server with HTTPS";
    throw new ProviderError(`${url.host} does not name ${wanted}`);
  }
  const { origin, pathname, host } = new URL(issuer);
  const path = pathname.replace(/\/$/, "");
  const wellKnown = ["oauth-authorization-server", "openid-configuration"].map(
    (name) => `${origin}/.well-known/${name}${path}`,
  );
  const server = await firstDocument(
    fetch,
    [...wellKnown, `${origin}${path}/.well-known/openid-configuration`],
    "issuer",
  );
  if (!server)
    throw new ProviderError(`${host} publishes no OAuth metadata; set oauth.authorizeUrl and oauth.tokenUrl`);
  // Libraries differ on whether a bare origin ends in a slash.
  if (server.issuer !== issuer && !(path === "" && [origin, `${origin}/`].includes(String(server.issuer))))
    throw new ProviderError(`the metadata of ${host} is another issuer's`);
  const optional = [server.registration_endpoint, server.revocation_endpoint].filter(Boolean);
  if (![server.authorization_endpoint, server.token_endpoint, ...optional].every((any) => isEndpoint(any, url)))
    throw new ProviderError(`the metadata of ${host} lacks an endpoint, or names one without HTTPS`);
  if (stringsIn(server.code_challenge_methods_supported)?.includes("S256") === false)
    throw new ProviderError(`${host} does not offer PKCE with S256`);
  const scopes = hints.get("scope")?.split(" ") ?? stringsIn(metadata?.scopes_supported);
  return { server: server as Discovery["server"], resource, scopes };
}

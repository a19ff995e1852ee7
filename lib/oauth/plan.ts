// What an attempt to connect takes from outside the target's configuration: its callback, and an MCP server's word.
import type { OAuthConfig } from "../policy/model/credential-config.ts";
import { firstUid } from "../store/namespaces.ts";
import type { Store } from "../store/store.ts";
import { clientUrls, isCallbackPath, managedCallback, targetCallback } from "./callbacks.ts";
import { chooseClient } from "./client.ts";
import { type Connectable, ConnectError } from "./connectable.ts";
import { discover, stringsIn } from "./discovery.ts";
import { stepUpScopes } from "./step-up.ts";

export interface Plan {
  redirectUri: string;
  discovered?: Partial<OAuthConfig>;
  /** Whether the server has promised to name itself in the callback (RFC 9207). */
  namesIssuer: boolean;
}

export interface Place {
  namespace: string;
  /** The console's. */
  origin: string;
}

/** The redirect URL of a client that someone has registered by hand. */
function registeredCallback({ owner, provider = "", oauth }: Connectable, { namespace, origin }: Place): string {
  const { managed, redirectUrl } = oauth;
  const own = managed ? managedCallback(provider) : targetCallback(namespace, owner.target);
  if (!redirectUrl) return origin + own;
  // By path alone, since a console can have several names.
  const { pathname } = new URL(redirectUrl);
  if (pathname === own || !isCallbackPath(pathname)) return redirectUrl;
  throw new ConnectError(`oauth.redirectUrl is the console's callback for another client. This one's is ${own}.`);
}

export async function planAttempt(store: Store, target: Connectable, place: Place): Promise<Plan> {
  const { oauth: config, fetch, publicFetch, owner, personal } = target;
  const registered = { redirectUri: registeredCallback(target, place) };
  if (!config.resource) return { ...registered, namesIssuer: false };
  const more = config.scopes ? [] : await stepUpScopes(store, owner, personal);
  if (config.tokenUrl)
    return { ...registered, namesIssuer: false, discovered: { scopes: config.scopes ?? [...new Set(more)] } };

  const tag = store.keyring
    .digest(["client", await firstUid(store.db, owner.namespaceUid), config.resource])
    .slice(0, 22);
  const urls = config.client || config.redirectUrl ? registered : clientUrls(place.origin, tag);
  const discovery = await discover(fetch, config.resource, config.issuer);
  const { server, resource } = discovery;
  const wanted = [...(discovery.scopes ?? []), ...more];
  // An OpenID provider gives a refresh token only for this scope, and that only with a prompt for consent.
  const offline = wanted.length > 0 && stringsIn(server.scopes_supported)?.includes("offline_access");
  const scopes = config.scopes ?? [...new Set([...wanted, ...(offline ? ["offline_access"] : [])])];
  const context = { store, fetch, publicFetch, namespaceUid: owner.namespaceUid, scopes, ...urls };
  return {
    redirectUri: urls.redirectUri,
    namesIssuer: server.authorization_response_iss_parameter_supported === true,
    discovered: {
      issuer: server.issuer,
      authorizeUrl: server.authorization_endpoint,
      tokenUrl: server.token_endpoint,
      revokeUrl: server.revocation_endpoint,
      resource,
      scopes,
      pkce: true,
      authorizeParameters: {
        ...(scopes.includes("offline_access") && { prompt: "consent" }),
        ...config.authorizeParameters,
      },
      ...(await chooseClient(context, config, discovery)),
    },
  };
}

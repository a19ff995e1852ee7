// Which client Tidegate is to a discovered authorization server.
import * as oauth from "oauth4webapi";
import type { OAuthConfig } from "../policy/model/credential-config.ts";
import { fromNow, NOW } from "../store/database.ts";
import { firstUid } from "../store/namespaces.ts";
import type { Store } from "../store/store.ts";
import { type Discovery, stringsIn } from "./discovery.ts";
import { jsonOf, ProviderError, type ProviderFetch } from "./provider-fetch.ts";
import { errorCode, isToken } from "./token.ts";

/** A server may forget a registration without a word, so new connections use one for a day at most. */
const REUSE_MS = 24 * 60 * 60_000;

export type ClientChoice = Pick<OAuthConfig, "client" | "clientAuth">;

export interface ClientContext {
  store: Store;
  fetch: ProviderFetch;
  publicFetch: ProviderFetch;
  namespaceUid: string;
  redirectUri: string;
  /** Those that the authorization request will name. */
  scopes: string[];
  /** Where Tidegate serves its client metadata document, if that lists `redirectUri`. */
  documentUrl?: string;
}

export function clientMetadata(redirectUri: string): Partial<oauth.Client> {
  const { hostname } = new URL(redirectUri);
  return {
    client_name: "Tidegate",
    application_type: ["localhost", "127.0.0.1", "[::1]"].includes(hostname) ? "native" : "web",
    redirect_uris: [redirectUri],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };
}

/** The value that is kept under a name, made by `make` if there is none. Of several first writers, one wins. */
async function kept<T>(context: ClientContext, name: unknown[], make: () => Promise<T>, forMs?: number): Promise<T> {
  const { store, namespaceUid } = context;
  const id = store.keyring.digest([await firstUid(store.db, namespaceUid), ...name]);
  await store.db.deleteFrom("oauth_clients").where("id", "=", id).where("expires_at", "<", NOW).execute();
  const read = store.db.selectFrom("oauth_clients").select("client").where("id", "=", id);
  if (!(await read.executeTakeFirst())) {
    const client = store.keyring.seal(await make(), `oauth_clients/${id}`);
    await store.db
      .insertInto("oauth_clients")
      .values({ id, namespace_uid: namespaceUid, client, expires_at: forMs ? fromNow(forMs) : null })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
  return store.keyring.open((await read.executeTakeFirstOrThrow()).client, `oauth_clients/${id}`);
}

/** RFC 8414's default is Basic. */
function methodsOf({ server }: Discovery): string[] {
  return stringsIn(server.token_endpoint_auth_methods_supported) ?? ["client_secret_basic"];
}

/** In the order in which they are asked for. Servers disagree on how Basic is escaped, and on what goes with it. */
const METHODS = ["none", "client_secret_post", "client_secret_basic"];

/** RFC 7591. A server may later refuse any scope that the client was not registered with. */
async function register({ fetch, redirectUri, scopes }: ClientContext, discovery: Discovery): Promise<ClientChoice> {
  const asked = METHODS.find((any) => methodsOf(discovery).includes(any)) ?? "none";
  const response = await oauth.dynamicClientRegistrationRequest(
    discovery.server,
    { ...clientMetadata(redirectUri), token_endpoint_auth_method: asked, scope: scopes.join(" ") || undefined },
    { [oauth.customFetch]: fetch, [oauth.allowInsecureRequests]: true },
  );
  const { client_id: id, client_secret, token_endpoint_auth_method: named, error } = await jsonOf(response);
  if (!response.ok || !isToken(id)) {
    throw new ProviderError(
      `the authorization server refused to register Tidegate (${errorCode(error) ?? response.status})`,
    );
  }
  const given = named ?? asked;
  if (!METHODS.some((any) => any === given)) {
    throw new ProviderError(
      `the authorization server registered Tidegate with a method of client authentication that it lacks (${errorCode(given) ?? "unnamed"})`,
    );
  }
  const secret = isToken(client_secret) && named !== "none" ? client_secret : undefined;
  return { client: { id, secret }, clientAuth: given === "client_secret_basic" ? "basic" : "body" };
}

/** A console on a private network serves its document to nobody, and the server would fail only in the browser. */
async function isPublished({ publicFetch }: ClientContext, url: string): Promise<boolean> {
  const document = await publicFetch(url).then(jsonOf, () => undefined);
  return document?.client_id === url;
}

/** The configured client, then a client metadata document, then dynamic registration. */
export async function chooseClient(
  context: ClientContext,
  config: OAuthConfig,
  discovery: Discovery,
): Promise<ClientChoice> {
  const { server } = discovery;
  const { documentUrl, redirectUri } = context;
  if (config.client) {
    // The MCP server names the issuer, and must not be able to send the client's secret elsewhere later.
    const issuer =
      config.issuer ?? (await kept(context, ["issuer", config.resource, config.client.id], async () => server.issuer));
    if (!config.issuer && issuer !== server.issuer) {
      throw new ProviderError(
        "the MCP server names another authorization server than before; if that is right, set oauth.issuer",
      );
    }
    return {
      clientAuth: config.clientAuth ?? (methodsOf(discovery).includes("client_secret_basic") ? "basic" : "body"),
    };
  }
  if (server.client_id_metadata_document_supported === true && documentUrl?.startsWith("https:")) {
    if (!server.registration_endpoint || (await isPublished(context, documentUrl)))
      return { client: { id: documentUrl } };
  }
  if (!server.registration_endpoint) {
    throw new ProviderError(
      "the authorization server registers no clients; register one there and set oauth.clientSecretRef",
    );
  }
  const name = ["client", config.resource, server.issuer, redirectUri, context.scopes.toSorted()];
  return kept(context, name, () => register(context, discovery), REUSE_MS);
}

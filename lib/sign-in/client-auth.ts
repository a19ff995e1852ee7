// A provider lists the methods of client authentication that it has, but not the one that this client is registered with.
import * as oauth from "oauth4webapi";

/** Providers disagree on how Basic's halves are escaped, so the form comes first. */
const METHODS: Record<string, (secret: string) => oauth.ClientAuth> = {
  client_secret_post: oauth.ClientSecretPost,
  client_secret_basic: oauth.ClientSecretBasic,
  client_secret_jwt: oauth.ClientSecretJwt,
};

async function refusesClient(response: Response): Promise<boolean> {
  if (response.status !== 400) return response.status === 401;
  return /"error"\s*:\s*"invalid_client"/.test(await response.clone().text());
}

/** Sends a token request by each listed method, until the client is not refused. Undefined if none takes a secret. */
export async function authenticated(
  { token_endpoint_auth_methods_supported: listed }: oauth.AuthorizationServer,
  secret: string | undefined,
  send: (auth: oauth.ClientAuth) => Promise<Response>,
): Promise<Response | undefined> {
  if (!secret) return send(oauth.None());
  // The default of OpenID Connect Discovery, section 3.
  const offered = listed?.length ? listed : ["client_secret_basic"];
  let response: Response | undefined;
  for (const [name, method] of Object.entries(METHODS)) {
    if (!offered.includes(name)) continue;
    response = await send(method(secret));
    if (!(await refusesClient(response))) break;
  }
  return response;
}

import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { onTestFinished } from "vitest";

export const CLIENT = { client_id: "tidegate", client_secret: "a secret: with+odd/characters" };

/** A real OpenID provider, on another site than the console. `next` holds the claims of whoever signs in next. */
export async function startProvider(consoleUrl: string) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const state = { issuer: `http://localhost:${server.address().port}`, next: undefined };
  const provider = new Provider(state.issuer, {
    clients: [{ ...CLIENT, redirect_uris: [`${consoleUrl}/sign-in/callback`] }],
    claims: { email: ["email", "email_verified"], profile: ["groups"] },
    pkce: { required: () => true },
    ttl: { Interaction: 600, Grant: 600, Session: 600, AccessToken: 600, IdToken: 600 },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...state.next }) }),
  });
  const serve = provider.callback();
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return serve(request, response);
    if (!state.next) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId: "someone", clientId: CLIENT.client_id });
    grant.addOIDCScope("openid email profile");
    await provider.interactionFinished(request, response, {
      login: { accountId: "someone" },
      consent: { grantId: await grant.save() },
    });
  });
  return state;
}

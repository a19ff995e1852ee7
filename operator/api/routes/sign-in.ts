// The console's own routes. Each is called by its script, so that following or previewing a URL changes nothing.
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { type Outbound, platformFetch } from "../../../lib/oauth/provider-fetch.ts";
import { type Attempt, type OidcOptions, OidcProvider, SignInRefused } from "../../../lib/sign-in/oidc.ts";
import { type Identity, lookUp, useUp } from "../../../lib/sign-in/sign-ins.ts";
import { type Access, callerOf } from "../access.ts";
import { checkSameOrigin, cookie, endSession, startSession } from "../browser.ts";
import type { Caller } from "../caller.ts";
import { ApiError } from "../errors.ts";
import { object, TEXT } from "../schema.ts";

type ByLink = { Body: { link: string } };

const ATTEMPT_SECONDS = 15 * 60;
const BY_LINK = { body: object({ link: TEXT }, ["link"]) };
const CALLBACK = { body: object({ query: { type: "string" } }, ["query"]) };

export function signInRoutes(app: FastifyInstance, access: Access & { oidc?: OidcOptions; outbound: Outbound }): void {
  const { store, oidc, consoleUrl } = access;
  app.addHook("onRequest", async (request) => checkSameOrigin(request));

  async function holder(identity: Identity | undefined): Promise<[Identity, Caller]> {
    const caller = identity && (await callerOf(access, identity));
    if (identity && caller) return [identity, caller];
    throw new ApiError("sign_in_failed", "This link has been used or has expired. Ask for a new one.");
  }

  async function signIn(request: FastifyRequest, reply: FastifyReply, claimed?: Identity): Promise<object> {
    const [identity, { name }] = await holder(claimed);
    const csrfToken = await startSession(access, request, reply, identity);
    store.log.info({ event: "signed_in", user: name, via: identity.via, namespace: namespaceOf(identity) });
    return { csrfToken };
  }

  app.get("/methods", async () => ({ oidc: oidc !== undefined }));

  // A person sees whose link it is before using it: someone else's would have them act in that name.
  app.post<ByLink>("/link/preview", { schema: BY_LINK }, async ({ body }) => {
    const [identity, { name }] = await holder(await lookUp(store, "link", body.link));
    return { name, namespace: namespaceOf(identity) };
  });

  app.post<ByLink>("/link", { schema: BY_LINK }, async (request, reply) =>
    signIn(request, reply, await useUp(store, "link", request.body.link)),
  );

  app.delete("/session", async (request, reply) => {
    await endSession(access, request, reply);
    reply.code(204);
  });

  if (!oidc || !consoleUrl) return;
  const provider = new OidcProvider(
    oidc,
    `${consoleUrl}/sign-in/callback`,
    access.outbound.parent && platformFetch(access.outbound),
  );

  app.post("/oidc", { schema: { body: object({}) } }, async (request, reply) => {
    if (request.headers.origin && request.headers.origin !== consoleUrl)
      throw new ApiError("sign_in_failed", `Open the console at ${consoleUrl} to sign in.`);
    const { url, attempt } = await provider.begin();
    const sealed = store.keyring.seal({ ...attempt, until: Date.now() + ATTEMPT_SECONDS * 1000 }, "oidc-attempt");
    const [name, attributes] = cookie(access, request, "attempt");
    reply.setCookie(name, sealed.toString("base64url"), { ...attributes, maxAge: ATTEMPT_SECONDS });
    return { url };
  });

  app.post<{ Body: { query: string } }>("/oidc/callback", { schema: CALLBACK }, async (request, reply) => {
    const [name, attributes] = cookie(access, request, "attempt");
    reply.clearCookie(name, attributes);
    const attempt = openAttempt(access, request.cookies[name]);
    const identity = await provider.finish(attempt, new URLSearchParams(request.body.query)).catch((error) => {
      if (!(error instanceof SignInRefused)) throw error;
      store.log.warn({ event: "sign_in_refused", reason: error.message });
      throw new ApiError("sign_in_failed", error.message);
    });
    return signIn(request, reply, identity);
  });
}

function namespaceOf(identity: Identity): string | undefined {
  return identity.via === "link" ? identity.namespace : undefined;
}

function openAttempt({ store }: Access, sealed = ""): Attempt {
  try {
    const attempt = store.keyring.open<Attempt & { until: number }>(Buffer.from(sealed, "base64url"), "oidc-attempt");
    if (attempt.until > Date.now()) return attempt;
  } catch {
    // A cookie that does not open gets the same answer as one that has lapsed.
  }
  throw new ApiError("sign_in_failed", "This sign-in began in another browser, or too long ago. Try again.");
}

import type { FastifyInstance } from "fastify";
import { isPersonName } from "../../../lib/sign-in/oidc.ts";
import { issueLink } from "../../../lib/sign-in/sign-ins.ts";
import { bearerToken } from "../access.ts";
import { originOf, type Site } from "../browser.ts";
import { partyOf } from "../caller.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import { object } from "../schema.ts";
import { INSTANT, STRING, shape } from "../shapes.ts";

const SCHEMA = {
  body: { ...object({}), nullable: true },
  response: { 200: shape({ url: STRING, expiresAt: INSTANT }) },
};

export function userLinkRoutes(app: FastifyInstance, site: Site): void {
  route<{ Params: { user: string } }>(app, "POST", "/users/:user/links", {
    summary: "Make a one-time link that signs in to the console as this user, in this namespace only",
    description: "It works for 15 minutes. Whoever may make links can act as any user of the namespace.",
    config: { permission: { verb: "create", resource: "users/links" }, stores: 2048 },
    ...SCHEMA,
    async handler(request) {
      const { tenant, caller, params } = request;
      if (!isPersonName(params.user))
        throw new ApiError(
          "bad_request",
          'params.user must be 1 to 253 characters, with no control character and no "system:" in front.',
        );
      const identity = { via: "link", name: params.user, namespace: tenant.name, namespaceUid: tenant.uid } as const;
      const link = await issueLink(site.store, originOf(site, request), identity);
      site.store.log.info({ event: "link_made", namespace: tenant.name, user: params.user, by: caller.name });
      return link;
    },
  });
}

export function tokenLinkRoutes(app: FastifyInstance, site: Site): void {
  route(app, "POST", "/links", {
    summary: "Make a one-time link that signs in to the console as the caller's own token",
    ...SCHEMA,
    async handler(request) {
      const token = bearerToken(request);
      // Or a session could renew itself for ever.
      if (!token) throw new ApiError("forbidden", "Only a caller with a bearer token may make a link for itself.");
      return issueLink(site.store, originOf(site, request), { via: "token", token, party: partyOf(request.caller) });
    },
  });
}

// A user's own credentials. Nothing here ever answers with one.

import type { FastifyInstance, FastifyRequest } from "fastify";
import { formatTarget } from "../../../lib/approvals/approval.ts";
import type { Owner } from "../../../lib/credentials/credential.ts";
import { eraseUser } from "../../../lib/credentials/erase-user.ts";
import { memberApp, memberApps } from "../../../lib/credentials/member-view.ts";
import { type Erased, eraseCredentials, putCredential } from "../../../lib/credentials/stored-credentials.ts";
import { TROUBLES } from "../../../lib/credentials/trouble.ts";
import { typedCredential } from "../../../lib/credentials/typed.ts";
import { revokeCredential } from "../../../lib/oauth/connectable.ts";
import type { Fields } from "../../../lib/policy/model/credential-config.ts";
import { acknowledged } from "../../../lib/store/revisions.ts";
import { ApiError } from "../errors.ts";
import { USUAL_BODY_BYTES } from "../limits/turns.ts";
import { route } from "../route.ts";
import { object } from "../schema.ts";
import { about, BOOLEAN, ERASED, INSTANT, listOf, orNull, pageOf, STRING, shape, TARGET_REF } from "../shapes.ts";
import {
  type ByTarget,
  type ByUser,
  connectable,
  findTarget,
  PARAMS,
  TARGET_PARAMS,
  type UserOptions,
} from "./user-target.ts";

const MEMBER_APP = shape({
  ...TARGET_REF,
  displayName: STRING,
  provider: orNull(STRING),
  serviceUrls: listOf(STRING),
  connected: BOOLEAN,
  connectedAt: orNull(INSTANT),
  dormant: about(BOOLEAN, "A stored credential is not used, because it has lapsed or the target has changed."),
  credential: { enum: ["user", "organization", null] },
  grantedScopes: about(orNull(listOf(STRING)), "Null if the provider has not said."),
  wantedScopes: about(listOf(STRING), "What an MCP server has asked for besides. Connecting again asks for them."),
  connect: { enum: ["oauth", "fields", null] },
  fields: listOf(shape({ name: STRING, required: BOOLEAN })),
  unavailable: about(orNull(STRING), "Why the resource is closed."),
  ended: about(orNull(shape({ at: INSTANT, why: STRING })), "Set if the gate ended the connection."),
  trouble: about(
    orNull(shape({ at: INSTANT, kind: { enum: TROUBLES }, detail: STRING })),
    "Set if the user's last request, within a week, failed. Tidegate does not probe a server.",
  ),
});

const VALUE = { type: "string", maxLength: 16_384, description: "a string of at most 16384 characters" };
const PATH = "/users/:user/credentials/:kind/:name";

export function credentialRoutes(app: FastifyInstance, options: UserOptions): void {
  const { store, sandboxes } = options;
  const served = (revision: number): Promise<boolean> => acknowledged(store.db, revision, sandboxes.readyReplicas);

  /** Providers are told in the background: a disconnect neither waits for them nor fails with them. */
  function announceErased(request: FastifyRequest<ByUser>, { credentials }: Erased): void {
    const { tenant, caller, params } = request;
    for (const [name, credential] of credentials) {
      const line = { namespace: tenant.name, user: params.user, target: name };
      store.log.info({ event: "app_disconnected", ...line, by: caller.name });
      const target = options.configOf(tenant)?.targets.find((any) => formatTarget(any) === name);
      if (!target?.credential.personal?.oauth) continue;
      const revoke = async (): Promise<void> => revokeCredential(connectable(options, request, target), credential);
      revoke().catch(({ message }: Error) => store.log.warn({ event: "revocation_failed", ...line, reason: message }));
    }
  }

  const ownerOf = ({ tenant, params: { user, kind, name } }: FastifyRequest<ByTarget>): Owner => ({
    namespaceUid: tenant.uid,
    user,
    target: { kind, name },
  });

  route<ByUser>(app, "GET", "/users/:user/apps", {
    summary: "List the apps and MCP servers that a user may use, and which they have connected",
    config: { permission: { verb: "list", resource: "users/apps" }, personal: true },
    params: PARAMS,
    querystring: object({}),
    response: { 200: pageOf(MEMBER_APP) },
    async handler({ tenant, params }) {
      const config = options.configOf(tenant);
      return { items: config ? await memberApps(store, config, params.user) : [], next: null };
    },
  });

  route<ByTarget & { Body: { fields: Fields } }>(app, "PUT", PATH, {
    summary: "Store a user's own credential, in place of any earlier one",
    description:
      "To import OAuth tokens, add `refresh_token` and `expires_at` to `fields`. 202 means that it is stored, " +
      "but a replica has not confirmed it within three seconds.",
    config: {
      permission: { verb: "update", resource: "users/credentials" },
      personal: true,
      stores: USUAL_BODY_BYTES,
    },
    params: TARGET_PARAMS,
    body: object({ fields: { type: "object", additionalProperties: VALUE } }, ["fields"]),
    response: { 200: MEMBER_APP, 202: MEMBER_APP },
    async handler(request, reply) {
      const { tenant, caller, params, body } = request;
      const { target, personal } = findTarget(options, request, params);
      const credential = typedCredential(body.fields, personal);
      if (typeof credential === "string") throw new ApiError("bad_request", credential);
      const revision = await putCredential(store, ownerOf(request), credential);
      const line = { namespace: tenant.name, user: params.user, target: formatTarget(target), by: caller.name };
      store.log.info({ event: "app_connected", ...line });
      return reply
        .code((await served(revision)) ? 200 : 202)
        .send(memberApp(target, { credential, since: new Date(), wantedScopes: [] }));
    },
  });

  // It needs no target, so that a credential can be erased after its app is gone.
  route<ByTarget>(app, "DELETE", PATH, {
    summary: "Disconnect a user from an app or MCP server",
    description: "It ends every request and WebSocket that went out with the credential.",
    config: { permission: { verb: "delete", resource: "users/credentials" }, personal: true },
    params: TARGET_PARAMS,
    response: ERASED,
    async handler(request, reply) {
      const erased = await eraseCredentials(store, ownerOf(request));
      announceErased(request, erased);
      return reply.code((await served(erased.revision)) ? 204 : 202).send();
    },
  });

  route<ByUser>(app, "DELETE", "/users/:user", {
    summary: "Erase a user's credentials, sessions, grants and links",
    description: "Approvals and audit records stay until their retention ends.",
    config: { permission: { verb: "delete", resource: "users" } },
    params: PARAMS,
    response: ERASED,
    async handler(request, reply) {
      const { tenant, caller, params } = request;
      const erased = await eraseUser(store, tenant.uid, params.user);
      announceErased(request, erased);
      store.log.info({ event: "user_erased", namespace: tenant.name, user: params.user, by: caller.name });
      return reply.code((await served(erased.revision)) ? 204 : 202).send();
    },
  });
}

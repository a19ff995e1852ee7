import type { FastifyInstance } from "fastify";
import { formatTarget } from "../../../lib/approvals/approval.ts";
import { clientUrls, DOCUMENTS_PATH } from "../../../lib/oauth/callbacks.ts";
import { clientMetadata } from "../../../lib/oauth/client.ts";
import { beginConnect, type Callback, finishConnect } from "../../../lib/oauth/connect.ts";
import { ConnectError } from "../../../lib/oauth/connectable.ts";
import { ProviderError } from "../../../lib/oauth/provider-fetch.ts";
import { acknowledged } from "../../../lib/store/revisions.ts";
import { originOf, type Site } from "../browser.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import { object } from "../schema.ts";
import { orNull, STRING, shape, TARGET_REF } from "../shapes.ts";
import { type ByTarget, type ByUser, connectable, PARAMS, TARGET_PARAMS, type UserOptions } from "./user-target.ts";

const CONNECTED = shape({ target: shape(TARGET_REF), returnPath: orNull(STRING) });

// The provider's answers decide how much is stored.
const config = {
  permission: { verb: "create", resource: "users/connect" },
  personal: true,
  load: "outbound",
  stores: 512 * 1024,
} as const;
const text = (maxLength: number): object => ({ type: "string", maxLength });

function explain(error: unknown): never {
  if (error instanceof ConnectError) throw new ApiError("bad_request", error.message);
  if (error instanceof ProviderError) throw new ApiError("provider_error", `Nothing was connected: ${error.message}.`);
  throw error;
}

export function connectRoutes(app: FastifyInstance, options: UserOptions): void {
  const { store, sandboxes } = options;

  route<ByTarget & { Body?: { returnPath?: string } }>(app, "POST", "/users/:user/connect/:kind/:name", {
    summary: "Begin to connect a user's account by OAuth",
    config,
    params: TARGET_PARAMS,
    body: { ...object({ returnPath: text(2048) }), nullable: true },
    response: { 200: shape({ authorizeUrl: STRING }) },
    async handler(request) {
      const authorizeUrl = await beginConnect(store, connectable(options, request, request.params), {
        namespace: request.tenant.name,
        returnPath: request.body?.returnPath,
        origin: originOf(options, request),
      }).catch(explain);
      return { authorizeUrl };
    },
  });

  route<ByUser & { Body: Callback }>(app, "POST", "/users/:user/connect/callback", {
    summary: "Finish connecting, with the parameters that the provider sent the user back with",
    description:
      "Name the user who is signed in to your page, never one taken from the callback. `path` is where the " +
      "browser arrived, which must be the path of the attempt's redirect URL.",
    config,
    params: PARAMS,
    body: object({ state: text(512), code: text(8192), iss: text(2048), error: text(256), path: text(2048) }, [
      "state",
    ]),
    response: { 200: CONNECTED, 202: CONNECTED },
    async handler(request, reply) {
      const { tenant, caller, params, body } = request;
      const { user } = params;
      const { owner, returnPath, revision } = await finishConnect(
        store,
        { namespaceUid: tenant.uid, user },
        body,
        ({ target }) => connectable(options, request, target),
      ).catch(explain);
      const line = { namespace: tenant.name, user, target: formatTarget(owner.target), by: caller.name };
      store.log.info({ event: "app_connected", ...line });
      const served = await acknowledged(store.db, revision, sandboxes.readyReplicas);
      return reply.code(served ? 200 : 202).send({ target: owner.target, returnPath });
    },
  });
}

/** Tidegate's client ID metadata document, which an MCP server's authorization server fetches without a token. */
export function clientDocumentRoute(app: FastifyInstance, site: Site): void {
  const schema = { params: object({ tag: { type: "string", pattern: "^[\\w-]{22}$" } }) };
  app.get<{ Params: { tag: string } }>(`${DOCUMENTS_PATH}/:tag`, { schema }, async (request) => {
    const { redirectUri, documentUrl } = clientUrls(originOf(site, request), request.params.tag);
    return { client_id: documentUrl, ...clientMetadata(redirectUri) };
  });
}

import type { FastifyInstance } from "fastify";
import { cursorOf, listGrants, revokeGrant } from "../../../lib/approvals/grants.ts";
import type { Store } from "../../../lib/store/store.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import { cursorLike, LIMIT, object, parseLimit, TEXT } from "../schema.ts";
import { GRANT, NO_CONTENT, pageOf } from "../shapes.ts";

export function grantRoutes(app: FastifyInstance, store: Store): void {
  const { db, log } = store;
  route<{ Querystring: Record<string, string | undefined> }>(app, "GET", "/grants", {
    summary: "List the grants in force, newest first",
    config: { permission: { verb: "list", resource: "grants" }, personal: true },
    querystring: object({ session: TEXT, user: TEXT, limit: LIMIT, cursor: cursorLike("[0-9]+_[0-9a-f-]{36}") }),
    response: { 200: pageOf(GRANT) },
    async handler({ tenant, only, query }) {
      const limit = parseLimit(query.limit);
      const found = await listGrants(db, tenant.uid, { ...query, person: only?.name, limit: limit + 1 });
      const last = found.length > limit ? found[limit - 1] : undefined;
      return { items: found.slice(0, limit), next: last ? cursorOf(last) : null };
    },
  });

  route<{ Params: { id: string } }>(app, "DELETE", "/grants/:id", {
    summary: "Revoke a grant",
    config: { permission: { verb: "delete", resource: "grants" }, personal: true },
    response: NO_CONTENT,
    async handler({ tenant, caller, only, params }, reply) {
      if (!(await revokeGrant(store, tenant.uid, params.id, only?.name)))
        throw new ApiError("not_found", `There is no grant ${params.id} in the namespace ${tenant.name}.`);
      log.info({ event: "grant_revoked", namespace: tenant.name, grant: params.id, by: caller.name });
      return reply.code(204).send();
    },
  });
}

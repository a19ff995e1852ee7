import type { FastifyInstance } from "fastify";
import { type GrantFilter, listGrants, revokeGrant } from "../../../lib/approvals/grants.ts";
import type { Store } from "../../../lib/store/store.ts";
import { ApiError } from "../errors.ts";
import { object, TEXT } from "../schema.ts";

export function grantRoutes(app: FastifyInstance, { db }: Store): void {
  app.get<{ Querystring: GrantFilter }>(
    "/grants",
    {
      config: { permission: { verb: "list", resource: "grants" } },
      schema: { querystring: object({ session: TEXT, user: TEXT }) },
    },
    async ({ tenant, query }) => ({ items: await listGrants(db, tenant.uid, query), next: null }),
  );

  app.delete<{ Params: { id: string } }>(
    "/grants/:id",
    { config: { permission: { verb: "delete", resource: "grants" } } },
    async ({ tenant, params }, reply) => {
      if (!(await revokeGrant(db, tenant.uid, params.id)))
        throw new ApiError("not_found", `There is no grant ${params.id} in the namespace ${tenant.name}.`);
      return reply.code(204).send();
    },
  );
}

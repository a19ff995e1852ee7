import type { FastifyInstance } from "fastify";
import { AUDIT_FIELDS, listAudit, listUsage } from "../../../lib/audit/read.ts";
import type { Store } from "../../../lib/store/store.ts";
import { LIMIT, object, parseLimit, parseTime, TEXT, TIME } from "../schema.ts";

type Query = { Querystring: Record<string, string | undefined> };

const AUDIT_QUERY = object({
  ...Object.fromEntries(AUDIT_FIELDS.map((field) => [field, TEXT])),
  event: { enum: ["egress_allow", "egress_block"] },
  policy: { enum: ["ALWAYS", "ASK", "DENY"] },
  injected: TEXT,
  since: TIME,
  until: TIME,
  limit: LIMIT,
  cursor: {
    type: "string",
    pattern: "^([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})?$",
    description: "the `next` of an earlier page",
  },
});

const USAGE_QUERY = object({ name: TEXT, sandbox: TEXT, user: TEXT, limit: LIMIT, cursor: TEXT });

export function auditRoutes(app: FastifyInstance, { db }: Store): void {
  app.get<Query>(
    "/audit",
    { config: { permission: { verb: "list", resource: "audit" } }, schema: { querystring: AUDIT_QUERY } },
    ({ tenant, query }) =>
      listAudit(db, tenant.uid, {
        ...query,
        since: parseTime(query.since, "query.since"),
        until: parseTime(query.until, "query.until"),
        limit: parseLimit(query.limit),
      }),
  );

  app.get<Query>(
    "/usage",
    { config: { permission: { verb: "list", resource: "usage" } }, schema: { querystring: USAGE_QUERY } },
    ({ tenant, query }) => listUsage(db, tenant.uid, { ...query, limit: parseLimit(query.limit) }),
  );
}

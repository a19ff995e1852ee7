import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { countAudit, listAudit, listUsage } from "../../../lib/audit/read.ts";
import { RESULTS } from "../../../lib/audit/record.ts";
import { AUDIT_FILTERS, type AuditFilter } from "../../../lib/audit/search.ts";
import { totalTokens } from "../../../lib/audit/tokens.ts";
import type { Store } from "../../../lib/store/store.ts";
import { EVENTS } from "../../../lib/store/tables/audit.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import { cursorLike, LIMIT, matching, object, parseLimit, parseTime, TEXT, TIME } from "../schema.ts";
import { INSTANT, INTEGER, orNull, POLICY, pageOf, RECORD, STRING, shape } from "../shapes.ts";

type Query = { Querystring: Record<string, string | undefined> };

const FILTERS = {
  ...Object.fromEntries(AUDIT_FILTERS.map((field) => [field, TEXT])),
  event: { enum: EVENTS },
  policy: POLICY,
  result: { enum: RESULTS },
  since: TIME,
  until: TIME,
};

const SECONDS = matching("^([6-9][0-9]|[1-9][0-9]{2,5})$", "from 60 to 999999");

const AUDIT_QUERY = object({
  ...FILTERS,
  limit: LIMIT,
  cursor: cursorLike("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
});

const USAGE_QUERY = object({ name: TEXT, sandbox: TEXT, user: TEXT, limit: LIMIT, cursor: TEXT });

const COUNT = shape({ time: INSTANT, ...Object.fromEntries(RESULTS.map((result) => [result, INTEGER])) });
const TOKENS = shape({
  sandbox: STRING,
  user: orNull(STRING),
  model: orNull(STRING),
  ...Object.fromEntries(["input", "cached", "output", "estimated"].map((kind) => [kind, INTEGER])),
});
const USAGE = shape({ name: STRING, lastUsedAt: INSTANT, sandbox: STRING, user: orNull(STRING), host: STRING });

const READ_AUDIT = { permission: { verb: "list", resource: "audit" }, personal: true } as const;

function filterOf({ query, only }: FastifyRequest<Query>, reply: FastifyReply): AuditFilter {
  const user = query.user || only?.name;
  if (only && user !== only.name) throw new ApiError("forbidden", `${only.name} may see only their own requests.`);
  const [since, until] = [parseTime(query.since, "query.since"), parseTime(query.until, "query.until")];
  // The console leaves a search behind at each pause in typing.
  const left = new AbortController();
  reply.raw.once("close", () => left.abort());
  return { ...query, user, since, until, signal: left.signal };
}

export function allAuditRoutes(app: FastifyInstance, { db }: Store): void {
  route<Query>(app, "GET", "/audit", {
    summary: "List the recorded requests of all namespaces, for a caller who may list audit in the whole cluster",
    config: { load: "heavy" },
    querystring: AUDIT_QUERY,
    response: { 200: pageOf(RECORD) },
    async handler(request, reply) {
      const { caller, query } = request;
      const filter = filterOf(request, reply);
      if (!(await caller.may({ namespace: "", ...READ_AUDIT.permission })))
        throw new ApiError("forbidden", `${caller.name} may not list audit in the whole cluster.`);
      return listAudit(db, undefined, { ...filter, limit: parseLimit(query.limit) });
    },
  });
}

export function auditRoutes(app: FastifyInstance, { db }: Store): void {
  route<Query>(app, "GET", "/audit", {
    summary: "List the recorded requests, newest first",
    description:
      "A filter matches its field exactly, and `resource` also looks in `otherResources`. `search` finds any " +
      "part of an action, a resource, a target or a host, in any case. `until` is exclusive. A search for " +
      "an `approval` reads every record of the period.",
    config: READ_AUDIT,
    querystring: AUDIT_QUERY,
    response: { 200: pageOf(RECORD) },
    handler: (request, reply) =>
      listAudit(db, request.tenant.uid, { ...filterOf(request, reply), limit: parseLimit(request.query.limit) }),
  });

  route<Query>(app, "GET", "/audit/counts", {
    summary: "Count the recorded requests in intervals of so many seconds",
    description: "Empty intervals are left out. `dropped` obeys only `since`, `until`, `sandbox` and `user`.",
    config: READ_AUDIT,
    querystring: object({ ...FILTERS, seconds: SECONDS }, ["since", "seconds"]),
    response: { 200: pageOf(COUNT) },
    async handler(request, reply) {
      const items = await countAudit(db, request.tenant.uid, filterOf(request, reply), Number(request.query.seconds));
      return { items, next: null };
    },
  });

  route<Query>(app, "GET", "/audit/tokens", {
    summary: "Sum up the tokens of the recorded requests by sandbox, user and model",
    config: READ_AUDIT,
    querystring: object(FILTERS),
    response: { 200: pageOf(TOKENS) },
    async handler(request, reply) {
      return { items: await totalTokens(db, request.tenant.uid, filterOf(request, reply)), next: null };
    },
  });

  route<Query>(app, "GET", "/usage", {
    summary: "List the last use of each credential",
    description:
      "Its name is `secret:NAME`, `app:NAME`, `mcp:NAME` or `claim:NAME`. A user's last use outlives the " +
      "audit's rows, and can lag by five seconds.",
    config: { permission: { verb: "list", resource: "usage" } },
    querystring: USAGE_QUERY,
    response: { 200: pageOf(USAGE) },
    handler: ({ tenant, query }) => listUsage(db, tenant.uid, { ...query, limit: parseLimit(query.limit) }),
  });
}

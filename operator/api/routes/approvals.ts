import type { FastifyInstance, FastifyRequest } from "fastify";
import { type Approval, STATES } from "../../../lib/approvals/approval.ts";
import { type Choice, decide } from "../../../lib/approvals/decide.ts";
import { type ApprovalFilter, getApproval, listApprovals } from "../../../lib/approvals/read.ts";
import type { Store } from "../../../lib/store/store.ts";
import { ApiError } from "../errors.ts";
import { LIMIT, object, parseLimit, TEXT } from "../schema.ts";

type ById = { Params: { id: string } };

const LIST_QUERY = object({
  state: { enum: STATES },
  session: TEXT,
  user: TEXT,
  sandbox: TEXT,
  idPrefix: TEXT,
  limit: LIMIT,
  cursor: TEXT,
});

const DECISION = object({ decision: { enum: ["APPROVED", "REJECTED"] }, reason: TEXT }, ["decision"]);

export function approvalRoutes(app: FastifyInstance, store: Store): void {
  app.get<{ Querystring: ApprovalFilter & { limit?: string; cursor?: string } }>(
    "/approvals",
    { config: { permission: { verb: "list", resource: "approvals" } }, schema: { querystring: LIST_QUERY } },
    async ({ tenant, query }) => {
      if (query.cursor && !(await getApproval(store, tenant.uid, query.cursor)))
        throw new ApiError("bad_request", "query.cursor must be the `next` of an earlier page.");
      return listApprovals(store, tenant.uid, { ...query, limit: parseLimit(query.limit) });
    },
  );

  app.get<ById>(
    "/approvals/:id",
    { config: { permission: { verb: "get", resource: "approvals" } } },
    async (request) => {
      const approval = await getApproval(store, request.tenant.uid, request.params.id);
      if (!approval) throw notFound(request);
      return approval;
    },
  );

  app.post<ById & { Body: Choice }>(
    "/approvals/:id/decision",
    { config: { permission: { verb: "create", resource: "approvals/decision" } }, schema: { body: DECISION } },
    (request) => submit(store, request, request.body),
  );

  app.post<ById>(
    "/approvals/:id/session-grant",
    {
      config: { permission: { verb: "create", resource: "approvals/session-grant" } },
      schema: { body: { ...object({}), nullable: true } },
    },
    (request) => submit(store, request, "session-grant"),
  );
}

async function submit(store: Store, request: FastifyRequest<ById>, choice: Choice): Promise<Approval> {
  const { tenant, caller, params } = request;
  const result = await decide(store, { namespaceUid: tenant.uid, id: params.id, decider: caller, choice });
  switch (result.outcome) {
    case "decided":
      return result.approval;
    case "not_found":
      throw notFound(request);
    case "not_approver": {
      const { users = [], groups = [] } = result.approvers;
      const names = [...users, ...groups.map((group) => `the group ${group}`)].join(" or ");
      throw new ApiError("not_approver", `Only ${names} may decide this approval, and you are ${caller.name}.`);
    }
    case "not_grantable":
      throw new ApiError(
        "not_grantable",
        `${result.action} cannot be granted for a session: each request needs its own approval. Nothing was decided.`,
      );
    case "conflict": {
      const { state, decidedBy } = result.approval;
      const winner = state === "expired" ? "has expired" : `was already ${state}${decidedBy ? ` by ${decidedBy}` : ""}`;
      throw new ApiError(
        "already_decided",
        `The approval ${winner}.${choice === "session-grant" ? " No grant was made." : ""}`,
      );
    }
  }
}

function notFound({ tenant, params }: FastifyRequest<ById>): ApiError {
  return new ApiError("not_found", `There is no approval ${params.id} in the namespace ${tenant.name}.`);
}

import type { FastifyInstance, FastifyRequest } from "fastify";
import { type Approval, STATES } from "../../../lib/approvals/approval.ts";
import { readBody } from "../../../lib/approvals/bodies.ts";
import { namesResource } from "../../../lib/approvals/covers.ts";
import { type Choice, decide, type GrantTerms } from "../../../lib/approvals/decide.ts";
import { describeApprovers } from "../../../lib/approvals/deciders.ts";
import { previewGrant } from "../../../lib/approvals/grant-preview.ts";
import { type ApprovalFilter, getApproval, listApprovals } from "../../../lib/approvals/read.ts";
import type { Store } from "../../../lib/store/store.ts";
import type { ToolMemory } from "../../../lib/tools/memory.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import { LIMIT, object, parseLimit, TEXT } from "../schema.ts";
import { APPROVAL, BOOLEAN, GRANT_PREVIEW, listOf, pageOf } from "../shapes.ts";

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

const DECISION = object(
  { decision: { enum: ["APPROVED", "REJECTED"] }, reason: TEXT, readOnly: BOOLEAN, accept: BOOLEAN },
  ["decision"],
);

const LIST = { permission: { verb: "list", resource: "approvals" }, personal: true } as const;
const READ = { permission: { verb: "get", resource: "approvals" }, personal: true } as const;
const NO_RESOURCE = "anyResource is only for an approval whose actions name a resource.";
const UNDECIDED = {
  not_a_host: ["bad_request", "readOnly is only for approving a host. Nothing was decided."],
  no_change: ["bad_request", "accept is only for approving a call to a changed MCP tool. Nothing was decided."],
  no_resource: ["bad_request", `${NO_RESOURCE} Nothing was decided.`],
  may_not_accept: [
    "not_approver",
    "Only an approver of the namespace may accept a change for all its users. Nothing was decided; you may still approve the call.",
  ],
  preview_outdated: [
    "preview_outdated",
    "The grant would now release more waiting requests than were listed. Nothing was decided; look again.",
  ],
} satisfies Record<string, ConstructorParameters<typeof ApiError>>;
const response = { 200: APPROVAL };

export function approvalRoutes(app: FastifyInstance, store: Store, tools?: ToolMemory): void {
  route<{ Querystring: ApprovalFilter & { limit?: string; cursor?: string } }>(app, "GET", "/approvals", {
    summary: "List approvals, newest first",
    config: LIST,
    querystring: LIST_QUERY,
    response: { 200: pageOf(APPROVAL) },
    async handler({ tenant, only, query }) {
      if (query.cursor && !(await getApproval(store, tenant.uid, query.cursor, only)))
        throw new ApiError("bad_request", "query.cursor must be the `next` of an earlier page.");
      return listApprovals(store, tenant.uid, { ...query, only, limit: parseLimit(query.limit) });
    },
  });

  route<ById>(app, "GET", "/approvals/:id", {
    summary: "Read an approval",
    config: READ,
    response,
    handler: (request) => find(store, request),
  });

  route<ById>(app, "GET", "/approvals/:id/body", {
    summary: "Read the whole decompressed body of an approval's request",
    config: { ...READ, load: "heavy" },
    response: { 200: { description: "The body", content: { "application/octet-stream": { schema: {} } } } },
    async handler(request, reply) {
      const { id, request: shown } = await find(store, request);
      const { content = "", encoding, truncated, bytes = 0 } = shown.body ?? {};
      const body = truncated ? await readBody(store.db, store.keyring, id, bytes) : Buffer.from(content, encoding);
      if (!body) throw new ApiError("body_gone", "A body this large is kept whole only until its approval is decided.");
      return reply.type("application/octet-stream").header("content-disposition", "attachment").send(body);
    },
  });

  route<ById & { Body: Choice }>(app, "POST", "/approvals/:id/decision", {
    summary: "Approve or reject",
    description:
      "A rejection's `reason` is passed to the agent. The same decision again is 200 and changes nothing; if " +
      "another won, or the deadline has passed, the answer is 409. A decision about a `Host` holds for the " +
      "session, and `readOnly` limits its approval to reading. `accept` also trusts an MCP tool's `change`.",
    config: { permission: { verb: "create", resource: "approvals/decision" }, personal: true },
    body: DECISION,
    response,
    handler: (request) => submit(store, request, { choice: request.body }, tools),
  });

  route<ById & { Querystring: { anyResource?: string } }>(app, "GET", "/approvals/:id/session-grant", {
    summary: "Say what a grant would cover, and which waiting requests it would release",
    config: { ...LIST, load: "heavy" },
    querystring: object({ anyResource: { enum: ["true", "false"] } }),
    response: { 200: GRANT_PREVIEW },
    async handler(request) {
      const approval = await find(store, request);
      const anyResource = request.query.anyResource === "true";
      const ungrantable = approval.actions.find(({ policy, grantable }) => policy === "ASK" && !grantable);
      if (ungrantable) throw notGrantable(ungrantable.id);
      if (anyResource && !namesResource(approval)) throw new ApiError("bad_request", NO_RESOURCE);
      return previewGrant(store, { uid: request.tenant.uid, only: request.only }, approval, anyResource);
    },
  });

  route<ById & { Body?: GrantTerms | null }>(app, "POST", "/approvals/:id/session-grant", {
    summary: "Approve, and allow the same actions on the same resources for the session",
    description:
      "Pass the ids that you have shown as `releases`: if the grant would release any other, the answer is 409 " +
      "`preview_outdated`. Without `releases` it releases all that it covers. `anyResource` makes the wider " +
      "grant. It is safe to repeat, and 409 for an approval that was approved without a grant, or whose grant " +
      "has ended.",
    config: { permission: { verb: "create", resource: "approvals/session-grant" }, personal: true },
    body: { ...object({ anyResource: BOOLEAN, releases: listOf(TEXT) }), nullable: true },
    response,
    handler: (request) => submit(store, request, { ...request.body, choice: "session-grant" }),
  });
}

async function find(store: Store, request: FastifyRequest<ById>): Promise<Approval> {
  const approval = await getApproval(store, request.tenant.uid, request.params.id, request.only);
  if (!approval) throw notFound(request);
  return approval;
}

async function submit(
  store: Store,
  request: FastifyRequest<ById>,
  wish: GrantTerms & { choice: Choice },
  tools?: ToolMemory,
): Promise<Approval> {
  const { tenant, caller, only, params } = request;
  const decider = { name: caller.name, groups: caller.groups, via: caller.person?.via };
  const submission = { ...wish, namespaceUid: tenant.uid, id: params.id, decider, personal: only !== undefined };
  const result = await decide(store, submission, tools);
  switch (result.outcome) {
    case "decided":
      return result.approval;
    case "not_found":
      throw notFound(request);
    case "not_approver": {
      const names = describeApprovers(result.approvers) || "an approver of the namespace";
      const named = result.approvers.users?.includes(caller.name);
      const you = named ? "not by a link, which the namespace has made" : `you are ${caller.name}`;
      throw new ApiError("not_approver", `Only ${names} may decide this approval, and ${you}.`);
    }
    case "not_grantable":
      throw notGrantable(result.action);
    case "conflict": {
      const { state, decidedBy, decidedVia } = result.approval;
      if (decidedVia === "STOP")
        throw new ApiError("already_decided", "The approval ended when its sandbox was stopped.");
      const winner = state === "expired" ? "has expired" : `was already ${state}${decidedBy ? ` by ${decidedBy}` : ""}`;
      const ungranted = wish.choice === "session-grant" ? " No grant was made." : "";
      throw new ApiError("already_decided", `The approval ${winner}.${ungranted}`);
    }
  }
  const [code, message] = UNDECIDED[result.outcome];
  throw new ApiError(code, message);
}

function notGrantable(action: string): ApiError {
  const message = `${action} cannot be granted for a session: each request needs its own approval. Nothing was decided.`;
  return new ApiError("not_grantable", message);
}

function notFound({ tenant, params }: FastifyRequest<ById>): ApiError {
  return new ApiError("not_found", `There is no approval ${params.id} in the namespace ${tenant.name}.`);
}

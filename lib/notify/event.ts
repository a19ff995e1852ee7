// All that leaves in a notification. Of the request itself, that is its method and its host.
import type { Approvers } from "../../crds/gated-action-policy.ts";
import type { Approval } from "../approvals/approval.ts";
import type { EventType, Notification } from "./outbox.ts";

const MAX_ACTIONS = 20;
/** A sandbox chooses the name of an MCP tool. */
const MAX_ID_LENGTH = 128;

/** The body of a webhook's call. */
export interface ApprovalEvent {
  /**
   * `approval.requested`, `approval.decided` (approved, rejected or expired) or `approval.settled`, in this order. The
   * last follows a yes once its outcome is `sent`, `not_sent` or `unknown`, and comes again if a late report changes that.
   */
  type: EventType;
  /** The time of the request, or of the decision. */
  timestamp: string;
  /** A part of the approval. The API has the rest. */
  data: EventData;
}

interface EventData {
  /** The approval's id. */
  id: string;
  /** The sandbox's namespace. */
  namespace: string;
  /** The sandbox's id. */
  sandbox: string;
  /** The sandbox's user, or null. */
  user: string | null;
  /** The session's id. */
  session: string;
  /** The target's `kind`, `name` and `displayName`. */
  target: Approval["target"];
  /**
   * Up to 20 of those that need the approval, each with `id`, `description`, `rule` and `approvers`. For an MCP server
   * an `id` is the agent's own text, cut at 128 characters, so escape it.
   */
  actions: { id: string; description?: string; rule: string; approvers: Approvers[] }[];
  /** How many more there are. */
  moreActions: number;
  /** The request's method. */
  method: string;
  /** The request's host. */
  host: string | null;
  /** The deadline for a decision. */
  expiresAt: string;
  /** The card in the console, or null without a console URL. It signs nobody in. */
  url: string | null;
  /** APPROVED, REJECTED or EXPIRED. `approval.requested` lacks this field and the next three. */
  decision?: Approval["decision"];
  /** What made the decision, such as USER or TIMEOUT. */
  decidedVia?: Approval["decidedVia"];
  /** Who decided, or made the grant that did. */
  decidedBy?: Approval["decidedBy"];
  /** Whether the request was sent, which APPROVED alone does not mean. */
  outcome?: Approval["outcome"];
}

const clip = (id: string): string =>
  id.length > MAX_ID_LENGTH ? `${id.slice(0, MAX_ID_LENGTH - 1).replace(/\p{Cs}$/u, "")}…` : id;

/** It reads only what never changes, so that a retry sends the same bytes. */
export function eventOf(
  { type, outcome }: Pick<Notification, "type" | "outcome">,
  approval: Approval,
  consoleUrl: string | undefined,
): ApprovalEvent {
  const { id, namespace, sandbox, user, session, request, expiresAt, decision, decidedVia, decidedBy } = approval;
  const { kind, name, displayName } = approval.target;
  const asked = approval.actions.filter(({ policy }) => policy === "ASK");
  const decided = type !== "approval.requested";
  return {
    type,
    timestamp: (decided && approval.decidedAt) || approval.createdAt,
    data: {
      ...{ id, namespace, sandbox, user, session, target: { kind, name, displayName } },
      actions: asked
        .slice(0, MAX_ACTIONS)
        .map(({ id, description, rule, approvers }) => ({ id: clip(id), description, rule, approvers })),
      moreActions: Math.max(asked.length - MAX_ACTIONS, 0),
      method: request.method,
      host: URL.parse(request.url)?.hostname ?? null,
      expiresAt,
      url: consoleUrl ? `${consoleUrl}/approvals/${namespace}/${id}` : null,
      ...(decided && { decision, decidedVia, decidedBy, outcome }),
    },
  };
}

// All that leaves in a notification. Of the request itself, that is its method and its host.
import type { Approvers } from "../../crds/gated-action-policy.ts";
import type { Approval } from "../approvals/approval.ts";
import type { EventType, Notification } from "./outbox.ts";

const MAX_ACTIONS = 20;
/** A sandbox chooses the name of an MCP tool. */
const MAX_ID_LENGTH = 128;

type Decided = Pick<Approval, "decision" | "decidedVia" | "decidedBy" | "outcome">;

export interface ApprovalEvent {
  type: EventType;
  timestamp: string;
  data: Pick<Approval, "id" | "namespace" | "sandbox" | "user" | "session" | "target" | "expiresAt"> &
    Partial<Decided> & {
      /** Those that need the approval. */
      actions: { id: string; description?: string; rule: string; approvers: Approvers[] }[];
      moreActions: number;
      method: string;
      host: string | null;
      /** The card in the console. It signs nobody in. */
      url: string | null;
    };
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

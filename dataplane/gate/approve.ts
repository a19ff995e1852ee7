import type { Answer, ApprovalRequest } from "../../lib/approvals/request.ts";
import { DatabaseDown } from "../../lib/store/database-down.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import { LEFT, type Left, type Refusal, refuse } from "../exchange/refusal.ts";
import type { Gate } from "./gate.ts";

const DECISIONS = { approved: "APPROVED", rejected: "REJECTED", expired: "EXPIRED" } as const;

const NO_DATABASE = refuse(
  "internal_error",
  "database_down",
  "This request needs a person's approval, and Tidegate cannot ask for one because its database does not answer. Nothing was sent. Requests that need no approval still work. Retry in a minute; if it goes on, tell your user.",
);

function refusalOf(answer: Answer, { actions: [action], target }: ApprovalRequest): Refusal | Left | undefined {
  const what = `"${action?.id}" on ${target.displayName}`;
  switch (answer.outcome) {
    case "approved":
      return undefined;
    case "left":
      return LEFT;
    case "backlog_full": {
      const message = "This sandbox has too many requests waiting for approval. Retry when some have been decided.";
      return refuse("rate_limited", "pending_approvals", message);
    }
    case "no_session": {
      const message = `${what} needs a person's approval, and the request's session tag names no active session of this sandbox's user. Nothing was sent. Tell your user; a retry will not help.`;
      return refuse("no_active_session", undefined, message);
    }
    case "expired": {
      const message = `${what} needs a person's approval, and nobody gave it in time. Nothing was sent. Tell your user, and retry when they are ready to approve.`;
      return refuse("approval_expired", undefined, message);
    }
    case "rejected": {
      const reason = answer.reason ? ` The reason given: ${answer.reason}` : "";
      const message = `${what} was rejected, and nothing was sent. Do not retry or look for another way; ask your user what to do instead.${reason}`;
      return refuse("user_rejected", undefined, message);
    }
  }
}

/** Parks a request until it is decided. Returns nothing if it was approved. */
export async function approve(
  gate: Gate,
  question: ApprovalRequest,
  signal: AbortSignal,
  record: EgressRecord,
): Promise<Refusal | Left | undefined> {
  const parked = gate.limits.held.parked_requests;
  const tooMany = parked.charge(question.sandboxUid, 1);
  if (tooMany) return tooMany;
  try {
    const answer = await gate.approvals.ask(question, signal);
    if ("approval" in answer)
      Object.assign(record, { approval: answer.approval || undefined, decision: DECISIONS[answer.outcome] });
    return refusalOf(answer, question);
  } catch (error) {
    if (error instanceof DatabaseDown) return NO_DATABASE;
    throw error;
  } finally {
    parked.refund(question.sandboxUid, 1);
  }
}

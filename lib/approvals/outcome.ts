// What came of an approval, in the words that the console, the terminal and Slack share.
import type { Outcome } from "../store/tables/approvals.ts";
import type { Approval } from "./approval.ts";

type Clock = (time: string) => string;

const CUT_SHORT: Record<string, string> = {
  no_answer: "no answer came",
  cut: "it was cut short",
  withheld: "the gate withheld the answer",
};

const WHY_NOT: Record<string, string> = {
  client_left: "the client had left",
  cancelled: "the client cancelled its call",
  session_ended: "the session ended",
  stopped: "its sandbox was stopped",
  grant_revoked: "its grant was revoked",
  policy_changed: "the policy changed after the approval",
  policy_denied: "the policy now denies it",
  credential_error: "its credential failed",
  not_connected: "the gate could not connect to the origin",
  not_processed: "the origin did not accept it",
  approval_expired: "the gate had stopped waiting",
};

/** Whether the request has gone out, never will, or will never be known to have. */
export function isSettled({ outcome }: Pick<Approval, "outcome">): boolean {
  return outcome !== null && outcome.state !== "sending" && outcome.state !== "awaiting_retry";
}

/** Such as "sent, and the origin answered 201". */
export function describeOutcome({ state, status, reason = "", detail, until = "" }: Outcome, clock: Clock): string {
  switch (state) {
    case "sending":
      return "being sent";
    case "awaiting_retry":
      return `not sent yet: the client has left, and a retry before ${clock(until)} will be sent`;
    case "unknown":
      return "not known to have been sent or not: the gate recorded no result, so check at the origin";
    case "sent": {
      if (reason === "tunnel") return "the connection was let through";
      const but = CUT_SHORT[reason] ? `, but ${CUT_SHORT[reason]}` : "";
      if (status) return `sent, and the origin answered ${status}${but}`;
      return but ? `sent${but}, so it may have been carried out` : "sent";
    }
    case "not_sent": {
      if (reason === "rejected" || reason === "expired") return "nothing was sent";
      if (detail === "subject_changed") return "not sent: what it acts on has changed since the card was made";
      if (detail === "subject_unknown") return "not sent: the gate could not check that what it acts on is unchanged";
      const why = WHY_NOT[reason] ?? `the gate refused it with ${reason}`;
      return `not sent: ${why}${detail ? ` (${detail})` : ""}`;
    }
  }
}

/** A word or two for a list, and how they should look. Only a request that went through is good. */
export function statusOf({ state, outcome }: Approval): { label: string; tone: "good" | "warn" | "bad" | "none" } {
  if (state !== "approved" || !outcome) return { label: state, tone: state === "rejected" ? "bad" : "none" };
  const { status = 0, reason = "" } = outcome;
  const label = `${outcome.state.replace("_", " ")}${status ? ` ${status}` : ""}`;
  if (outcome.state === "sending") return { label, tone: "none" };
  return { label, tone: outcome.state === "sent" && status < 400 && !CUT_SHORT[reason] ? "good" : "warn" };
}

/** Such as "rejected by ada (too much)". It says nothing of what was sent, so it never stands alone. */
export function describeDecision({ state, decidedVia, decidedBy, grant, reason }: Approval): string {
  const how = {
    USER: ` by ${decidedBy}${grant ? " for the session" : ""}`,
    SESSION_GRANT: ` by ${decidedBy}'s session grant`,
    PRE_APPROVAL: ` in advance${decidedBy ? ` by ${decidedBy}` : ""}, for the session`,
    TIMEOUT: " unanswered",
    SESSION_END: " with its session",
    SHUTDOWN: " as the gate shut down",
    STOP: ` as ${decidedBy ?? "a label"} stopped its sandbox`,
  };
  return `${state}${decidedVia ? how[decidedVia] : ""}${reason ? ` (${reason})` : ""}`;
}

/** For a pending card on which more or fewer than one request waits. */
export function describeWaiting({ waiting, target }: Pick<Approval, "waiting" | "target">): string | undefined {
  if ((waiting ?? 1) === 1) return undefined;
  if (target.kind === "Host")
    return waiting === 0 ? "The client has left. Your answer still holds." : `${waiting} requests wait for this host.`;
  return waiting === 0
    ? "The client has left. A yes waits for its retry."
    : `${waiting} identical requests wait. A yes sends one.`;
}

export function describePrevious({ previous }: Pick<Approval, "previous">, clock: Clock): string | undefined {
  if (!previous) return undefined;
  const outcome = describeOutcome(previous.outcome, clock);
  return `An identical request was released at ${clock(previous.releasedAt)}: ${outcome}. A yes sends it again.`;
}

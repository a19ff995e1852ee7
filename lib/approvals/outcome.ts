import type { Approval } from "./approval.ts";

/** What became of an approval, such as "rejected by ada (too much)". */
export function describeOutcome({ state, decidedVia, decidedBy, grant, reason }: Approval): string {
  const how = {
    USER: ` by ${decidedBy}${grant ? " for the session" : ""}`,
    SESSION_GRANT: ` by ${decidedBy}'s session grant`,
    PRE_APPROVAL: " in advance, for the session",
    TIMEOUT: " unanswered",
    SESSION_END: " with its session",
    SHUTDOWN: " as the gate shut down",
  };
  return `${state}${decidedVia ? how[decidedVia] : ""}${reason ? ` (${reason})` : ""}`;
}

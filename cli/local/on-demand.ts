// The database takes seconds to start and most commands never ask, so the first question opens the server.
import type { Answer, ApprovalRequest } from "../../lib/approvals/request.ts";
import type { ApprovalServer } from "./approval-server.ts";
import type { GateContext } from "./gate.ts";

const NOBODY: Answer = {
  outcome: "rejected",
  approval: "",
  reason:
    "Nobody could be asked, because `tidegate run` has no terminal, or no state folder to be found by, and no " +
    "`tidegate approvals` is waiting. Start that first, or make this action ALWAYS.",
};

export type OnAnswer = (question: ApprovalRequest, answer: Answer) => void;

export interface OnDemand {
  approvals: GateContext["approvals"];
  open(): Promise<ApprovalServer>;
  /** Waits for a server that is opening, so that it can be closed. */
  settle(): Promise<unknown>;
}

export function openOnDemand(
  start: () => Promise<ApprovalServer>,
  canAsk: () => Promise<boolean>,
  onAnswer?: OnAnswer,
): OnDemand {
  let opening: Promise<ApprovalServer> | undefined;
  let asks = false;
  const open = (): Promise<ApprovalServer> => (opening ??= start());
  const settle = async (): Promise<ApprovalServer | undefined> => opening?.catch(() => undefined);
  return {
    open,
    settle,
    approvals: {
      async ask(question, signal) {
        // Once somebody has been there, a grant of theirs may answer.
        asks ||= await canAsk();
        const answer = asks ? await (await open()).approvals.ask(question, signal) : NOBODY;
        onAnswer?.(question, answer);
        return answer;
      },
      cancel: async (...cancelled) => (await settle())?.approvals.cancel(...cancelled),
      expireParked: async () => (await settle())?.approvals.expireParked(),
    },
  };
}

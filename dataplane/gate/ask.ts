import type { ApprovalRequest } from "../../lib/approvals/request.ts";
import { describePush } from "../../lib/policy/protocols/git/push.ts";
import { LEFT, type Left, type Refusal, refuse } from "../exchange/refusal.ts";
import type { Judged } from "../protocols/mcp/continuations.ts";
import { awaitApproval } from "../protocols/mcp/parked-call.ts";
import { askerOf, questionOf, termsOf } from "./approval-request.ts";
import { countRate } from "./decide.ts";
import { type Allowed, type Passage, type Wait, wait } from "./passage.ts";

const NO_TAG = refuse(
  "no_active_session",
  "no_session_tag",
  "This request needs a person's approval, which needs a session, and it names none. Send the session's tag in X-Tidegate-Session, or as the proxy URL's user name.",
);

function question({ body, login }: Passage, { context, verdict, request }: Judged): Promise<ApprovalRequest> {
  const shown = verdict.push ? describePush(verdict.push) : body.decoded;
  const { timeoutSeconds } = context.egress.approvals;
  return questionOf(body, askerOf(context, login.sessionTag), timeoutSeconds, verdict, request, shown);
}

async function ask(passage: Passage, judged: Judged, terms: string): Promise<Refusal | Left | undefined> {
  const stop = await awaitApproval(passage, judged, await question(passage, judged));
  if (stop === LEFT) passage.gate.limits.rates.takeBack(passage);
  if (!stop) passage.approved = terms;
  return stop;
}

/** Returns nothing unless the verdict is ASK and nobody has approved the request on its present terms. */
export function askIfDue(passage: Passage, allowed: Allowed): Refusal | Wait | undefined {
  const { context, verdict, request } = allowed;
  if (verdict.kind !== "verdict" || verdict.policy !== "ASK") return undefined;
  const { body, exchange, login } = passage;
  if (context.egress.approvals.requireSessionTag && login.sessionTag === undefined) return NO_TAG;
  if (request.hasBody && !body.decoded && !verdict.push) return wait(body.read(exchange));
  const terms = termsOf(context, verdict, request);
  if (passage.approved === terms) return undefined;
  return countRate(passage, allowed) ?? wait(ask(passage, { context, verdict, request }, terms));
}

import type { Approvals } from "../../lib/approvals/approvals.ts";
import type { HostAnswers } from "../../lib/approvals/host-answers.ts";
import type { Answer, ApprovalRequest, Report } from "../../lib/approvals/request.ts";
import type { Budgets } from "../../lib/leases/budgets.ts";
import { DatabaseDown, DiskFull } from "../../lib/store/database-down.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import type { Tracer } from "../../lib/tracing/tracer.ts";
import { cardPays } from "../assess/budget.ts";
import type { ApprovalNeed, Facts, HostNeed } from "../assess/facts.ts";
import { refusedHost } from "../assess/route.ts";
import { STOPPED } from "../assess/stopped.ts";
import type { Stop } from "../exchange/refusal.ts";
import { LEFT, refuse } from "../exchange/refusal.ts";
import type { Limits } from "../limits/limits.ts";
import type { Ask, Call, Reports, WireProtocol } from "../protocols/protocol.ts";
import { firstAnswer } from "../protocols/protocol.ts";
import type { Workers } from "../workers/workers.ts";
import { approvalRequestOf, hostRequestOf } from "./approval-request.ts";
import { CardPayment, goOver } from "./budgets.ts";

const DECISIONS = { approved: "APPROVED", rejected: "REJECTED", expired: "EXPIRED", stopped: "EXPIRED" } as const;

const NO_DATABASE = refuse(
  "internal_error",
  "database_down",
  "This request needs a person's approval, and Tidegate cannot ask for one because its database does not answer. Nothing was sent. Requests that need no approval still work. Retry in a minute; if it goes on, tell your user.",
);

const NO_ROOM = refuse(
  "internal_error",
  "disk_full",
  "This request needs a person's approval, and Tidegate cannot ask for one because the disk of its state folder is full. Nothing was sent. Requests that need no approval still work. Tell your user, and retry when they have freed some room.",
);

function refusalOf(answer: Answer, { actions: [action], target }: ApprovalRequest): Stop | undefined {
  const asker = action?.target ?? target;
  const whose =
    asker.kind === "ClusterActionPolicy"
      ? `under ${asker.kind} "${asker.name}"`
      : `on ${action?.target?.name ?? target.displayName}`;
  const what = target.kind === "Host" ? `Reaching ${target.name}` : `"${action?.id}" ${whose}`;
  switch (answer.outcome) {
    case "approved":
      return undefined;
    case "left":
      return LEFT;
    case "stopped":
      return STOPPED;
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

export interface Asking {
  approvals: Pick<Approvals, "ask">;
  answers: Pick<HostAnswers, "load">;
  limits: Limits;
  budgets: Budgets;
  workers: Workers;
  protocols: WireProtocol[];
  tracer?: Tracer;
}

/** A request that has to ask again has not been sent on the approval that it had. */
function keepReport(holder: Pick<Call, "reports">, kind: keyof Reports): ApprovalRequest["released"] {
  holder.reports?.[kind]?.({ state: "not_sent", reason: kind === "host" ? "grant_revoked" : "policy_changed" });
  const keep = (report?: Report): void => {
    holder.reports = { ...holder.reports, [kind]: report };
  };
  keep();
  return keep;
}

async function park(
  { approvals, limits, tracer }: Asking,
  record: EgressRecord,
  signal: AbortSignal,
  request: ApprovalRequest,
): Promise<Stop | undefined> {
  const parked = limits.held.parked_requests;
  const tooMany = parked.charge(request.sandboxUid, 1);
  if (tooMany) return tooMany;
  const since = performance.now();
  let decided = false;
  try {
    const answer = await approvals.ask({ ...request, decided: (by) => Object.assign(record, by) }, signal);
    if ("approval" in answer)
      Object.assign(record, { approval: answer.approval || undefined, decision: DECISIONS[answer.outcome] });
    decided = "approval" in answer;
    return refusalOf(answer, request);
  } catch (error) {
    if (error instanceof DiskFull) return NO_ROOM;
    if (error instanceof DatabaseDown) return NO_DATABASE;
    throw error;
  } finally {
    parked.refund(request.sandboxUid, 1);
    tracer?.waited(record, since, request.target.kind === "Host" ? "host" : "action", decided);
  }
}

/**
 * Parks a request until it is decided. Resolves to nothing if it was approved, and to "over_limit" if nobody was asked
 * because the question has become another.
 */
export async function askPerson(
  asking: Asking,
  call: Call,
  need: ApprovalNeed,
): Promise<Stop | "over_limit" | undefined> {
  const { exchange, facts, record } = call;
  // A rate limit counts cards: a request that joins an open one is free, and one that leaves gets nothing back.
  const charges = need.charges.filter((charge) => cardPays(facts, charge));
  const payment = new CardPayment(asking.budgets, charges);
  const ask: Ask = async (final) => {
    const stop = await park(asking, record, exchange.cancellation.signal, final);
    if (!stop) facts.paid = [...(facts.paid ?? []), ...charges.map(({ budget }) => budget.key)];
    return stop;
  };
  const released = keepReport(call, "action");
  const request = {
    ...(await approvalRequestOf(asking.workers, call, need)),
    ...(charges.length > 0 && { payment }),
    released,
  };
  const stop = await (firstAnswer(asking.protocols, (any) => any.ask?.(call, need, request, ask)) ?? ask(request));
  const { lacking } = payment;
  if (!lacking || stop?.kind !== "refusal" || stop.detail !== "pending_approvals") return stop;
  return goOver(facts, lacking.charge, lacking.shortage) ?? "over_limit";
}

/** Resolves to nothing once the session has an answer about the host, whatever that is. */
export async function askAboutHost(
  asking: Asking,
  waiting: Pick<Call, "record" | "reports"> & { facts: Facts<unknown> },
  signal: AbortSignal,
  need: HostNeed,
): Promise<Stop | undefined> {
  const { host } = need.endpoint;
  const { facts, record } = waiting;
  const request = { ...hostRequestOf(need, facts.login.sessionTag), released: keepReport(waiting, "host") };
  const load = (): Promise<boolean> => asking.answers.load(request, host, need.because?.at(-1)?.at);
  try {
    if (await load()) return undefined;
    const stop = await park(asking, record, signal, request);
    if (record.decision && (await load())) return undefined;
    return stop ?? refusedHost(host, { access: "none", reason: "The answer was revoked." });
  } catch (error) {
    if (error instanceof DatabaseDown) return NO_DATABASE;
    throw error;
  }
}

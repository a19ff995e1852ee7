// One record in words: what was done, to what, what became of it and why, and who decided.
import type { VNode } from "preact";
import type { AuditItem } from "../../../lib/audit/read.ts";
import { resourcesOf } from "../../../lib/audit/record.ts";
import { tokensNote } from "../../../lib/usage/tokens.ts";
import { approvalPath, Link } from "../route.tsx";
import { count, Text } from "../text.tsx";
import { moment } from "../time.ts";

/** By a record's `detail`, or else its `reason`. Any other code is shown as it is. */
const CAUSES = new Map(
  Object.entries({
    policy_denied: "A policy denies it",
    destination_blocked: "The host is not allowed",
    host_denied: "The EgressPolicy denies the host",
    host_not_allowed: "The EgressPolicy does not list the host",
    port_not_allowed: "The EgressPolicy does not allow the port",
    method_not_allowed: "The EgressPolicy does not allow the method there",
    history: "A rule closed it, after what the agent had done",
    history_unknown: "It depends on what the agent has done, which could not be looked up",
    history_not_recorded: "It could not be recorded for a condition",
    stopped: "The sandbox was stopped",
    user_rejected: "Rejected",
    approval_expired: "Nobody decided in time",
    no_active_session: "It needs an approval, and the sandbox has no session",
    credential_error: "There is no credential to send",
    foreign_credential: "It carried a credential of the sandbox's own",
    body_too_large: "The body is too large",
    bad_request: "The request is not well formed",
    rate_limited: "Over a rate limit",
    uncountable: "A budget could not count it",
    upstream_error: "The server gave no usable answer",
    internal_error: "Tidegate failed",
    client_left: "The client left",
    disconnected: "The user's connection has ended",
    not_connected: "The user has not connected an account",
    token_unavailable: "The provider gave no fresh token",
    internal_address: "The host has an internal address",
    dns: "The host's name does not resolve",
    too_many_refusals: "The sandbox was refused too often to record each time",
    queue_full: "The database could not keep up",
  }),
);

const spelt = (code: string): string => code.replaceAll("_", " ");
const joined = (separator: string, ...parts: (string | false | undefined)[]): string =>
  parts.filter(Boolean).join(separator);

function causeOf({ reason = "", detail, rule, policy }: AuditItem): string {
  const finer = CAUSES.get(detail ?? "");
  if (finer) return finer;
  const denier = policy === "DENY" && rule && (rule === "default" ? "Denied by default" : `Denied by rule ${rule}`);
  const cause = denier || (CAUSES.get(reason) ?? spelt(reason));
  const addsNothing = detail === reason || detail?.split("_").every((word) => cause.includes(word));
  return detail && !addsNothing ? `${cause} (${spelt(detail)})` : cause;
}

function outcomeOf(item: AuditItem): string {
  const { result, event, reason, status, detail, rule, policy } = item;
  if (result === "stop") {
    const how = joined(" ", item.decidedBy && `By ${item.decidedBy}`, detail === "label" && "(label)");
    return joined(": ", how, item.decisionReason && `“${item.decisionReason}”`);
  }
  if (result === "dropped" || result === "failed" || event === "egress_block") return causeOf(item);
  const allower = result === "allowed" && policy === "ALWAYS" && rule && rule !== "default" && `by rule ${rule}`;
  const answer = reason === "spliced" ? "Passed on unread" : status ? `Answered ${status}` : "Sent";
  return joined(", ", answer, detail && spelt(detail), allower && `allowed ${allower}`);
}

function deciderOf({ decision, decidedBy, decidedVia, decisionReason, grant, session }: AuditItem): string {
  if (decidedVia === "PRE_APPROVAL")
    return joined(" ", "Approved in advance for the session", session, decidedBy && `by ${decidedBy}`);
  if (!decision && grant) return `The host was allowed for the session by ${decidedBy}`;
  if (!decidedBy || (decision !== "APPROVED" && decision !== "REJECTED")) return "";
  const way = decidedVia === "SESSION_GRANT" && "for the session";
  const said = decisionReason ? `: “${decisionReason}”` : "";
  return joined(" ", decision === "APPROVED" ? "Approved" : "Rejected", way, `by ${decidedBy}`) + said;
}

function titleOf({ result, event, action, reason, method, host, sandbox, user, count: number = 1 }: AuditItem): string {
  if (result === "stop")
    return `${event === "stop" ? "Stopped" : "Resumed"} ${sandbox ? "the sandbox" : user ? "the user" : "the namespace"}`;
  if (result === "dropped") return `${count(number, event === "egress_block" ? "refusal" : "request")} not recorded`;
  if (result === "lookup") return `Tidegate looked up ${action}`;
  if (action) return action;
  if (!host) return "A connection";
  return reason === "spliced" || method === "CONNECT" ? "Connect" : (method ?? "A request");
}

/** Only the timeline's filters go along. */
function sandboxPath(namespace: string, sandbox: string): string {
  const period = new URLSearchParams(location.search).get("period");
  return `/activity?${new URLSearchParams({ namespace, sandbox, ...(period && { period }) })}`;
}

export function ActivityRow({ item, namespace }: { item: AuditItem; namespace: string }): VNode {
  const { result, action, target, host, port, approval, sandbox, others, injected, audit, count: number = 1 } = item;
  const where = host && (port === undefined || port === 443 ? host : `${host}:${port}`);
  const object = resourcesOf(item) ?? (action ? undefined : where);
  const request = action && joined(" ", item.websocket ? "A message to" : item.method, where);
  const decider = deciderOf(item);
  return (
    <tr class={result === "lookup" ? "aside" : undefined}>
      <td class="time">{moment(item.time)}</td>
      <td>
        <Text as="b">{titleOf(item)}</Text> {object && <Text as="code">{object}</Text>}{" "}
        {number > 1 && result !== "dropped" && <span class="pill">{count(number, "time")}</span>}
        {others && (
          <div class="others">
            <Text>{`and ${others.map(({ action, policy }) => `${action} (${policy})`).join(", ")}`}</Text>
          </div>
        )}
        <Text as="small">
          {joined(
            " · ",
            target,
            request,
            injected && `with ${injected.join(", ")}`,
            item.via && "through the parent proxy",
            tokensNote(item),
          )}
        </Text>
      </td>
      <td>
        <span class={`pill ${result}`}>{result === "stop" ? item.event : result}</span>{" "}
        {!(decider && item.reason === "user_rejected") && <Text as="span">{outcomeOf(item)}</Text>}
        {approval && (
          <small>
            <Text>{decider && `${decider} · `}</Text>
            <Link to={approvalPath(namespace, approval)}>card</Link>
          </small>
        )}
        {!approval && decider && <Text as="small">{decider}</Text>}
        {audit && <Text as="small">{`In Audit mode, ${audit.rule} says ${audit.policy}`}</Text>}
      </td>
      <td>
        {sandbox && (
          <Link to={sandboxPath(namespace, sandbox)}>
            <Text>{sandbox}</Text>
          </Link>
        )}
        <Text as="small">{item.user ?? (result === "stop" ? "" : "No user")}</Text>
      </td>
    </tr>
  );
}

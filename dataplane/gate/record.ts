import type { HostAnswer } from "../../lib/approvals/host-answers.ts";
import type { Audit } from "../../lib/audit/record.ts";
import { auditText } from "../../lib/audit/rows.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import { OVERFLOW } from "../../lib/history/tallies.ts";
import type { Header } from "../../lib/http/headers.ts";
import type { Log } from "../../lib/log.ts";
import { logJson } from "../../lib/log.ts";
import { deciderOf, type Verdict } from "../../lib/policy/judge/verdict.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import type { Tracer } from "../../lib/tracing/tracer.ts";
import type { Client, Directory } from "../assess/identity.ts";
import type { Refusal } from "../exchange/refusal.ts";
import type { Meter } from "./meter.ts";

/**
 * One request can name any number of MCP tools.
 * @limit approvals :: Other actions in a request's record :: {MAX_OTHERS} :: Left out
 */
const MAX_OTHERS = 16;

export interface RecordSinks {
  log: Log;
  meter: Pick<Meter, "request">;
  audit?: Audit;
  /** Takes the record of every request of a sandbox. */
  tally?: Audit;
  tracer?: Tracer;
}

export interface Records {
  log: Log;
  /** `close` writes the one log line, counts it, and gives it to the audit table and the tracer. */
  open(client: Client, at?: Endpoint, method?: string, headers?: Header[]): { record: EgressRecord; close(): void };
  /** The whole record of something that was refused before it became a request. */
  refused(client: Client, refusal: Refusal, at?: Endpoint, method?: string): void;
}

export function createRecords(
  { sandboxes, configuration }: Directory,
  { log, meter, audit, tally, tracer }: RecordSinks,
): Records {
  const open: Records["open"] = ({ sandboxUid, source }, at, method, headers) => {
    const started = performance.now();
    const sandbox = sandboxUid === undefined ? undefined : sandboxes.get(sandboxUid);
    const namespaceUid = sandbox && configuration.policySet(sandbox.namespace)?.config.uid;
    const record: EgressRecord = {
      event: "egress_block",
      namespace: sandbox?.namespace,
      sandbox: sandbox?.id,
      user: sandbox?.user,
      source: sandbox ? undefined : source,
      method: method?.slice(0, 32),
      host: at?.host,
      port: at?.port,
      // Most records get these, and an object that grows is slow.
      targetKind: undefined,
      target: undefined,
      action: undefined,
      policy: undefined,
      rule: undefined,
      resource: undefined,
      reason: undefined,
      injected: undefined,
      status: undefined,
      durationMs: undefined,
    };
    function close(): void {
      const ms = performance.now() - started;
      record.durationMs = Math.round(ms);
      const json = JSON.stringify(record);
      logJson(log, json);
      meter.request(record, ms);
      if (tracer && record.detail !== "no_password") tracer.ended(record, started, headers);
      if (namespaceUid) tally?.(record, namespaceUid);
      const notable = record.approval !== undefined || (record.reason !== "self" && record.reason !== "unused");
      // Many clients send their password only after a 407, so the first try without one is no event.
      if (namespaceUid && notable && record.detail !== "no_password") audit?.(record, namespaceUid, json);
    }
    return { record, close };
  };
  const refused: Records["refused"] = (client, refusal, at, method) => {
    const { record, close } = open(client, at, method);
    noteRefusal(record, refusal);
    close();
  };
  return { log, open, refused };
}

/** Denied actions beyond the limit are summed up under no name, so that `suggest` knows that it has missed some. */
function othersOf(actions: Verdict["actions"]): EgressRecord["others"] {
  const others = actions.slice(1, MAX_OTHERS + 1).map(({ id, policy }) => ({ action: auditText(id), policy }));
  return actions[MAX_OTHERS + 1]?.policy === "DENY" ? [...others, { action: OVERFLOW, policy: "DENY" }] : others;
}

/** All of them, or a request could hide one behind another. */
function noteResources(fields: EgressRecord, actions: Verdict["actions"]): void {
  const names = actions.flatMap(({ resource, otherResources = [] }) => [resource ?? [], otherResources].flat());
  const [first, ...others] = new Set(names.map(auditText));
  fields.resource = first;
  if (others.length > MAX_OTHERS) others.splice(MAX_OTHERS, Infinity, OVERFLOW);
  fields.otherResources = others.length > 0 ? others : undefined;
}

/** For a request that passes on an earlier answer about its host. An approval of its own says more. */
export function noteAnswer(fields: EgressRecord, { grant, grantedBy }: HostAnswer): void {
  if (!fields.approval) Object.assign(fields, { decidedBy: grantedBy, decidedVia: "SESSION_GRANT", grant });
}

export function noteVerdict(fields: EgressRecord, verdict: Verdict): void {
  const decider = deciderOf(verdict);
  const wider = decider === verdict.target ? undefined : decider;
  // An action's name means something only beside its own target's.
  const actions = verdict.actions.filter(({ target }) => target?.kind === wider?.kind && target?.name === wider?.name);
  const [action] = actions;
  fields.targetKind = decider.kind;
  fields.target = decider.name;
  if (wider ?? fields.owner) fields.owner = wider && verdict.target.name;
  fields.action = action?.id;
  fields.policy = verdict.policy;
  fields.rule = action?.rule;
  const [only] = verdict.actions;
  if (verdict.actions.length > 1 || only?.otherResources) noteResources(fields, [...actions, ...verdict.actions]);
  else fields.resource = only?.resource && auditText(only.resource);
  if (actions.length > 1 || fields.others) fields.others = actions.length > 1 ? othersOf(actions) : undefined;
  noteAudit(fields, verdict);
}

export function noteAudit(fields: EgressRecord, { audit, auditSkipped }: Verdict): void {
  if (!audit && !auditSkipped && !fields.audit && !fields.auditSkipped) return;
  fields.audit = audit && { action: audit.id, policy: audit.policy, rule: audit.rule };
  fields.auditSkipped = auditSkipped;
}

export function noteRefusal(fields: EgressRecord, { code, detail, status }: Refusal): void {
  if (code !== "upstream_error") fields.event = "egress_block";
  fields.reason = code;
  fields.detail = detail;
  fields.status = status;
}

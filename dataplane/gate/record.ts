import { auditText } from "../../lib/audit/rows.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import { OVERFLOW } from "../../lib/history/tallies.ts";
import { logPlain } from "../../lib/log.ts";
import type { Verdict } from "../../lib/policy/rules/weigh.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import type { Client } from "../assess/identity.ts";
import { INTERNAL_ERROR, type Refusal } from "../exchange/refusal.ts";
import { OverLimit } from "../limits/quota.ts";
import type { Gate } from "./gate.ts";

/** One request can name any number of MCP tools. */
const MAX_OTHERS = 16;

export interface OpenRecord {
  /** The phases fill this in as they learn things. */
  fields: EgressRecord;
  /** Writes the one log line, counts it, and adds an audit row if the request was gated, injected or refused. */
  close(): void;
}

export function openRecord(gate: Gate, { sandboxUid, source }: Client, method?: string): OpenRecord {
  const started = performance.now();
  const sandbox = sandboxUid === undefined ? undefined : gate.sandboxes.get(sandboxUid);
  const namespaceUid = sandbox && gate.configuration.policySet(sandbox.namespace)?.config.uid;
  const fields: EgressRecord = {
    event: "egress_block",
    namespace: sandbox?.namespace,
    sandbox: sandbox?.id,
    user: sandbox?.user,
    source: sandbox ? undefined : source,
    method: method?.slice(0, 32),
  };
  return {
    fields,
    close() {
      const ms = performance.now() - started;
      fields.durationMs = Math.round(ms);
      logPlain(gate.log, fields);
      gate.meter.request(fields, ms);
      if (namespaceUid) gate.tally(fields, namespaceUid);
      const notable = fields.event === "egress_block" || fields.target !== undefined || fields.injected !== undefined;
      // Many clients send their password only after a 407, so the first try without one is no event.
      if (namespaceUid && notable && fields.detail !== "no_password") gate.audit(fields, namespaceUid);
    },
  };
}

/** Denied actions beyond the limit are summed up under no name, so that `suggest` knows that it has missed some. */
function othersOf(actions: Verdict["actions"]): EgressRecord["others"] {
  const others = actions.slice(1, MAX_OTHERS + 1).map(({ id, policy }) => ({ action: auditText(id), policy }));
  return actions[MAX_OTHERS + 1]?.policy === "DENY" ? [...others, { action: OVERFLOW, policy: "DENY" }] : others;
}

export function noteVerdict(fields: EgressRecord, { target, policy, actions, audit }: Verdict): void {
  const [action] = actions;
  fields.targetKind = target.kind;
  fields.target = target.name;
  fields.action = action?.id;
  fields.policy = policy;
  fields.rule = action?.rule;
  fields.others = actions.length > 1 ? othersOf(actions) : undefined;
  fields.audit = audit && { action: audit.id, policy: audit.policy, rule: audit.rule };
}

export function noteRefusal(fields: EgressRecord, { code, detail, status }: Refusal): void {
  if (code !== "upstream_error") fields.event = "egress_block";
  fields.reason = code;
  fields.detail = detail;
  fields.status = status;
}

/** The whole record of something that was refused before it became a request. */
export function recordRefusal(gate: Gate, client: Client, refusal: Refusal, at?: Endpoint, method?: string): void {
  const { fields, close } = openRecord(gate, client, method);
  noteRefusal(Object.assign(fields, { host: at?.host, port: at?.port }), refusal);
  close();
}

/** An error's message may quote a request, so only its kind and place are logged. */
export function logFailure({ log }: Gate, error: unknown): void {
  const { name, code, stack = "" } = error as NodeJS.ErrnoException;
  const frames = stack.split("\n").filter((line) => /^ {4}at .*:\d+:\d+\)?$/.test(line));
  log.error({ event: "gate_failed", error: name, code, at: frames.slice(0, 5).map((line) => line.trim()) });
}

/** An exception in any phase refuses the request. */
export function refusalFor(gate: Gate, error: unknown): Refusal {
  if (error instanceof OverLimit) return error.refusal;
  logFailure(gate, error);
  return INTERNAL_ERROR;
}

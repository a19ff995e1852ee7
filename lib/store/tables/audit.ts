import type { Policy } from "../../../crds/common.ts";
import type { TargetRef } from "../../../crds/gated-action-policy.ts";
import type { RecordDetail } from "../../refusals/codes.ts";
import type { DecidedVia } from "./approvals.ts";

export const EVENTS = ["egress_allow", "egress_block", "stop", "resume"] as const;

/**
 * Each request, and each tunnel that is spliced or refused, ends in one JSON line on standard output. Beyond
 * `resource`, it holds nothing of a path, a query, a header or a body. Lines are written together every 50 ms, which
 * is what a killed process can lose. They also go to the audit table, except for requests to `tidegate.internal`,
 * tunnels that carried nothing, and refusals of an address that is no sandbox's.
 */
export interface EgressRecord {
  /** `egress_allow` or `egress_block`. The audit also has `stop` and `resume`. */
  event: (typeof EVENTS)[number];
  /** The sandbox's namespace. */
  namespace?: string;
  /** The sandbox's id. */
  sandbox?: string;
  /** The sandbox's user. */
  user?: string;
  /** The source address, where it names no sandbox. */
  source?: string;
  /** The host that was asked for. */
  host?: string;
  /** The port that was asked for. */
  port?: number;
  /** The request's method. A message on a WebSocket has POST. */
  method?: string;
  /** Set for one message on a WebSocket. */
  websocket?: boolean;
  /** The kind of `target`. */
  targetKind?: TargetRef["kind"];
  /** The target that decided. */
  target?: string;
  /** The target with the longest URL, where a wider one or a floor decided. */
  owner?: string;
  /** The strictest action. */
  action?: string;
  /** That action's verdict: ALWAYS, ASK or DENY. */
  policy?: Policy;
  /** The rule behind that verdict. */
  rule?: string;
  /** What that action was on, such as "acme/shop", if the gate knew it. Nothing is looked up for its sake. */
  resource?: string;
  /** What else the request was on. An empty name stands for those beyond the limit. */
  otherResources?: string[];
  /** Set for a read that the gate made itself, to look a request's subject up. `action` is then the lookup's name. */
  lookup?: boolean;
  /** The request's other actions, strictest first. */
  others?: { action: string; policy: Policy }[];
  /** What the verdict would be if the policies in Audit mode were enforced. */
  audit?: { action: string; policy: Policy; rule: string };
  /** Why that is not known: too_costly, body_not_read or not_looked_up. */
  auditSkipped?: { policies: string[]; reason: string };
  /** The id of its approval, if there was one. */
  approval?: string;
  /** APPROVED, REJECTED or EXPIRED. */
  decision?: "APPROVED" | "REJECTED" | "EXPIRED";
  /** The id of the stop that is made or lifted. */
  stop?: string;
  /** Who decided, made the grant, put the pre-approved session, or stopped or resumed. */
  decidedBy?: string;
  /** USER for a person's answer to this card, SESSION_GRANT, PRE_APPROVAL, or the way in which it expired. */
  decidedVia?: DecidedVia;
  /** The grant that let it through, or was made from its approval. A person's answer about a host is one too. */
  grant?: string;
  /** What whoever decided wrote. A request's record gets it from its approval, when it is read. */
  decisionReason?: string;
  /** A refusal's code, or else how the request passed: allowed, approved, unowned, spliced, self or unused (a tunnel that carried nothing). */
  reason?: string;
  /** A finer cause, or what cut an allowed request short. */
  detail?: RecordDetail;
  /** Set if it was given to the parent proxy. */
  via?: "parent";
  /** The status that the client got. */
  status?: number;
  /** The credentials that went out: secret:NAME, app:NAME, mcp:NAME or claim:NAME. */
  injected?: string[];
  /** What a call of a model has used, as its origin reported. `input` is without what came from a cache. */
  tokens?: { input: number; cached: number; output: number };
  /** The model that the origin named. */
  model?: string;
  /** What a budget was charged for a call that ended without such a report. */
  estimatedTokens?: number;
  /** How long it took. */
  durationMs?: number;
  /**
   * Only in the audit table: how many like records the row stands for, of which it is the first. Spliced tunnels, and
   * requests with no target, credential or approval, share one row a minute for each sandbox, host, method and status.
   * It can lag by five seconds.
   */
  count?: number;
}

export interface AuditTables {
  audit: {
    id: string;
    namespace_uid: string;
    time: Date;
    record: EgressRecord;
  };

  /** Of a namespace's audit rows from one id and before another. A column is null if it would be too large. */
  audit_summaries: {
    namespace_uid: string;
    from_id: string;
    to_id: string;
    /** Each record that they have, without the fields of `NOT_KEPT`, and how often in each half hour since 1970. */
    kinds: { record: object; counts: Record<string, number> }[] | null;
    /** The same records of calls to models, apart for each sandbox, user and model, with the sums of their tokens. */
    calls: object[] | null;
  };

  /** The last use of a credential by one sandbox. `user_name` is empty for a sandbox without a user. */
  usage: {
    namespace_uid: string;
    name: string;
    user_name: string;
    sandbox: string;
    host: string;
    used_at: Date;
  };
}

import type { ColumnType, Generated } from "kysely";
import type { Revision } from "./system.ts";

export type Decision = "APPROVED" | "REJECTED" | "EXPIRED";

/** The last four are the ways to expire. */
export const DECIDED_VIA = [
  "USER",
  "SESSION_GRANT",
  "PRE_APPROVAL",
  "TIMEOUT",
  "SESSION_END",
  "SHUTDOWN",
  "STOP",
] as const;
export type DecidedVia = (typeof DECIDED_VIA)[number];

export const STOP_KINDS = ["sandbox", "user", "namespace"] as const;
export type StopKind = (typeof STOP_KINDS)[number];

export const OUTCOME_STATES = ["sending", "awaiting_retry", "sent", "not_sent", "unknown"] as const;

/** What came of a decision. Only the last three states are final, and stored. */
export interface Outcome {
  state: (typeof OUTCOME_STATES)[number];
  /** The origin's. */
  status?: number;
  /** Why it was not sent, which may be a refusal's code, or how a sent request fell short. */
  reason?: string;
  detail?: string;
  /** The end of the wait for a retry. */
  until?: string;
}

/** An action that a grant covers. `resources` is null for any resource, and empty if the action names none. */
export interface Cover {
  action: string;
  resources: string[] | null;
}

export interface ApprovalTables {
  sessions: {
    namespace_uid: string;
    id: string;
    /** What approvals and grants belong to. It changes when the id is reused, so that the new session inherits nothing. */
    key: string;
    user_name: string;
    /** Targets, each as "Kind/name". */
    pre_approved: string[];
    expires_at: Date | null;
    /** Who last put it, and so answers for what it approves in advance. Null before schema 2. */
    put_by: string | null;
  };

  stops: {
    id: string;
    namespace_uid: string;
    namespace: string;
    kind: StopKind;
    /** The user's name, or the ids and pod names of the sandbox. Empty for a whole namespace. */
    names: string[];
    via: "api" | "label";
    platform: boolean;
    stopped_by: string | null;
    reason: string | null;
    stopped_at: Generated<Date>;
    resumed_at: Date | null;
    revision: Revision;
  };

  approvals: {
    id: string;
    namespace: string;
    namespace_uid: string;
    sandbox: string;
    sandbox_uid: string;
    user_name: string | null;
    session: string;
    session_key: string;
    /** "Kind/name". */
    target: string;
    /** For the log: the strictest action, its rule, and the request's method and host. */
    action: string;
    rule: string;
    method: string;
    host: string | null;
    /** Covers the request, its target and the rules that it was asked under. */
    fingerprint: string;
    /** Sealed `Details`. */
    details: Uint8Array;
    /** For each action and resource, what covers it on any resource; null if no grant can. */
    scopes: string[] | null;
    /** In the same order, what covers it on that resource. Grants must hold one of each pair. Null before schema 2. */
    narrow_scopes: string[] | null;
    pre_approvable: boolean;
    /** JSON lists of "user:NAME" and "group:NAME". Whoever is in every list may decide without any right from RBAC. */
    deciders: ColumnType<string[][], string, never>;
    /** The tickets of the MCP calls that wait on the approval. A cancelled call loses its ticket. Also its consumer's receipt. */
    calls: string[];
    created_at: Generated<Date>;
    expires_at: Date;
    decision: Decision | null;
    decided_via: DecidedVia | null;
    decided_by: string | null;
    decided_at: Date | null;
    reason: string | null;
    grant_id: string | null;
    /** When a request was released by the approval, or was told of the rejection. */
    consumed_at: Date | null;
    /** "LEASE/ID" of each request that waits, or has been released and has no outcome yet. Null before schema 2. */
    waiters: string[] | null;
    /** Why the last request stopped waiting. */
    left_because: string | null;
    outcome: ColumnType<Outcome | null, never, never>;
    settled_at: Date | null;
  };

  waiter_leases: {
    id: string;
    expires_at: Date;
  };

  approval_bodies: {
    /** The approval's id, a slash, and the part's number from 0. */
    id: string;
    approval_id: string;
    /** Sealed base64. */
    content: Uint8Array;
  };

  grants: {
    id: string;
    namespace_uid: string;
    session: string;
    session_key: string;
    user_name: string | null;
    target: string;
    /** For display. The scopes say what is covered. */
    actions: string[];
    /** Null before schema 2, when every grant was for any resource. */
    covers: ColumnType<Cover[] | null, string, never>;
    scopes: string[];
    approval_id: string;
    granted_by: string;
    created_at: Generated<Date>;
    expires_at: Date;
  };
}

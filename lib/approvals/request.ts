import type { Policy } from "../../crds/common.ts";
import type { Approvers, TargetRef } from "../../crds/gated-action-policy.ts";
import type { Card } from "../cards/card.ts";
import type { ToolChange } from "../policy/protocols/mcp/changes.ts";
import type { Detail } from "../policy/protocols/protocol.ts";
import type { Outcome } from "../store/tables/approvals.ts";
import type { EgressRecord } from "../store/tables/audit.ts";

/** Who asks. Rows belong to the namespace's UID and the sandbox's, so that a reused name inherits nothing. */
export interface Asker {
  namespace: string;
  namespaceUid: string;
  sandbox: string;
  sandboxUid: string;
  user?: string;
  /** Without a tag, the session is the sandbox and its user. */
  sessionTag?: string;
}

/** What an approval or a grant is about: a target, or a host that an EgressPolicy asks about. */
export type ApprovalTarget = TargetRef | { kind: "Host"; name: string };

/** A request that needs a person. */
export interface ApprovalRequest extends Asker {
  target: ApprovalTarget & { displayName: string };
  /** Strictest first; at least one is ASK and none is DENY. */
  actions: AskedAction[];
  /** Each route, field, ref or tool call, for the rules that a run suggests. They are not stored. */
  details?: Detail[];
  request: ShownRequest;
  /** Called only for a new approval, and not for a retry that joins one. */
  card(): Promise<Card>;
  /** What a new approval costs. */
  payment?: {
    /** Asked before the work. If it says no, the backlog is full. */
    admit(): Promise<boolean>;
    /** Called as the approval is written. If another request has taken the room meanwhile, this one starts again. */
    pay(): boolean;
  };
  /** Called on approval, with the means to say what came of it. Until that is said, the approval is "sending". */
  released(report: Report): void;
  /** Called before an answer that names an approval, with who decided that and how. */
  decided?(by: Pick<EgressRecord, "decidedBy" | "decidedVia" | "grant">): void;
  /** The decompressed body, if `request` holds only its start. */
  wholeBody?: Uint8Array;
  /** Equal for a request and its identical retry, and for nothing else. */
  fingerprint: string;
  /** The keys by which the client can cancel the request, or a part of it. */
  calls: string[];
  timeoutSeconds: number;
}

/** It returns at once. A second call may add that an answer was cut short. */
export type Report = (outcome: Outcome) => void;

export interface AskedAction {
  id: string;
  description?: string;
  policy: Policy;
  /** The rule behind the policy, such as "shop#1", or "default". */
  rule: string;
  /** Whose action it is, if that is a target with a shorter URL than the request's own. */
  target?: TargetRef;
  /** What it acts on, such as "acme/shop". Absent or empty if the action names no resource. */
  resources?: string[];
  /** Set if the server has changed this MCP tool, and nobody has accepted that. */
  change?: ToolChange;
  /** Each entry must be satisfied by whoever decides. Empty if no rule names approvers. */
  approvers: Approvers[];
  /** Set if the platform has named some of them. */
  platformApprovers?: boolean;
  grantable: boolean;
  /** Whether it asks because of what the sandbox has done, which nobody can have approved in advance. */
  afterHistory?: boolean;
  /** What a session grant on this target must hold to cover the action on any resource. Opaque. */
  scope: string;
}

/** What an approver sees. All of it is the sandbox's own text. */
export interface ShownRequest {
  method: string;
  url: string;
  headers: [name: string, value: string][];
  body?: ShownBody;
}

export interface ShownBody {
  /** The start of the decompressed body. */
  content: string;
  encoding: "utf8" | "base64";
  /** The whole decompressed body's size and digest. */
  bytes: number;
  sha256: string;
  truncated: boolean;
}

export type Answer =
  /** `readOnly` is for a host. */
  | { outcome: "approved"; approval: string; readOnly?: boolean }
  | { outcome: "expired"; approval: string }
  | { outcome: "stopped"; approval: string }
  | { outcome: "rejected"; approval: string; reason?: string }
  /** The tag names no live session of the sandbox's user, or the session ended during the wait. */
  | { outcome: "no_session" }
  /** The sandbox has too many approvals pending. */
  | { outcome: "backlog_full" }
  /** The client left or cancelled its call. The approval stays open for a retry. */
  | { outcome: "left" };

import type { TargetRef } from "../../crds/gated-action-policy.ts";
import type { Card } from "../cards/card.ts";
import type { DecidedVia, Decision, Outcome } from "../store/tables/approvals.ts";
import type { ApprovalRequest, ApprovalTarget, AskedAction, ShownRequest } from "./request.ts";

export const STATES = ["pending", "approved", "rejected", "expired"] as const;
export type State = (typeof STATES)[number];

/** The part of an approval that is encrypted at rest. */
export interface Details {
  target: ApprovalRequest["target"];
  actions: Omit<AskedAction, "scope">[];
  request: ShownRequest;
  card: Card;
}

/** An approval as the API shows it. Times are RFC 3339. */
export interface Approval extends Details {
  id: string;
  namespace: string;
  sandbox: string;
  user: string | null;
  session: string;
  /** Whether it can be approved for the session. */
  grantable: boolean;
  state: State;
  decision: Decision | null;
  decidedVia: DecidedVia | null;
  decidedBy: string | null;
  reason: string | null;
  /** The grant that was made from the approval, or that decided it. */
  grant: string | null;
  createdAt: string;
  expiresAt: string;
  decidedAt: string | null;
  consumedAt: string | null;
  /** Null while it is pending. */
  outcome: Outcome | null;
  /** While it is pending, how many identical requests wait on it. */
  waiting: number | null;
  /** While it is pending, an identical request that has just been released. */
  previous: { id: string; releasedAt: string; outcome: Outcome } | null;
}

export function formatTarget({ kind, name }: ApprovalTarget): string {
  return `${kind}/${name}`;
}

export function parseTarget(text: string): TargetRef {
  const slash = text.indexOf("/");
  return { kind: text.slice(0, slash) as TargetRef["kind"], name: text.slice(slash + 1) };
}

/** The one action of a grant on a host. A no is kept as a grant too, so that it is listed and can be revoked. */
export const HOST_ACCESS = { all: "host.connect", read: "host.read", none: "host.refused" } as const;
export type HostAccess = keyof typeof HOST_ACCESS;

/** The `reason` of an approval that allows only reading. */
export const READ_ONLY = "reading only";

/** The `reason` of an approval that also accepts a change to its tools. */
export const ACCEPTED = "change accepted";

/** What accepting does, and what the other answers do. Undefined unless one of its tools has changed. */
export function describeAcceptance({ actions }: Pick<Approval, "actions">): string | undefined {
  const changed = actions.filter(({ change }) => change);
  if (changed.length === 0) return undefined;
  const whom = changed.every(({ change }) => change?.personal) ? "this user" : "everyone in the namespace";
  return `Approving sends this one call, and the next asks again. Accepting sends it and trusts the tool as it was last listed, for ${whom}: its rule then holds again.`;
}

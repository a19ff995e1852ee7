// A person's decision.

import type { Approvers } from "../../crds/gated-action-policy.ts";
import { NOW, storable } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { acceptTool, type ToolMemory } from "../tools/memory.ts";
import { StoredTools } from "../tools/stored-tools.ts";
import { announce } from "./announce.ts";
import type { Approval } from "./approval.ts";
import { ACCEPTED, HOST_ACCESS, READ_ONLY } from "./approval.ts";
import { coversOf, namesResource } from "./covers.ts";
import { type Decider, firstUnmet, mayAccept } from "./deciders.ts";
import { wouldRelease } from "./grant-preview.ts";
import { decideWithGrant, listGrants } from "./grants.ts";
import { getApproval } from "./read.ts";
import { RECORD_ANSWER, type Ruling } from "./record-decision.ts";

export type Choice =
  { decision: "APPROVED" | "REJECTED"; reason?: string; readOnly?: boolean; accept?: boolean } | "session-grant";

const YES: Exclude<Choice, string> = { decision: "APPROVED" };

export interface GrantTerms {
  anyResource?: boolean;
  /** The other approvals that the decider knows the grant to release. If given, it is not made while more wait. */
  releases?: string[];
}

export type Decided =
  /** The choice won, or repeats the one that did. */
  | { outcome: "decided"; approval: Approval }
  | { outcome: "conflict"; approval: Approval }
  | { outcome: "not_approver"; approvers: Approvers }
  | { outcome: "not_grantable"; action: string }
  | { outcome: "no_resource" | "preview_outdated" | "not_a_host" | "no_change" | "may_not_accept" }
  | { outcome: "not_found" };

export interface Submission extends GrantTerms {
  namespaceUid: string;
  id: string;
  decider: Decider;
  /** Set for a person who is not an approver of the whole namespace. */
  personal?: boolean;
  choice: Choice;
}

async function acceptChanges(
  store: Store,
  tools: ToolMemory = new StoredTools(store),
  uid: string,
  { id: approval, namespace, target, actions }: Approval,
  { name }: Decider,
): Promise<void> {
  for (const { id: action, change } of actions) {
    if (!change) continue;
    await acceptTool(tools, uid, action, change);
    store.log.info({ event: "tool_accepted", namespace, target: target.name, action, approval, decidedBy: name });
  }
}

export async function decide(
  store: Store,
  { namespaceUid, id, decider, personal, choice, anyResource = false, releases }: Submission,
  tools?: ToolMemory,
): Promise<Decided> {
  const shown = await getApproval(store, namespaceUid, id, personal ? decider : undefined);
  if (!shown) return { outcome: "not_found" };
  const asked = shown.actions.filter(({ policy }) => policy === "ASK");
  const unmet = firstUnmet(shown, decider, !personal);
  if (unmet) return { outcome: "not_approver", approvers: unmet };

  const isHost = shown.target.kind === "Host";
  const { decision, reason, readOnly, accept } = choice === "session-grant" ? YES : choice;
  if (readOnly && !(isHost && decision === "APPROVED")) return { outcome: "not_a_host" };
  if (anyResource && !namesResource(shown)) return { outcome: "no_resource" };
  if (accept && !(decision === "APPROVED" && asked.some(({ change }) => change))) return { outcome: "no_change" };
  if (accept && !mayAccept(shown, !personal)) return { outcome: "may_not_accept" };
  // First, since the call's answer may bring on the next call at once.
  if (accept && (shown.decision ?? decision) === decision)
    await acceptChanges(store, tools, namespaceUid, shown, decider);
  const ruling = {
    decision,
    decided_via: "USER",
    decided_by: storable(decider.name),
    reason: accept
      ? ACCEPTED
      : readOnly
        ? READ_ONLY
        : reason && !(isHost && decision === "APPROVED")
          ? storable(reason)
          : undefined,
  } satisfies Ruling;
  if (isHost) {
    const access = decision === "REJECTED" ? "none" : readOnly ? "read" : "all";
    const covers = [{ action: HOST_ACCESS[access], resources: [] }];
    // Its grant is the answer, for a retry too.
    await decideWithGrant(store, namespaceUid, shown, { ...ruling, consumed_at: NOW }, covers);
  } else if (choice === "session-grant") {
    const ungrantable = asked.find(({ grantable }) => !grantable);
    if (ungrantable) return { outcome: "not_grantable", action: ungrantable.id };
    // What arrives after this look has come after the yes, like every later request that the grant covers.
    const known = new Set(releases);
    if (releases && (await wouldRelease(store.db, id, anyResource)).some((other) => !known.has(other)))
      return { outcome: "preview_outdated" };
    await decideWithGrant(store, namespaceUid, shown, ruling, coversOf(shown, anyResource));
  } else {
    const answer = { id, by: ruling.decided_by, reason: ruling.reason ?? null };
    announce(store, (await RECORD_ANSWER[decision](store.db, answer)).rows);
  }

  const approval = await getApproval(store, namespaceUid, id);
  if (!approval) return { outcome: "not_found" };
  const granted = async (): Promise<boolean> => {
    const [grant] = approval.grant === null ? [] : await listGrants(store.db, namespaceUid, { id: approval.grant });
    // A narrow grant is no answer to the wish for a wide one.
    return grant !== undefined && (!anyResource || grant.covers.every(({ resources }) => resources === null));
  };
  const sameAccess = !isHost || decision === "REJECTED" || (approval.reason === READ_ONLY) === Boolean(readOnly);
  const holds = approval.decision === decision && sameAccess && (choice !== "session-grant" || (await granted()));
  return { outcome: holds ? "decided" : "conflict", approval };
}

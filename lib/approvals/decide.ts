// A person's decision.
import type { Approvers } from "../../crds/gated-action-policy.ts";
import { storable } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { announce } from "./announce.ts";
import type { Approval } from "./approval.ts";
import { type Decider, firstUnmet } from "./deciders.ts";
import { approveWithGrant, listGrants } from "./grants.ts";
import { getApproval } from "./read.ts";
import { type Ruling, recordDecision, withId } from "./record-decision.ts";

export type Choice = { decision: "APPROVED" | "REJECTED"; reason?: string } | "session-grant";

export type Decided =
  /** The choice won, or repeats the one that did. */
  | { outcome: "decided"; approval: Approval }
  | { outcome: "conflict"; approval: Approval }
  | { outcome: "not_approver"; approvers: Approvers }
  | { outcome: "not_grantable"; action: string }
  | { outcome: "not_found" };

export interface Submission {
  namespaceUid: string;
  id: string;
  decider: Decider;
  /** Set for a person who is not an approver of the whole namespace. */
  personal?: boolean;
  choice: Choice;
}

export async function decide(
  store: Store,
  { namespaceUid, id, decider, personal, choice }: Submission,
): Promise<Decided> {
  const shown = await getApproval(store, namespaceUid, id, personal ? decider : undefined);
  if (!shown) return { outcome: "not_found" };
  const asked = shown.actions.filter(({ policy }) => policy === "ASK");
  const unmet = firstUnmet(shown, decider, !personal);
  if (unmet) return { outcome: "not_approver", approvers: unmet };

  const by = storable(decider.name);
  if (choice === "session-grant") {
    const ungrantable = asked.find(({ grantable }) => !grantable);
    if (ungrantable) return { outcome: "not_grantable", action: ungrantable.id };
    await approveWithGrant(store, namespaceUid, shown, by);
  } else {
    const reason = choice.reason ? storable(choice.reason) : undefined;
    const ruling: Ruling = { decision: choice.decision, decided_via: "USER", decided_by: by, reason };
    announce(store, await recordDecision(store.db, ruling, withId(id)));
  }

  const approval = await getApproval(store, namespaceUid, id);
  if (!approval) return { outcome: "not_found" };
  const holds =
    choice === "session-grant"
      ? approval.grant !== null && (await listGrants(store.db, namespaceUid, { id: approval.grant })).length > 0
      : approval.decision === choice.decision;
  return { outcome: holds ? "decided" : "conflict", approval };
}

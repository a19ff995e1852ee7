// A person's decision.
import type { Approvers } from "../../crds/gated-action-policy.ts";
import { NOW, storable } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { announce } from "./announce.ts";
import type { Approval } from "./approval.ts";
import { HOST_ACCESS, READ_ONLY } from "./approval.ts";
import { type Decider, firstUnmet } from "./deciders.ts";
import { decideWithGrant, listGrants } from "./grants.ts";
import { getApproval } from "./read.ts";
import { type Ruling, recordDecision, withId } from "./record-decision.ts";

export type Choice = { decision: "APPROVED" | "REJECTED"; reason?: string; readOnly?: boolean } | "session-grant";

const YES: Exclude<Choice, string> = { decision: "APPROVED" };

export type Decided =
  /** The choice won, or repeats the one that did. */
  | { outcome: "decided"; approval: Approval }
  | { outcome: "conflict"; approval: Approval }
  | { outcome: "not_approver"; approvers: Approvers }
  | { outcome: "not_grantable"; action: string }
  | { outcome: "not_a_host" }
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

  const isHost = shown.target.kind === "Host";
  const { decision, reason, readOnly } = choice === "session-grant" ? YES : choice;
  if (readOnly && !(isHost && decision === "APPROVED")) return { outcome: "not_a_host" };
  const ruling: Ruling = {
    decision,
    decided_via: "USER",
    decided_by: storable(decider.name),
    reason: readOnly ? READ_ONLY : reason && !(isHost && decision === "APPROVED") ? storable(reason) : undefined,
  };
  if (isHost) {
    const access = decision === "REJECTED" ? "none" : readOnly ? "read" : "all";
    // No retry may take it in the place of its grant, which can be revoked.
    await decideWithGrant(store, namespaceUid, shown, { ...ruling, consumed_at: NOW }, [HOST_ACCESS[access]]);
  } else if (choice === "session-grant") {
    const ungrantable = asked.find(({ grantable }) => !grantable);
    if (ungrantable) return { outcome: "not_grantable", action: ungrantable.id };
    await decideWithGrant(
      store,
      namespaceUid,
      shown,
      ruling,
      asked.map((action) => storable(action.id)),
    );
  } else announce(store, await recordDecision(store.db, ruling, withId(id)));

  const approval = await getApproval(store, namespaceUid, id);
  if (!approval) return { outcome: "not_found" };
  const granted = async (): Promise<boolean> =>
    approval.grant !== null && (await listGrants(store.db, namespaceUid, { id: approval.grant })).length > 0;
  const sameAccess = !isHost || decision === "REJECTED" || (approval.reason === READ_ONLY) === Boolean(readOnly);
  const holds = approval.decision === decision && sameAccess && (choice !== "session-grant" || (await granted()));
  return { outcome: holds ? "decided" : "conflict", approval };
}

// Refusals that are owed to what a sandbox has done.
import { type Cause, describeCauses, isUnreachable } from "../../lib/policy/model/history.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";

const UNKNOWN = refuse(
  "internal_error",
  "history_unknown",
  "Whether this is allowed depends on what this agent has done before, and Tidegate cannot tell, because its database does not answer. Nothing was sent. Retry in a minute; if it goes on, tell your user.",
);

/** Whether an answer would be owed to nothing but a history that cannot be read now. */
export const unknownIn = (because: Cause[] | undefined): Refusal | undefined =>
  isUnreachable(because) ? UNKNOWN : undefined;

/** Makes a refusal's first sentence say what it is owed to. */
export function owedTo(refusal: Refusal, because: Cause[] | undefined): Refusal {
  if (!because) return refusal;
  const message = refusal.message.replace(/\. (?=[A-Z])/, () => `, now that ${describeCauses(because)}. `);
  return unknownIn(because) ?? { ...refusal, detail: "history", message };
}

export const isOwedToHistory = ({ detail }: Refusal): boolean => detail === "history" || detail === UNKNOWN.detail;

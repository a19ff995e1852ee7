// Refusals that are owed to what a sandbox has done.
import { type Cause, describeCauses, OUTAGES, outageIn } from "../../lib/policy/model/history.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";

const UNKNOWN = "history_unknown";

/** Whether an answer would be owed to nothing but a history that cannot be read now. */
export function unknownIn(because: Cause[] | undefined): Refusal | undefined {
  const outage = outageIn(because);
  if (!outage) return undefined;
  const message = `Whether this is allowed depends on what this agent has done before, and Tidegate cannot tell, because ${OUTAGES[outage]}. Nothing was sent. Retry in a minute; if it goes on, tell your user.`;
  return refuse("internal_error", UNKNOWN, message);
}

/** Makes a refusal's first sentence say what it is owed to. */
export function owedTo(refusal: Refusal, because: Cause[] | undefined): Refusal {
  if (!because) return refusal;
  const message = refusal.message.replace(/\. (?=[A-Z])/, () => `, now that ${describeCauses(because)}. `);
  return unknownIn(because) ?? { ...refusal, detail: "history", message };
}

export const isOwedToHistory = ({ detail }: Refusal): boolean => detail === "history" || detail === UNKNOWN;

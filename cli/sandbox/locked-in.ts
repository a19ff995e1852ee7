import { reachable } from "../../dataplane/sidecar/outside.ts";
import { ask } from "./wait.ts";

export const NOT_ENFORCED = "Restricted mode needs a network plugin that enforces NetworkPolicy.";

/** Tries a direct connection to the addresses that the start gate at `gate` names. */
export async function tryOutside(gate: string): Promise<{ tried: string[]; reached: string[] }> {
  const open = async (): Promise<string[]> => (await ask(new URL("/outside", gate).href)).split(",");
  const tried = await open();
  const reached = await reachable(tried);
  // The webhook may have gone away during the try.
  if (reached.length === 0) await open();
  return { tried, reached };
}

/** Some network plugins apply a policy only a while after the pod has started, so a failure is worth another try. */
export async function checkLockedIn(gate: string): Promise<void> {
  const { reached } = await tryOutside(gate);
  if (reached.length > 0) throw new Error(`The pod reached ${reached.join(" and ")} past the gate. ${NOT_ENFORCED}`);
}

import { isIPv6 } from "node:net";
import { networkInterfaces } from "node:os";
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

/**
 * Throws if the pod has a way out that the addresses in `tried` do not test. A NetworkPolicy covers one interface, and
 * on some plugins one family.
 */
export function checkEveryWayTried(tried: string[], interfaces = networkInterfaces()): void {
  const ways = Object.entries(interfaces).flatMap(([name, addresses = []]) =>
    addresses.filter(({ internal, scopeid }) => !internal && !scopeid).map(({ family }) => ({ name, family })),
  );
  const names = [...new Set(ways.map(({ name }) => name))].sort();
  if (names.length > 1)
    throw new Error(
      `The pod has the interfaces ${names.join(" and ")}, and a NetworkPolicy covers only one. Use firewall mode, or remove the others: on EKS, set ENABLE_V4_EGRESS and ENABLE_V6_EGRESS to false for the VPC CNI.`,
    );
  const untried = ways.find(({ family }) => !tried.some((address) => isIPv6(address) === (family === "IPv6")));
  if (untried)
    throw new Error(
      `The pod has an ${untried.family} address on ${untried.name}, and the Service tidegate-webhook answers at none, so nothing shows that it is locked in there. Use firewall mode, or give the cluster's Services that family.`,
    );
}

/** Some network plugins apply a policy only a while after the pod has started, so a failure is worth another try. */
export async function checkLockedIn(gate: string): Promise<void> {
  const { tried, reached } = await tryOutside(gate);
  if (reached.length > 0) throw new Error(`The pod reached ${reached.join(" and ")} past the gate. ${NOT_ENFORCED}`);
  checkEveryWayTried(tried);
}

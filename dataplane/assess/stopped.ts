// A stopped sandbox gets nothing. It is not told who stopped it or why: that may be an investigation's business.

import { SELF_HOST } from "../../crds/names.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import { hasStopLabel } from "../../lib/stops/stop.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import { checkDestination } from "./destination.ts";
import type { State, TunnelAttempt, TunnelPlan } from "./facts.ts";
import type { PolicyContext } from "./identity.ts";

export const STOPPED = refuse(
  "stopped",
  undefined,
  "A person has stopped this sandbox, so Tidegate refuses all of its requests until it is resumed. Do not retry or look for another way; tell your user.",
);

export function isStopped({ stops }: Pick<State, "stops">, namespaceUid: string, sandbox: Sandbox): boolean {
  return hasStopLabel(sandbox) || stops?.has(namespaceUid, sandbox) === true;
}

/** For what is open and is not assessed again. */
export function stopOf(state: State, sandboxUid: string): Refusal | undefined {
  const sandbox = state.sandboxes.get(sandboxUid);
  const namespaceUid = sandbox && state.configuration.policySet(sandbox.namespace)?.config.uid;
  return sandbox && isStopped(state, namespaceUid ?? "", sandbox) ? STOPPED : undefined;
}

const TO_REFUSE: TunnelPlan = {
  kind: "tunnel",
  route: { addresses: [], port: 0, named: false },
  tls: "intercept",
  other: STOPPED,
};

/** Few clients show why a CONNECT failed. So where the gate reads requests anyway, it refuses those instead. */
export function stoppedTunnel(context: PolicyContext, { via, endpoint }: TunnelAttempt): Refusal | TunnelPlan {
  if (via !== "CONNECT") return STOPPED;
  if (endpoint.host === SELF_HOST) return TO_REFUSE;
  const destination = checkDestination(context, endpoint);
  return destination.kind !== "refusal" && destination.claimed ? TO_REFUSE : STOPPED;
}

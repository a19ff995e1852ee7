// The second look: whatever is under way ends once a change would refuse it.

import type { Route } from "../../lib/destination/guard.ts";
import { assess } from "../assess/assess.ts";
import type { Facts, State, TunnelAttempt } from "../assess/facts.ts";
import { refuse } from "../exchange/refusal.ts";
import type { Call } from "../protocols/protocol.ts";
import type { Meet } from "./needs.ts";

/** How long a request goes on while a worker judges its body again. */
const WORKER_MS = 800;

const UNSURE = refuse(
  "policy_denied",
  "policy_changed",
  "The policy has changed, and Tidegate cannot tell whether it still allows this request.",
);

/** A verdict that has become ASK ends nothing, since nothing has refused the request. */
export function reviewRequest(state: State, meet: Meet, call: Call): void {
  const { cancellation } = call.exchange;
  if (cancellation.happened) return;
  const open = { personal: call.plan?.credential.personal !== undefined };
  const { found, outcome } = assess(state, { ...call.facts, addresses: call.found.route?.addresses, open });
  const judgedBefore = call.found.verdict !== undefined;
  // The first verdict is the pipeline's to find, since a protocol may act on it.
  Object.assign(call.found, judgedBefore ? found : { context: found.context });
  if (outcome.kind === "refusal") cancellation.announce(outcome);
  if (outcome.kind !== "need") return;

  // A request that still waits is assessed in full before it goes out.
  const giveUp = (): unknown => call.plan && cancellation.announce(UNSURE);
  if (outcome.what !== "worker" || !outcome.input.body || !judgedBefore) return void giveUp();
  const timer = setTimeout(giveUp, WORKER_MS);
  meet(call, outcome)
    .then(() => reviewRequest(state, meet, call))
    .catch(giveUp)
    .finally(() => clearTimeout(timer));
}

export function maySplice(state: State, facts: Facts<TunnelAttempt>, route: Route, carried: "tls" | "other"): boolean {
  const { outcome } = assess(state, { ...facts, addresses: route.addresses, open: {} });
  return outcome.kind === "tunnel" && outcome[carried] === "splice";
}

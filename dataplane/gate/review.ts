// The second look: whatever is under way ends once a change would refuse it.

import { Readable } from "node:stream";
import type { Route } from "../../lib/destination/guard.ts";
import { approvalKeyOf } from "../assess/approval.ts";
import { assess } from "../assess/assess.ts";
import { isOwedToHistory, owedTo } from "../assess/causes.ts";
import { blocked } from "../assess/destination.ts";
import type { Facts, ForwardPlan, Need, RequestPlan, State, StillOpen, TunnelAttempt } from "../assess/facts.ts";
import { addFindings, type Findings } from "../assess/findings.ts";
import { findUnrecorded, isEnforced } from "../assess/history.ts";
import { STOPPED, stopOf } from "../assess/stopped.ts";
import { causesIn } from "../assess/verdict.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { refuse } from "../exchange/refusal.ts";
import type { Call } from "../protocols/protocol.ts";
import type { Meet } from "./needs.ts";

const UNSURE = refuse(
  "policy_denied",
  "policy_changed",
  "The policy has changed, and Tidegate cannot tell whether it still allows this request.",
);

const NOW_ASKS = refuse("policy_denied", undefined, "This needs a person's approval. Retry to ask for it.");

const TOO_LATE = "the request is under way already";

/** A verdict that has become ASK ends nothing, since nothing has refused the request, unless the history has made it so. */
export function reviewRequest(state: State, meet: Meet, call: Call): Refusal | undefined {
  const { exchange, facts, plan } = call;
  if (exchange.cancellation.happened) return call.atOrigin && stopOf(state, call.body.sandboxUid);
  const open = { personal: plan?.credential.personal !== undefined };
  const { found, outcome } = assess(state, {
    ...facts,
    addresses: call.found.route?.addresses,
    open,
    assumed: plan && TOO_LATE,
  });
  const judged = call.found.verdict !== undefined;
  // The first verdict is the pipeline's to find, since a protocol may act on it.
  addFindings(call.found, judged || outcome.kind === "refusal" ? found : { context: found.context });
  if (outcome.kind === "refusal") return outcome;
  // The messages of an open WebSocket can neither begin nor cease to be judged.
  if (plan && outcome.kind === "open" && Boolean(plan.verdict?.socket) !== Boolean(found.verdict?.socket))
    return UNSURE;

  const outdated = plan && found.context?.history && outdatedBy(state, call, plan, found, outcome);
  if (outdated) return outdated;

  if (outcome.kind === "need" && outcome.what === "worker" && outcome.input.body && judged) {
    // Its body has gone out, or will not before it is assessed again, so the answer can be waited for.
    call.reviewing ??= meet(call, outcome)
      .finally(() => (call.reviewing = undefined))
      .then(() => reviewRequest(state, meet, call))
      .catch(() => plan && UNSURE)
      .then((refusal) => refusal && exchange.cancellation.announce(refusal));
    return undefined;
  }
  // The rest of an upload could name a method that is now forbidden, and nothing is there to search it.
  const content = exchange.body?.content;
  const uploading = content instanceof Readable && !content.readableEnded;
  const unguarded = uploading && found.verdict?.unread?.overrides && !plan?.verdict?.unread?.overrides;
  // A request that still waits is assessed in full before it goes out.
  return plan && (outcome.kind === "need" || unguarded) ? UNSURE : undefined;
}

/** What is under way could carry out what its sandbox has read since, or bring in what is not recorded. */
function outdatedBy(
  state: State,
  { facts }: Call,
  { request }: ForwardPlan,
  { context, verdict }: Findings,
  outcome: Need | RequestPlan | StillOpen,
): Refusal | undefined {
  if (outcome.kind === "need" && outcome.what === "host" && outcome.because) return owedTo(NOW_ASKS, outcome.because);
  if (!context || !verdict) return undefined;
  const because = causesIn(verdict);
  if (because && approvalKeyOf({ context, request, verdict }) !== facts.approvalKey) return owedTo(NOW_ASKS, because);
  const need = findUnrecorded(state, context, verdict);
  return need && isEnforced(need) ? UNSURE : undefined;
}

export function reviewSplice(
  state: State,
  facts: Facts<TunnelAttempt>,
  route: Route,
  carried: "tls" | "other",
): Refusal | undefined {
  const { found, outcome } = assess(state, { ...facts, addresses: route.addresses, open: {} });
  if (outcome === STOPPED) return STOPPED;
  const spliced = outcome.kind === "tunnel" && outcome[carried] === "splice";
  if (spliced) return undefined;
  if (outcome.kind === "refusal" && isOwedToHistory(outcome)) return outcome;
  return owedTo(blocked(facts.attempt.endpoint, "policy_changed"), found.destination?.because);
}

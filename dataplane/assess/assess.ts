// The one place that decides what happens to a request or a tunnel. It is pure: it reads memory and changes nothing.

import { SELF_HOST } from "../../crds/names.ts";
import { isBlind } from "../../lib/destination/guard.ts";
import { expectsContinue } from "../../lib/http/request.ts";
import { pinnedHead } from "../../lib/policy/lookups/pin.ts";
import { onlyShared } from "../../lib/policy/match/selection.ts";
import { isShared } from "../../lib/policy/model/config.ts";
import { isSmall } from "../body/request-body.ts";
import { signsBody } from "../credentials/aws.ts";
import { chooseCredentials, credentialError, fillsBody, isBare } from "../credentials/choose.ts";
import { hostSecrets } from "../credentials/host-secrets.ts";
import { hasConnected, NO_CREDENTIAL, resolveCredential } from "../credentials/resolve.ts";
import type { Head } from "../exchange/read-head.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { chargesOf } from "../limits/charges.ts";
import { approvalKeyOf } from "./approval.ts";
import { checkCharges, unpaid } from "./budget.ts";
import { unknownIn } from "./causes.ts";
import { blocked, checkDestination, entriesFor, findRule, permitFor } from "./destination.ts";
import { findEstimate } from "./estimate.ts";
import type {
  AddressNeed,
  Assessment,
  Facts,
  HistoryNeed,
  HostNeed,
  Need,
  RequestAttempt,
  RequestPlan,
  State,
  StillOpen,
  TunnelAttempt,
  TunnelPlan,
} from "./facts.ts";
import { type Identified, noFindings } from "./findings.ts";
import { checkUnaltered } from "./floor.ts";
import { injectAndScreen, isTransfer, screenHead } from "./foreign.ts";
import { findCreated, findHistory, findUnrecorded } from "./history.ts";
import { contextOf } from "./identity.ts";
import { findAnswer, findRoute, NO_TAG } from "./route.ts";
import { isStopped, STOPPED, stoppedTunnel } from "./stopped.ts";
import { checkTools } from "./tools.ts";
import { assessTunnel } from "./tunnel.ts";
import { causesIn, denial, findVerdict } from "./verdict.ts";

const NO_RULE_SECRET = credentialError("rule_secret", "the platform's Secret for this host is missing or unusable");
const WITHDRAWN = credentialError("disconnected", "the user's credential that it went out with has been removed");

/** Refuses an attempt, names what it needs next, or gives the plan to carry out. */
export function assess(
  state: State,
  facts: Facts<TunnelAttempt>,
): Assessment<AddressNeed | HistoryNeed | HostNeed | TunnelPlan>;
export function assess(state: State, facts: Facts & { open: object }): Assessment<Need | RequestPlan | StillOpen>;
export function assess(state: State, facts: Facts): Assessment<Need | RequestPlan>;
export function assess(state: State, facts: Facts<RequestAttempt | TunnelAttempt>): Assessment<unknown> {
  const { attempt } = facts;
  const context = contextOf(state, facts.client, facts.login);
  if (context.kind === "refusal") return { found: {}, outcome: context };
  const found = noFindings() as Identified;
  found.context = context;
  if (isStopped(state, context.policySet.config.uid, context.sandbox))
    return { found, outcome: attempt.kind === "tunnel" && !facts.open ? stoppedTunnel(context, attempt) : STOPPED };
  if (attempt.kind === "refusal") return { found, outcome: attempt };
  const unread = findHistory(state, facts, context);
  if (unread) return { found, outcome: unread };
  if (attempt.kind === "tunnel") return { found, outcome: assessTunnel(state, facts, attempt, found) };
  return { found, outcome: assessRequest(state, facts, attempt, found) };
}

/** A person comes last, so that nobody approves a request that would fail. */
function assessRequest(
  state: State,
  facts: Facts<unknown>,
  request: Head,
  found: Identified,
): Refusal | Need | RequestPlan | StillOpen {
  const { context } = found;
  if (request.origin.host === SELF_HOST) return { kind: "self", request };

  const destination = checkDestination(context, request.origin);
  if (destination.kind === "refusal") return destination;
  found.destination = destination;
  const rule = findRule(context, destination, request, isTransfer(state, context, request));
  if (rule.kind === "refusal") return rule;
  const answer = rule.policy === "ASK" ? findAnswer(state, facts, context, destination, request) : undefined;
  const permit = permitFor(context, destination, request);
  const route = answer?.kind ? answer : findRoute(state, facts, context, destination, permit);
  if (route.kind === "refusal" || (route.kind === "need" && route.what === "addresses")) return route;
  if (route.kind === "route" && isBlind(route) && request.origin.scheme === "http")
    return blocked(request.origin, "unchecked_name");
  found.rule = rule;
  if (answer && !answer.kind) found.answer = answer;
  if (route.kind === "route") found.route = route;

  const entries = entriesFor(state.entriesOf, context, destination);
  let ofHost = chooseCredentials(request, destination.egressMatch, rule, entries);
  const bare = facts.socket?.bare !== false && isBare(request, ofHost) && !hasConnected(state.tokens, context, request);
  const verdict = findVerdict(context, facts, request, bare, state.created?.of(context.sandbox.uid));
  // Nothing is read from a host that nobody has allowed yet.
  if (verdict?.kind === "need" && verdict.what === "lookup" && route.kind === "need") return route;
  if (verdict && verdict.kind !== "verdict") return verdict;
  const unrecalled = verdict && findCreated(state, facts, context, verdict);
  if (unrecalled) return unrecalled;
  if (verdict) found.verdict = verdict;
  if (verdict?.policy === "DENY") return denial(verdict);
  const unknown = context.history?.doubt && verdict && unknownIn(causesIn(verdict));
  if (unknown) return unknown;
  const changed = verdict && checkTools(state, facts, found, verdict, entries.length > 0);
  if (changed) return changed;
  // Nothing of a tenant's is filled in or searched for beside a shared credential, of which it could probe the parts.
  const shared = verdict !== undefined && isShared(verdict.target);
  if (shared) ofHost = { secret: ofHost.secret, entries: [] };

  if (ofHost.secret && ofHost.secret.value === undefined) return NO_RULE_SECRET;
  const credential = verdict ? resolveCredential(state.tokens, context, verdict.target) : NO_CREDENTIAL;
  if (credential.kind === "refusal") return credential;
  const { due } = credential;
  const { values } = (credential.values && facts.socket?.opened) ?? credential;
  if (route.kind === "need" || facts.open) {
    const foreign = due ? undefined : screenHead(state, facts, { context, request, verdict, ofHost, values });
    // Only now, so that nobody is asked about a host for a request that is refused anyway.
    if (route.kind === "need") return foreign ?? route;
    return facts.open?.personal && !credential.personal ? WITHDRAWN : (foreign ?? { kind: "open" });
  }

  const asks = verdict?.policy === "ASK";
  if (asks && context.egress.approvals.requireSessionTag && facts.login.sessionTag === undefined) return NO_TAG;
  if (request.hasBody && !facts.body?.raw) {
    const mightHelp = (verdict?.unread !== undefined && !expectsContinue(request)) || fillsBody(request, ofHost);
    const wanted = (asks && !verdict.summary) || (mightHelp && isSmall(request)) || signsBody(request, values);
    if (wanted) return { kind: "need", what: "body" };
  }

  const estimate = verdict?.usage && findEstimate(facts, request, verdict);
  if (estimate && "kind" in estimate) return estimate;
  const charges = verdict?.rated
    ? unpaid(facts, chargesOf(context.policySet.config.uid, context.sandbox, verdict, estimate))
    : [];
  if (due && !facts.socket && !(facts.renewed && values)) return { kind: "need", what: "token", due, context };

  const pinned = verdict?.lookedUp?.pinned ?? estimate?.asking;
  const sent = pinned ? pinnedHead(request, pinned) : request;
  const outgoing = facts.rewrite?.(verdict) ?? sent;
  if (outgoing.kind === "refusal") return outgoing;
  const { known, remember } = hostSecrets(
    state.tokens,
    shared ? { policySet: onlyShared(context.policySet), sandbox: context.sandbox } : context,
    request.origin,
    destination.withSecrets ?? destination.egressMatch.rules,
    shared ? ofHost.entries : entries,
  );
  const held = pinned ? { ...facts, body: { raw: pinned, decoded: pinned } } : facts;
  const injection = injectAndScreen(state, held, { context, request: outgoing, verdict, ofHost, values, known });
  if (injection.kind !== "injection") return injection;
  const { floor } = destination;
  const altered =
    floor &&
    !floor.observes &&
    (!shared || credential.personal) &&
    checkUnaltered(state, facts, { context, floor, request, outgoing, verdict, pinned, estimate }, injection);
  if (altered) return altered;

  const key = asks ? approvalKeyOf({ context, request, verdict }) : undefined;
  const carded = asks && key !== undefined && key !== facts.approvalKey;
  const lacking = checkCharges(state, facts, charges, asks, carded);
  if (lacking) return lacking;
  if (carded) return { kind: "need", what: "approval", key, charges, context, request: sent, verdict };
  const unrecorded = facts.unrecorded ? undefined : findUnrecorded(state, context, verdict);
  if (unrecorded) return unrecorded;
  return {
    kind: "forward",
    context,
    request,
    verdict,
    bare,
    route,
    credential,
    injection,
    charges,
    estimate,
    remember,
  };
}

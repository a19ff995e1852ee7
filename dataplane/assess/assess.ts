// The one place that decides what happens to a request or a tunnel. It is pure: it reads memory and changes nothing.

import { SELF_HOST } from "../../crds/names.ts";
import type { Route } from "../../lib/destination/guard.ts";
import { expectsContinue } from "../../lib/http/request.ts";
import { isSmall } from "../body/request-body.ts";
import { signsBody } from "../credentials/aws.ts";
import { chooseCredentials, credentialError, fillsBody, isBare } from "../credentials/choose.ts";
import { hostSecrets } from "../credentials/host-secrets.ts";
import { inject } from "../credentials/inject.ts";
import { hasConnected, NO_CREDENTIAL, resolveCredential } from "../credentials/resolve.ts";
import type { Head } from "../exchange/read-head.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { refuse } from "../exchange/refusal.ts";
import { chargesOf } from "../limits/rule-rates.ts";
import { approvalKeyOf } from "./approval.ts";
import { blocked, checkDestination, checkMethod, type Destination, entriesFor } from "./destination.ts";
import type {
  AddressNeed,
  Assessment,
  Facts,
  Findings,
  Need,
  RequestAttempt,
  RequestPlan,
  State,
  StillOpen,
  TunnelAttempt,
  TunnelPlan,
} from "./facts.ts";
import type { PolicyContext } from "./identity.ts";
import { contextOf } from "./identity.ts";
import { denial, findVerdict } from "./verdict.ts";

const NOWHERE: Route = { addresses: [], port: 0, named: false };

const NO_RULE_SECRET = credentialError("rule_secret", "the platform's Secret for this host is missing or unusable");
const WITHDRAWN = credentialError("disconnected", "the user's credential that it went out with has been removed");
const NO_TAG = refuse(
  "no_active_session",
  "no_session_tag",
  "This request needs a person's approval, which needs a session, and it names none. Send the session's tag in X-Tidegate-Session, or as the proxy URL's user name.",
);

/** Refuses an attempt, names what it needs next, or gives the plan to carry out. */
export function assess(state: State, facts: Facts<TunnelAttempt>): Assessment<AddressNeed | TunnelPlan>;
export function assess(state: State, facts: Facts & { open: object }): Assessment<Need | RequestPlan | StillOpen>;
export function assess(state: State, facts: Facts): Assessment<Need | RequestPlan>;
export function assess(state: State, facts: Facts<RequestAttempt | TunnelAttempt>): Assessment<unknown> {
  const { attempt } = facts;
  const context = contextOf(state, facts.client, facts.login);
  if (context.kind === "refusal") return { found: {}, outcome: context };
  const found = { context };
  if (attempt.kind === "refusal") return { found, outcome: attempt };
  if (attempt.kind === "tunnel") return { found, outcome: assessTunnel(state, facts, attempt, found) };
  return { found, outcome: assessRequest(state, facts, attempt, found) };
}

type Identified = Findings & { context: PolicyContext };

function findRoute(
  state: State,
  { addresses }: Facts<unknown>,
  { cluster }: PolicyContext,
  { endpoint, permit }: Destination,
): (Route & { kind: "route" }) | Refusal | AddressNeed {
  const guard = state.guardFor(cluster);
  const name = guard.nameOf(endpoint);
  const resolved = name === undefined ? undefined : (addresses ?? state.addressesOf(name));
  if (name !== undefined && !resolved) return { kind: "need", what: "addresses", name, host: endpoint.host };
  const clearance = guard.check(endpoint, permit, resolved);
  return clearance.kind === "route" ? clearance : blocked(endpoint, clearance.reason);
}

/** Each request that the gate reads in a tunnel is assessed by itself. */
function assessTunnel(
  state: State,
  facts: Facts<unknown>,
  { via, endpoint }: TunnelAttempt,
  found: Identified,
): Refusal | AddressNeed | TunnelPlan {
  const { context } = found;
  if (via === "SOCKS5" && !context.egress.socks5) return blocked(endpoint, "socks_not_allowed");
  const intercept = via === "SOCKS5" ? blocked(endpoint, "socks_intercepted") : "intercept";
  const unknown = blocked(endpoint, "not_tls_or_http");
  if (endpoint.host === SELF_HOST) return { kind: "tunnel", route: NOWHERE, tls: intercept, other: unknown };

  const destination = checkDestination(context, endpoint);
  if (destination.kind === "refusal") return destination;
  found.destination = destination;
  const { rules } = destination.egressMatch;
  const gated = destination.claimed || rules.some((rule) => rule.intercept === "Always" || rule.secret);
  const raw = !gated && rules.some((rule) => rule.tcp);
  // A new inject entry affects only new tunnels.
  const read = gated || (!facts.open && entriesFor(state.entriesOf, context, destination).length > 0);
  const rule = rules.find(({ methods }) => !methods);
  if (!read && !rule) return blocked(endpoint, "tunnel_not_allowed");
  if (read && !raw && intercept !== "intercept") return intercept;

  const route = findRoute(state, facts, context, destination);
  if (route.kind !== "route") return route;
  Object.assign(found, { rule, route });
  return { kind: "tunnel", route, tls: read ? intercept : "splice", other: raw ? "splice" : unknown };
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
  const rule = checkMethod(destination, request);
  if (rule.kind === "refusal") return rule;
  const route = findRoute(state, facts, context, destination);
  if (route.kind !== "route") return route;
  found.rule = rule;
  found.route = route;

  const entries = entriesFor(state.entriesOf, context, destination);
  const ofHost = chooseCredentials(request, destination.egressMatch, rule, entries);
  const bare = isBare(request, ofHost) && !hasConnected(state.tokens, context, request);
  const verdict = findVerdict(context, facts, request, bare);
  if (verdict && verdict.kind !== "verdict") return verdict;
  if (verdict) found.verdict = verdict;
  if (verdict?.policy === "DENY") return denial(verdict);

  if (ofHost.secret && ofHost.secret.value === undefined) return NO_RULE_SECRET;
  const credential = verdict ? resolveCredential(state.tokens, context, verdict.target) : NO_CREDENTIAL;
  if (credential.kind === "refusal") return credential;
  if (facts.open) return facts.open.personal && !credential.personal ? WITHDRAWN : { kind: "open" };
  const { values, due } = credential;

  const asks = verdict?.policy === "ASK";
  if (asks && context.egress.approvals.requireSessionTag && facts.login.sessionTag === undefined) return NO_TAG;
  if (request.hasBody && !facts.body?.raw) {
    const mightHelp = (verdict?.unread !== undefined && !expectsContinue(request)) || fillsBody(request, ofHost);
    const wanted = (asks && !verdict.summary) || (mightHelp && isSmall(request)) || signsBody(request, values);
    if (wanted) return { kind: "need", what: "body" };
  }

  const charges = verdict?.rated ? chargesOf(context.policySet.config.uid, context.sandbox, verdict, facts.paid) : [];
  if ("kind" in charges) return charges;
  if (due && !(facts.renewed && values)) return { kind: "need", what: "token", due, context };

  const outgoing = facts.rewrite?.(verdict) ?? request;
  if (outgoing.kind === "refusal") return outgoing;
  const known = hostSecrets(state.tokens, context, request.origin, destination.egressMatch.rules, entries);
  const injection = inject(outgoing, verdict, ofHost, values, facts.body?.raw, known);
  if (injection.kind === "refusal") return injection;

  if (asks) {
    const key = approvalKeyOf({ context, request, verdict });
    if (key !== facts.approvalKey) return { kind: "need", what: "approval", key, charges, context, request, verdict };
  }
  return { kind: "forward", context, request, verdict, route, credential, injection, charges };
}

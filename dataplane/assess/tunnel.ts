import { SELF_HOST } from "../../crds/names.ts";
import { isBlind, type Route } from "../../lib/destination/guard.ts";
import { mayIntercept, rulesForAny } from "../../lib/policy/match/egress.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { isOwedToHistory, owedTo } from "./causes.ts";
import { blocked, checkDestination, entriesFor } from "./destination.ts";
import type { AddressNeed, Facts, HostNeed, State, TunnelAttempt, TunnelPlan } from "./facts.ts";
import type { Identified } from "./findings.ts";
import { findAnswer, findRoute, refusedHost } from "./route.ts";

const NOWHERE: Route = { addresses: [], port: 0, named: false };

/** Each request that the gate reads in a tunnel is assessed by itself. */
export function assessTunnel(
  state: State,
  facts: Facts<unknown>,
  { via, endpoint }: TunnelAttempt,
  found: Identified,
): Refusal | AddressNeed | HostNeed | TunnelPlan {
  const { context } = found;
  if (via === "SOCKS5" && !context.egress.socks5) return blocked(endpoint, "socks_not_allowed");
  const intercept = via === "SOCKS5" ? blocked(endpoint, "socks_intercepted") : "intercept";
  const unknown = blocked(endpoint, "not_tls_or_http");
  const intercepted: TunnelPlan = { kind: "tunnel", route: NOWHERE, tls: intercept, other: unknown };
  if (endpoint.host === SELF_HOST) return intercepted;

  const destination = checkDestination(context, endpoint);
  if (destination.kind === "refusal") {
    // Few clients show why a CONNECT was refused, and an agent that loses a host must learn why. The request is refused.
    const tells = isOwedToHistory(destination) && via === "CONNECT" && context.egress.trustCA && !facts.open;
    return tells ? { ...intercepted, other: destination } : destination;
  }
  found.destination = destination;
  const { egressMatch, claimed, permit, floor } = destination;
  const { rules, presets } = egressMatch;
  const possible = rulesForAny(egressMatch);
  const rule = possible.find(({ methods }) => !methods);
  const asking = rule && possible.find(({ policy }) => policy === "ASK");
  const mayRead = mayIntercept(context.egress, egressMatch);
  // Where some methods need nobody's answer, only reading the requests spares them the question.
  const mixed = mayRead && asking !== undefined && possible.some(({ policy }) => policy !== "ASK");
  const enforced = floor !== undefined && !floor.observes;
  const gated =
    claimed || enforced || mixed || presets.length > 0 || rules.some((any) => any.intercept === "Always" || any.secret);
  const raw = gated ? undefined : rules.find(({ tcp }) => tcp);
  // A floor in Audit mode affects only new tunnels, and it refuses none.
  const observed = floor !== undefined && rule !== undefined && mayRead && via === "CONNECT";
  const read = gated || (!facts.open && observed) || entriesFor(state.entriesOf, context, destination).length > 0;
  if (!read && !rule) return owedTo(blocked(endpoint, "tunnel_not_allowed"), destination.because);
  if (read && !raw) {
    if (intercept !== "intercept") return enforced ? blocked(endpoint, "socks_intercepted", floor) : intercept;
    // Each request has its own answer and its own addresses.
    if (presets.length > 0 || rules.some(({ policy }) => policy === "ASK")) return intercepted;
  }

  const readable = mayRead && intercept === "intercept";
  found.rule = raw?.policy === "ASK" ? raw : (asking ?? rule);
  if (found.rule?.policy === "ASK") {
    const answer = findAnswer(state, facts, context, destination);
    if (answer.kind) return answer;
    found.answer = answer;
    if (answer.access === "read") return readable ? intercepted : refusedHost(endpoint.host, answer);
  }
  const route = findRoute(state, facts, context, destination, permit);
  if (route.kind !== "route") return route;
  found.route = route;
  if (route.via && !raw && !read) {
    // Parents seldom allow a tunnel to port 80, and the requests inside need none.
    if (endpoint.port === 80)
      return { ...intercepted, tls: mayRead ? intercept : blocked(endpoint, "cannot_intercept") };
    // The parent may resolve a name to anything. In a splice only the sandbox would see whose certificate comes back.
    if (readable && !route.via.trusted) return { ...intercepted, route };
  }
  if (isBlind(route) && (raw || !read)) {
    found.rule = undefined;
    return blocked(endpoint, "unchecked_name");
  }
  const other = enforced ? blocked(endpoint, "not_tls_or_http", floor) : unknown;
  return { kind: "tunnel", route, tls: read ? intercept : "splice", other: raw ? "splice" : other };
}

// Whether the gate may connect to a host: a person's answer where a rule asks, and then its addresses.

import type { HostAnswer } from "../../lib/approvals/host-answers.ts";
import type { Permit, Route } from "../../lib/destination/guard.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { isRead } from "../../lib/policy/judge/presets.ts";
import { serviceOf } from "../../lib/policy/match/egress.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { refuse } from "../exchange/refusal.ts";
import { unknownIn } from "./causes.ts";
import { blocked, type Destination } from "./destination.ts";
import type { AddressNeed, Facts, HostNeed, State } from "./facts.ts";
import type { PolicyContext } from "./identity.ts";

export const NO_TAG = refuse(
  "no_active_session",
  "no_session_tag",
  "This request needs a person's approval, which needs a session, and it names none. Send the session's tag in X-Tidegate-Session, or as the proxy URL's user name.",
);

/** An address of the kind that a name is sure to stand for, if its form tells. */
export function knownAddress(name: string, permit?: Permit): string | undefined {
  if (/(^|\.)localhost$/.test(name)) return "127.0.0.1";
  const isService = serviceOf(name) && /\.svc(\.cluster\.local)?$/.test(name);
  return isService && permit?.kind === "global" ? "10.0.0.1" : undefined;
}

export function unresolved(host: string, cause: string): Refusal {
  const message = `The name ${host} does not resolve (${cause}), so nothing was sent. Check its spelling, or retry later.`;
  return refuse("upstream_error", "dns", message);
}

export function findRoute(
  state: State,
  { socket, addresses = socket?.addresses }: Facts<unknown>,
  { cluster }: PolicyContext,
  { endpoint, egressMatch }: Destination,
  permit: Permit,
): (Route & { kind: "route" }) | Refusal | AddressNeed {
  const guard = state.guardFor(cluster);
  const name = guard.nameOf(endpoint);
  const resolved = name === undefined ? undefined : (addresses ?? state.addressesOf(name));
  if (name !== undefined && !resolved) return { kind: "need", what: "addresses", name, host: endpoint.host };
  const clearance = guard.check(endpoint, permit, resolved, egressMatch.rules[0]?.host === endpoint.host);
  if (clearance.kind === "unresolved") return unresolved(endpoint.host, clearance.cause);
  return clearance.kind === "route" ? clearance : blocked(endpoint, clearance.reason);
}

export function refusedHost(host: string, { access, reason }: Pick<HostAnswer, "access" | "reason">): Refusal {
  const said = access === "read" ? "allowed only reading" : "rejected";
  const why = access === "none" && reason ? ` The reason given: ${reason}` : "";
  const message = `A person has ${said} ${host} for this session, so nothing was sent. Do not retry or look for another way; ask your user what to do instead.${why}`;
  return refuse("user_rejected", access === "read" ? "host_read_only" : "host", message);
}

/** A name is not resolved before a yes, since it can spell a secret. Nobody is asked about an address that is barred. */
export function findAnswer(
  state: State,
  facts: Facts<unknown>,
  context: PolicyContext,
  { endpoint, permit, because }: Destination,
  request?: RequestHead,
): (HostAnswer & { kind?: undefined }) | Refusal | HostNeed {
  const { sessionTag } = facts.login;
  const { uid: sandboxUid, user } = context.sandbox;
  const unknown = unknownIn(because);
  if (unknown) return unknown;
  const answer = state.answers.get({ sandboxUid, user, sessionTag }, endpoint.host, because?.at(-1)?.at);
  if (answer) {
    const allowed = answer.access === "all" || (answer.access === "read" && (!request || isRead(request)));
    return allowed ? answer : refusedHost(endpoint.host, answer);
  }
  const guard = state.guardFor(context.cluster);
  const name = guard.nameOf(endpoint);
  const known = name && knownAddress(name, permit);
  const clearance =
    name === undefined || known ? guard.check(endpoint, permit, known ? [known] : undefined) : undefined;
  if (clearance?.kind === "blocked") return blocked(endpoint, clearance.reason);
  if (context.egress.approvals.requireSessionTag && sessionTag === undefined) return NO_TAG;
  return { kind: "need", what: "host", context, endpoint, request, because };
}

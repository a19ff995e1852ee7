import type { Permit } from "../../lib/destination/guard.ts";
import { hostMatches } from "../../lib/destination/host.ts";
import { type Endpoint, formatEndpoint } from "../../lib/endpoint.ts";
import type { Origin, RequestHead } from "../../lib/http/request.ts";
import type { EntriesOf } from "../../lib/inject/entry.ts";
import { type InjectEntry, isFor } from "../../lib/inject/entry.ts";
import { mayUse } from "../../lib/policy/judge/judge.ts";
import { presetCovers, presetsAt } from "../../lib/policy/judge/presets.ts";
import {
  type EgressMatch,
  type Exclusion,
  matchEgress,
  mayIntercept,
  privatePermit,
  ruleFor,
  rulesForAny,
} from "../../lib/policy/match/egress.ts";
import { conditionsOf, egressUnder, withDoubted } from "../../lib/policy/match/egress-history.ts";
import { ANY_METHOD, methodReadings } from "../../lib/policy/match/method-override.ts";
import { nameOf, type Target } from "../../lib/policy/match/policy-set.ts";
import type { AllowConfig, EgressConfig } from "../../lib/policy/model/config.ts";
import { type Cause, causesOf, type History, isEventful, NO_HISTORY } from "../../lib/policy/model/history.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import { owedTo } from "./causes.ts";
import type { PolicyContext } from "./identity.ts";

/** A host and port that the sandbox's EgressPolicy allows. */
export interface Destination {
  kind: "destination";
  endpoint: Endpoint;
  egressMatch: EgressMatch;
  permit: Permit;
  /** Whether an app or MCP server of the namespace is there. */
  claimed: boolean;
  /** The first floor that covers the host. It is in Audit mode only if all of them are. */
  floor?: Target;
  /** Set if other rules would decide without what the sandbox has done. */
  because?: Cause[];
  /** Also the rules that are left out now, since the host may still echo their secrets. */
  withSecrets?: AllowConfig[];
}

const WHY = {
  egress_policy_invalid: "the sandbox's EgressPolicy is invalid, or could not be compiled",
  host_denied: "the sandbox's EgressPolicy denies that host",
  host_not_allowed: "the sandbox's EgressPolicy does not list that host",
  port_not_allowed: "the sandbox's EgressPolicy does not allow that port",
  method_not_allowed: "the sandbox's EgressPolicy does not allow that method there",
  preset_not_covering:
    "the sandbox's EgressPolicy allows only its apps' own URLs, downloads and installs there, and this is none of them",
  tunnel_not_allowed: "the sandbox's EgressPolicy allows only some methods there, and a tunnel would hide the method",
  cannot_intercept: "requests to it must be gated, and the sandbox's EgressPolicy does not let the gate read them",
  socks_not_allowed: "the sandbox's EgressPolicy does not allow SOCKS5",
  socks_intercepted: "requests to it must be gated, which needs the HTTP proxy",
  not_tls_or_http: "the tunnel carries neither TLS nor HTTP, and no tcp rule allows that",
  sni_mismatch: "the TLS handshake does not name that host",
  policy_changed: "the policy changed while the tunnel was opening",
  internal_address: "it has an internal address",
  unchecked_name:
    "only the parent proxy can resolve its name, which the EgressPolicy does not list, so the gate cannot tell that it is not internal except by HTTPS that it intercepts",
  own_address: "it is the gate's own address",
  ipv6_not_configured: "it has only IPv6 addresses, and the platform has not named its internal IPv6 ranges",
};

export function blocked(endpoint: Endpoint, detail: keyof typeof WHY, floor?: Target): Refusal {
  const whose = floor && !floor.observes ? ` ${nameOf(floor)} covers that host.` : "";
  const message = `Tidegate blocked ${formatEndpoint(endpoint)}, because ${WHY[detail]}.${whose} A retry will not help. If you need it, tell your user, who can ask the platform team.`;
  return refuse("destination_blocked", detail, message);
}

/** A tunnel's requests share their origin, and a change of policy or identity makes new objects. */
const checked = new WeakMap<Endpoint, { context: PolicyContext; outcome: Destination | Refusal }>();

const isSame = (one: PolicyContext, other: PolicyContext): boolean =>
  one.sandbox === other.sandbox &&
  one.policySet === other.policySet &&
  one.cluster === other.cluster &&
  one.history === other.history;

/** A tunnel has no scheme yet; each request in it is checked again with its own. */
export function checkDestination(context: PolicyContext, endpoint: Endpoint & Partial<Origin>): Destination | Refusal {
  const earlier = checked.get(endpoint);
  if (earlier && isSame(earlier.context, context)) return earlier.outcome;
  const outcome = check(context, endpoint);
  checked.set(endpoint, { context, outcome });
  return outcome;
}

const matchIn = (context: PolicyContext, egress: EgressConfig, endpoint: Endpoint): EgressMatch | Exclusion =>
  matchEgress(egress, endpoint, presetsAt({ ...context, egress }, endpoint));

function matchUnder(context: PolicyContext, endpoint: Endpoint, history: History): EgressMatch | Exclusion {
  const { egress, doubted } = egressUnder(context.egress, history);
  const match = matchIn(context, egress, endpoint);
  return match.kind === "admitted" && doubted.length > 0
    ? withDoubted(match, context.egress, doubted, endpoint)
    : match;
}

const allowedBy = (match: EgressMatch | Exclusion): string =>
  match.kind === "excluded"
    ? ""
    : JSON.stringify([rulesForAny(match).map((rule) => ({ ...rule, when: 0 })), match.presets]);

function causesAt(context: PolicyContext, endpoint: Endpoint, match: EgressMatch | Exclusion): Cause[] | undefined {
  const { egress, history } = context;
  if (!isEventful(history)) return undefined;
  const [now, fresh] = [egressUnder(egress, history), egressUnder(egress, NO_HISTORY)];
  // A rule in doubt may also be one that would allow more.
  const others = now.doubted.length > 0 ? [fresh.egress, egress] : [fresh.egress];
  if (others.every((other) => allowedBy(matchIn(context, other, endpoint)) === allowedBy(match))) return undefined;
  const turned = [...conditionsOf(egress)].filter(
    ([rule]) =>
      (rule.preset || hostMatches(rule.host, endpoint.host)) &&
      (now.doubted.includes(rule) || now.egress.allow.includes(rule) !== fresh.egress.allow.includes(rule)),
  );
  return causesOf(
    history,
    turned.flatMap(([, condition]) => condition?.did ?? []),
  );
}

function check(context: PolicyContext, endpoint: Endpoint & Partial<Origin>): Destination | Refusal {
  const { egress, history = NO_HISTORY } = context;
  if (conditionsOf(egress).size === 0)
    return admit(context, endpoint, matchEgress(egress, endpoint, presetsAt(context, endpoint)));
  const match = matchUnder(context, endpoint, history);
  const [outcome, because] = [admit(context, endpoint, match), causesAt(context, endpoint, match)];
  if (outcome.kind === "refusal") return owedTo(outcome, because);
  const withSecrets = egress.allow.filter(({ secret, host }) => secret && hostMatches(host, endpoint.host));
  return { ...outcome, because, withSecrets };
}

function admit(
  { egress, policySet, sandbox }: PolicyContext,
  endpoint: Endpoint & Partial<Origin>,
  egressMatch: EgressMatch | Exclusion,
): Destination | Refusal {
  if (egressMatch.kind === "excluded") return blocked(endpoint, egressMatch.reason);
  const claims = policySet.claims(endpoint);
  const floor = policySet.floors(endpoint.host)[0]?.target;
  if (floor && !floor.observes && !egress.trustCA) return blocked(endpoint, "cannot_intercept", floor);
  if (claims.length > 0 && !mayIntercept(egress, egressMatch)) return blocked(endpoint, "cannot_intercept");

  const server = claims.find(
    ({ url, target }) =>
      target.kind === "MCPServer" &&
      !target.closed &&
      (endpoint.scheme ?? url.scheme) === url.scheme &&
      mayUse(target, sandbox.user),
  )?.target;
  let permit: Permit = { kind: "global" };
  if (egressMatch.internal) permit = { kind: "internal" };
  else if (server) permit = privatePermit(egress, sandbox.namespace, server, endpoint.host);
  return { kind: "destination", endpoint, egressMatch, permit, claimed: claims.length > 0, floor };
}

/** A WebSocket carries data to its origin, as a POST does, so a rule for reading allows none. */
const methodsOf = (request: RequestHead): string[] => methodReadings(request).concat(request.upgrade ? "POST" : []);

/** The rule that allows a request, or that asks about its host. Each override of the method needs a rule too. */
export function findRule(
  context: PolicyContext,
  { egressMatch, because }: Destination,
  request: RequestHead,
  isTransfer: boolean,
): (AllowConfig & { kind?: undefined }) | Refusal {
  const first = ruleFor(egressMatch, request.method);
  const methods = egressMatch.rules[0]?.methods ? methodsOf(request) : [];
  const all = [first, ...methods.map((any) => ruleFor(egressMatch, any))];
  if (methods.includes(ANY_METHOD)) all.push(...rulesForAny(egressMatch));
  const own = all.includes(undefined) ? undefined : (all.find((rule) => rule?.policy === "ASK") ?? first);
  if (own && own.policy !== "ASK") return own;
  const preset = egressMatch.presets.find(
    (rule) => (isTransfer && rule.preset === "apps") || presetCovers(context, rule, request),
  );
  return (
    preset ??
    own ??
    owedTo(
      blocked(request.origin, egressMatch.rules.length > 0 ? "method_not_allowed" : "preset_not_covering"),
      because,
    )
  );
}

/** An install may go to any address, whichever rule allows it, since a company's mirror often has an internal one. */
export function permitFor(context: PolicyContext, { egressMatch, permit }: Destination, request: RequestHead): Permit {
  const installs = egressMatch.presets.some(
    (rule) => rule.preset === "packages" && presetCovers(context, rule, request),
  );
  return installs ? { kind: "internal" } : permit;
}

/** The sandbox's inject entries for a destination. Where the gate may not intercept, none applies. */
export function entriesFor(
  entriesOf: EntriesOf,
  { sandbox, policySet, egress }: PolicyContext,
  destination: Destination,
): InjectEntry[] {
  const all = entriesOf({ namespaceUid: policySet.config.uid, sandbox: sandbox.id, user: sandbox.user });
  if (all.length === 0 || !mayIntercept(egress, destination.egressMatch)) return [];
  return all.filter((entry) => isFor(entry, destination.endpoint));
}

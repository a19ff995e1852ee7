// Takes a request through the data plane's own phases, as far as they go without a network.

import { isIP } from "node:net";
import { LABELS } from "../../crds/names.ts";
import {
  blocked,
  checkDestination,
  checkMethod,
  type Destination,
  planTunnel,
} from "../../dataplane/assess/destination.ts";
import type { PolicyContext } from "../../dataplane/assess/identity.ts";
import { classify } from "../../dataplane/assess/verdict.ts";
import { Cancellation } from "../../dataplane/exchange/cancellation.ts";
import { NO_TRAILERS } from "../../dataplane/exchange/exchange.ts";
import { readHead } from "../../dataplane/exchange/read-head.ts";
import { type Refusal, refuse } from "../../dataplane/exchange/refusal.ts";
import { denial } from "../../dataplane/gate/decide.ts";
import { createGuard } from "../../lib/destination/guard.ts";
import { membersOf } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { selectEgress, serviceOf } from "../../lib/policy/match/egress.ts";
import { openPolicySet } from "../../lib/policy/match/policy-set.ts";
import type { AllowConfig, ClusterConfig, EgressConfig } from "../../lib/policy/model/config.ts";
import { suggestion } from "../../lib/policy/model/nearest.ts";
import type { Verdict } from "../../lib/policy/rules/weigh.ts";
import { compileManifests, homeNamespaces, severalNamespaces } from "../manifests/compile.ts";
import type { Manifests } from "../manifests/load.ts";
import type { Sent } from "./sample.ts";

export interface Sender {
  namespace?: string;
  user?: string;
  labels?: Record<string, string>;
}

/** What each phase found. The phases after a refusal found nothing. */
export interface Trace {
  namespace: string;
  egress?: EgressConfig;
  request?: RequestHead;
  destination?: Destination;
  rule?: AllowConfig;
  connection?: "spliced" | "intercepted" | "plain";
  verdict?: Verdict;
  refusal?: Refusal;
}

function headOf({ method, url, headers, body }: Sent): ReturnType<typeof readHead> {
  return readHead({
    multiplexed: false,
    method,
    target: url,
    headers,
    body: body && { content: body, trailers: NO_TRAILERS },
    upgrade: membersOf(headers, "upgrade").includes("websocket"),
    cancellation: new Cancellation(),
    inform: () => {},
    respond: async () => "left",
  });
}

/** Whether the guard is sure to refuse a host, without resolving it. */
function isInternal(cluster: ClusterConfig, { endpoint: { host, port }, permit }: Destination): boolean {
  if (serviceOf(host) && /\.svc(\.cluster\.local)?$/.test(host)) return permit.kind === "global";
  const address = /(^|\.)localhost$/.test(host) ? "127.0.0.1" : host;
  if (!isIP(address)) return false;
  const guard = createGuard({ cluster, resolve: async () => [], connectTo: [], forbidden: () => [], own: [] });
  return !guard.permits({ addresses: [address], port, named: false }, permit);
}

/** Fills the trace in, and returns what stops the request. */
function follow(trace: Trace, context: PolicyContext, sent: Sent): Refusal | undefined {
  const request = headOf(sent);
  if (request.kind === "refusal") return request;
  trace.request = request;
  const destination = checkDestination(context, request.origin);
  if (destination.kind === "refusal") return destination;
  trace.destination = destination;
  if (isInternal(context.cluster, destination)) return blocked(request.origin, "internal_address");
  const plan = request.origin.scheme === "https" ? planTunnel(destination, false) : undefined;
  if (plan?.kind === "refusal") return plan;
  const rule = checkMethod(destination, request);
  if (rule.kind === "refusal") return rule;
  trace.rule = rule;
  trace.connection = plan ? (plan.tls === "splice" ? "spliced" : "intercepted") : "plain";

  // Offline, every credential is taken to exist, so no request is bare.
  const judgement = classify(context, request, sent.body, false);
  if (judgement.kind !== "verdict") return judgement.kind === "refusal" ? judgement : undefined;
  trace.verdict = judgement;
  return judgement.policy === "DENY" ? denial(judgement) : undefined;
}

/** Gives a function that traces requests under the manifests, or says why it cannot tell the sender's namespace. */
export function tracer(manifests: Manifests): (sent: Sent, sender: Sender) => Trace | string {
  const homes = homeNamespaces(manifests);
  const { cluster, namespaces } = compileManifests(manifests, { namespaces: homes });
  const policySets = new Map(namespaces.map((config) => [config.name, openPolicySet(config)]));

  return (sent, { namespace = homes.length > 1 ? undefined : homes[0], user, labels: written }) => {
    if (namespace === undefined) return severalNamespaces(homes);
    const policySet = policySets.get(namespace);
    // In a misspelt namespace nothing is gated, so every request would look allowed.
    if (!policySet)
      return `the manifests hold no namespace "${namespace}"${suggestion(namespace, [...policySets.keys()])}`;
    const { config } = policySet;
    const labels = { [LABELS.sandbox]: "true", ...written };
    const egress = selectEgress(cluster, config.labels, labels);
    const trace: Trace = { namespace, egress };
    const sandbox = { uid: "", namespace, id: "", user, labels, addresses: [], terminating: false };
    if (config.closed)
      trace.refusal = refuse("policy_denied", "namespace_closed", `The namespace is closed, because ${config.closed}.`);
    else if (!egress)
      trace.refusal = refuse("destination_blocked", "no_egress_policy", "No EgressPolicy selects this sandbox.");
    else trace.refusal = follow(trace, { kind: "context", sandbox, egress, cluster, policySet }, sent);
    return trace;
  };
}

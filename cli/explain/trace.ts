// Has the gate's own `assess` decide a request, and meets its needs without a network.
import { LABELS } from "../../crds/names.ts";
import { digestOf } from "../../dataplane/assess/approval.ts";
import { assess } from "../../dataplane/assess/assess.ts";
import type { Facts, State } from "../../dataplane/assess/facts.ts";
import type { Findings } from "../../dataplane/assess/findings.ts";
import { knownAddress } from "../../dataplane/assess/route.ts";
import { Configuration } from "../../dataplane/configuration.ts";
import { readHead } from "../../dataplane/exchange/read-head.ts";
import type { Refusal } from "../../dataplane/exchange/refusal.ts";
import { goOver } from "../../dataplane/gate/budgets.ts";
import { asRequest } from "../../dataplane/protocols/websocket/message.ts";
import { selfPage } from "../../dataplane/self/page.ts";
import { JOBS } from "../../dataplane/workers/jobs.ts";
import type { HostAnswer } from "../../lib/approvals/host-answers.ts";
import { createGuard } from "../../lib/destination/guard.ts";
import type { Parent } from "../../lib/destination/parent.ts";
import type { Origin } from "../../lib/http/request.ts";
import { isUpgrade } from "../../lib/http/request.ts";
import type { ClusterConfig, NamespaceConfig, UrlPattern } from "../../lib/policy/model/config.ts";
import type { Past } from "../../lib/policy/model/history.ts";
import { suggestion } from "../../lib/policy/model/nearest.ts";
import type { Found } from "../../lib/policy/protocols/protocol.ts";
import { compileManifests, homeNamespaces, severalNamespaces } from "../manifests/compile.ts";
import type { Manifests } from "../manifests/load.ts";
import { assumedHistory, withCredentials, withPlatformSecrets } from "./assumed.ts";
import type { Sent } from "./sample.ts";

export interface Sender {
  /** Needed if the files hold several. */
  namespace?: string;
  /** The sandbox's user; none if absent. */
  user?: string;
  /** The labels of the sandbox's pod. With tidegate.dev/ca=none it lacks the CA. */
  labels?: Record<string, string>;
  /** Whether the user has connected the targets that need that. True if absent. */
  connected?: boolean;
  /** The actions that the sandbox has done before. */
  did?: string[];
}

/** What the checks found. Those after a refusal found nothing. */
export interface Trace extends Findings {
  namespace: string;
  origin?: Origin;
  connection?: "spliced" | "intercepted" | "plain";
  /** Whether a person is asked about the host. What follows assumes a yes. */
  asksHost?: boolean;
  refusal?: Refusal;
  /** The limits that it would go over by itself, and that ask a person then. */
  over?: Facts["over"];
  /** Set for a message on a WebSocket that opens, and whose messages are not judged. */
  unjudged?: boolean;
  /** The same request of a user who has not connected, if there is anything to connect. */
  unconnected?: Trace;
}

/** 1.0.0.1 stands for the address of a name that may be public. */
const addressesOf = (name: string, { destination }: Findings): string[] => [
  knownAddress(name, destination?.permit) ?? "1.0.0.1",
];

const NO_NETWORK = "nothing is sent here; give its values as found";

const YES: HostAnswer = { access: "all", approval: "" };

/** A message is followed only where the gate would judge it. Otherwise its handshake decides. */
function followAll(
  state: State,
  trace: Trace,
  { method, url, headers, body, payload, found }: Sent,
): Refusal | undefined {
  const upgrade = isUpgrade(method, headers, body !== undefined);
  const start = { multiplexed: false, method, target: url, headers, upgrade, body };
  const assumed = found ?? NO_NETWORK;
  const refusal = follow(state, trace, assumed, start);
  if (refusal || !payload) return refusal;
  trace.unjudged = !trace.verdict?.socket;
  if (trace.unjudged) return undefined;
  Object.assign(trace, { rule: undefined, verdict: undefined });
  return follow(state, trace, assumed, { ...asRequest(start, payload), body: payload });
}

function follow(
  state: State,
  trace: Trace,
  assumed: Found,
  start: ReturnType<typeof asRequest> & { body?: Buffer },
): Refusal | undefined {
  const { body } = start;
  const attempt = readHead(start);
  const origin = readHead({ ...start, headers: [] });
  trace.origin = origin.kind === "head" ? origin.origin : undefined;
  const client = { source: "", sandboxUid: "", contested: false };
  const facts: Facts = {
    attempt,
    client,
    login: { sessionTag: "assumed" },
    body: { raw: body, decoded: body },
    assumed,
  };

  let connection: Trace["connection"] = "plain";
  const endpoint = trace.origin;
  while (endpoint?.scheme === "https" && connection === "plain") {
    const { found, outcome } = assess(state, { ...facts, attempt: { kind: "tunnel", via: "CONNECT", endpoint } });
    Object.assign(trace, found, { rule: undefined });
    if (outcome.kind === "refusal") return outcome;
    if (outcome.kind === "need" && outcome.what === "host") trace.asksHost = true;
    else if (outcome.kind === "need" && outcome.what === "history") facts.historyFailed = true;
    else if (outcome.kind === "need") facts.addresses = addressesOf(outcome.name, found);
    else if (outcome.tls === "splice") return void Object.assign(trace, found, { connection: "spliced" });
    else connection = "intercepted";
  }
  for (;;) {
    const { found, outcome } = assess(state, facts);
    Object.assign(trace, found, (found.rule || outcome.kind === "self") && { connection });
    trace.over = facts.over;
    if (outcome.kind === "refusal") return outcome;
    const page = outcome.kind === "self" && found.context && selfPage(state, found.context, outcome.request);
    if (page && "kind" in page) return page;
    if (outcome.kind !== "need") return undefined;
    if (outcome.what === "host") trace.asksHost = true;
    else if (outcome.what === "addresses") facts.addresses = addressesOf(outcome.name, found);
    else if (outcome.what === "worker")
      facts.judged = { need: outcome, judgement: JOBS.judge(outcome.config, outcome.input) };
    else if (outcome.what === "estimate") {
      do facts.estimate = outcome.steps.next().value;
      while (!facts.estimate);
    } else if (outcome.what === "search") {
      for (const step of outcome.steps) step();
      facts.searched = outcome.search;
    } else if (outcome.what === "budget") goOver(facts, outcome.charge);
    // All that is left is a person.
    else return undefined;
  }
}

/** Traces a request, or says what is wrong with its sender. */
type Tracer = (sent: Sent, sender: Sender & { past?: Past }) => Trace | string;

export function tracer(manifests: Manifests, registries?: UrlPattern[], parent?: Parent): Tracer {
  const homes = homeNamespaces(manifests);
  const { cluster, namespaces } = compileManifests(manifests, { namespaces: homes, registries });
  return tracerOf(cluster, namespaces, parent, homes);
}

export function tracerOf(
  cluster: ClusterConfig,
  namespaces: NamespaceConfig[],
  parent?: Parent,
  homes: string[] = [],
): Tracer {
  function configure(connected: boolean): Configuration {
    const assumed = new Configuration();
    assumed.setCluster(withPlatformSecrets(cluster, connected));
    for (const config of namespaces) assumed.setNamespace(withCredentials(config, connected));
    return assumed;
  }
  const configuration = configure(true);
  const perUser = namespaces.some(({ targets }) =>
    targets.some(({ credential }) => credential.state === "unconnected"),
  );
  const withoutUsers = perUser ? configure(false) : undefined;
  const guard = createGuard({ cluster, resolve: async () => [], connectTo: [], parent, forbidden: () => [], own: [] });
  const tokens = { minted: { get: () => undefined } };
  const offline = {
    tokens,
    digest: digestOf,
    budgets: { holds: () => true },
    entriesOf: () => [],
    guardFor: () => guard,
    addressesOf: () => undefined,
  };

  return (
    sent,
    { namespace = homes.length > 1 ? undefined : homes[0], user, labels: written, connected = true, did = [], past },
  ) => {
    if (namespace === undefined) return severalNamespaces(homes);
    // In a misspelt namespace nothing is gated, so every request would look allowed.
    if (!configuration.policySet(namespace))
      return `the manifests hold no namespace "${namespace}"${suggestion(namespace, configuration.namespaces())}`;
    const histories = assumedHistory(
      [...(configuration.policySet(namespace)?.config.targets ?? []), ...(cluster.floors ?? [])],
      did,
      past,
    );
    if (typeof histories === "string") return histories;
    const labels = { [LABELS.sandbox]: "true", ...written };
    const sandbox = { uid: "", namespace, id: "", user, labels, addresses: [], terminating: false };
    const under = (assumed: Configuration): Trace => {
      const trace: Trace = { namespace };
      const answers = { get: () => (trace.asksHost ? YES : undefined) };
      trace.refusal = followAll(
        { ...offline, answers, histories, configuration: assumed, sandboxes: { get: () => sandbox } },
        trace,
        sent,
      );
      return trace;
    };
    if (!withoutUsers) return under(configuration);
    const unconnected = under(withoutUsers);
    return connected ? { ...under(configuration), unconnected } : unconnected;
  };
}

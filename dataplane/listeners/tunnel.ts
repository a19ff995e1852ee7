// A CONNECT or SOCKS5 tunnel: checked, opened, and then spliced or handed to the gate.

import { once } from "node:events";
import type { Socket } from "node:net";
import type { Resolve } from "../../lib/destination/resolver.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import type { Histories } from "../../lib/leases/histories.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import { assess } from "../assess/assess.ts";
import { blocked } from "../assess/destination.ts";
import type { Facts, HostNeed, State, TunnelAttempt, TunnelPlan } from "../assess/facts.ts";
import type { Client, PolicyContext, ProxyLogin } from "../assess/identity.ts";
import { noteRead } from "../body/spent-buffers.ts";
import { join } from "../body/streams.ts";
import { Cancellation } from "../exchange/cancellation.ts";
import { refusalFor, upstreamRefusal } from "../exchange/failure.ts";
import { MAX_HEADER_BYTES } from "../exchange/message.ts";
import { LEFT, type Refusal, type Stop } from "../exchange/refusal.ts";
import type { Asking } from "../gate/ask.ts";
import { askAboutHost } from "../gate/ask.ts";
import { guardPipe, loadHistory } from "../gate/history.ts";
import type { Meter } from "../gate/meter.ts";
import { lookUp } from "../gate/needs.ts";
import { failed, report, stopped } from "../gate/outcome.ts";
import type { ConnectionInfo } from "../gate/pipeline.ts";
import { noteAnswer, noteRefusal } from "../gate/record.ts";
import { reviewSplice } from "../gate/review.ts";
import type { Watch } from "../gate/traffic.ts";
import type { Call } from "../protocols/protocol.ts";
import type { Dialer } from "../relay/dial.ts";
import { abort } from "./closing.ts";
import { type Carried, helloNames, recognise } from "./first-bytes.ts";
import type { Serving } from "./http1-connection.ts";
import { Http1Connection } from "./http1-connection.ts";
import { serveHttp2 } from "./http2-exchange.ts";
import { intercept, type LeafSource } from "./intercept.ts";
import { peek } from "./peek.ts";

/** A listener's side of a tunnel. */
export interface Tunnel {
  via: "CONNECT" | "SOCKS5";
  socket: Socket;
  client: Client;
  login: ProxyLogin;
  endpoint: Endpoint;
  userAgent?: string;
  accept(): void;
  refuse(refusal: Refusal): void;
}

export interface Tunnelling extends Serving {
  state: State;
  resolve: Resolve;
  asking: Asking;
  histories: Histories;
  dialer: Dialer;
  leaves: LeafSource;
  meter: Pick<Meter, "tunnel">;
}

/** A tunnel's counterpart of a call. */
type Opening = Pick<Call, "record" | "reports"> & { facts: Facts<TunnelAttempt>; context?: PolicyContext };

const LET_THROUGH = { state: "sent", reason: "tunnel" } as const;

/** For both of the proxy's ports. A spliced tunnel may be half open. */
export const SERVER_OPTIONS = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };

/** Reads requests from a tunnel and takes each through the gate. */
function serve(serving: Serving, protocol: "http/1.1" | "h2", socket: Socket, connection: ConnectionInfo): void {
  if (protocol === "h2") serveHttp2(serving, connection, socket);
  else new Http1Connection(serving, connection, socket);
}

/** Parks a tunnel until a person has answered, its client leaves or a change refuses it. */
async function awaitAnswer(
  { state, asking, traffic }: Tunnelling,
  { socket, client }: Tunnel,
  waiting: Opening,
  need: HostNeed,
): Promise<Stop | undefined> {
  const cancellation = new Cancellation();
  const unwatch = traffic.watch(client.sandboxUid ?? "", {
    namespace: waiting.record.namespace,
    review() {
      const { outcome } = assess(state, waiting.facts);
      return outcome.kind === "refusal" ? outcome : undefined;
    },
    end: (refusal) => cancellation.announce(refusal),
  });
  traffic.enter();
  const answer = askAboutHost(asking, waiting, cancellation.signal, need).finally(unwatch);
  // Only reading shows that a client has left.
  await peek(
    socket,
    (early) => early.length > MAX_HEADER_BYTES || undefined,
    answer.catch(() => {}),
  );
  cancellation.announce();
  const stop = await answer.finally(() => traffic.leave());
  return cancellation.reason ?? stop;
}

async function planFor(tunnelling: Tunnelling, tunnel: Tunnel, opening: Opening): Promise<TunnelPlan | Stop> {
  const { facts } = opening;
  for (;;) {
    const { found, outcome } = assess(tunnelling.state, facts);
    if (found.answer) noteAnswer(opening.record, found.answer);
    opening.context = found.context;
    if (outcome.kind !== "need") return outcome;
    const stop = await (outcome.what === "host"
      ? awaitAnswer(tunnelling, tunnel, opening, outcome)
      : outcome.what === "history"
        ? loadHistory(tunnelling.histories, facts, outcome)
        : lookUp(tunnelling.resolve, facts, outcome));
    if (stop) return stop;
  }
}

/** Joins the two connections, until either ends or the policy no longer allows it. */
async function splice(
  { traffic, meter }: Tunnelling,
  { socket, client }: Tunnel,
  origin: Socket,
  record: EgressRecord,
  review: Watch["review"],
): Promise<void> {
  Object.assign(record, { event: "egress_allow", reason: "spliced" });
  const end = ({ code, detail }: Refusal): void => {
    record.detail = detail ?? code;
    abort(socket);
    abort(origin);
  };
  const unwatch = traffic.watch(client.sandboxUid ?? "", { namespace: record.namespace, review, end });
  meter.tunnel("spliced", socket);
  traffic.enter();
  const joined = join(socket, origin, abort);
  for (const side of [socket, origin]) side.on("data", noteRead);
  await joined;
  unwatch();
  traffic.leave();
}

/** Under a tcp rule, either side may speak first, and neither may be kept waiting for more. */
function firstBytes(socket: Socket, origin: Socket | undefined, raw: boolean): Promise<Carried | undefined> {
  if (!raw || !origin) return peek(socket, recognise);
  const originSpoke = once(origin, "readable").catch(() => {});
  return peek(socket, (bytes) => recognise(bytes) ?? "other", originSpoke).then((carried) => carried ?? "other");
}

/**
 * In order of preference. With libcurl 7.88, as in Debian 12, git hangs for good if an HTTP/2 window runs out within
 * the last 2 KiB of a push. Backpressure makes that likely, and git gains nothing from HTTP/2.
 */
function protocolsFor({ userAgent }: Tunnel): string[] {
  return userAgent?.startsWith("git/") ? ["http/1.1", "h2"] : ["h2", "http/1.1", "http/1.0"];
}

/** Returns true if the tunnel was handed to the gate, where each request has a record of its own. */
async function carry(tunnelling: Tunnelling, tunnel: Tunnel, opening: Opening): Promise<Refusal | boolean> {
  const { state, limits, dialer, leaves } = tunnelling;
  const { socket, client, login, endpoint } = tunnel;
  const { sandboxUid = "" } = client;
  const { facts, record } = opening;
  const plan = await planFor(tunnelling, tunnel, opening);
  if (plan.kind === "refusal") return plan;
  if (plan.kind === "left") {
    record.reason = "client_left";
    return false;
  }

  // A tunnel that may be spliced connects first, so that its client learns of an origin that is down.
  let origin: Socket | undefined;
  try {
    if (plan.tls === "splice" || plan.other === "splice") {
      if (plan.route.via) record.via = "parent";
      origin = await limits.dial(sandboxUid, () => dialer.tcp(plan.route, { allowHalfOpen: true }));
    }
  } catch (error) {
    report(opening, failed(error, undefined));
    return upstreamRefusal(endpoint, error);
  }
  try {
    tunnel.accept();
    record.status = 200;
    const carried = await firstBytes(socket, origin, plan.other === "splice");
    if (carried === undefined) {
      Object.assign(record, { event: "egress_allow", reason: "unused" });
      return false;
    }
    if (carried === "http/1.1" || carried === "h2") {
      serve(tunnelling, carried, socket, { client, tunnel: { origin: { scheme: "http", ...endpoint }, login } });
      return true;
    }
    const way = plan[carried];
    if (typeof way === "object") return way;
    if (way === "intercept" || !origin) {
      const sandbox = state.sandboxes.get(sandboxUid);
      const secured = await intercept(
        socket,
        endpoint,
        leaves,
        sandbox,
        protocolsFor(tunnel),
        limits.minter(sandboxUid),
      );
      if ("kind" in secured) return secured;
      limits.watch(sandboxUid, secured);
      const protocol = secured.alpnProtocol === "h2" ? "h2" : "http/1.1";
      serve(tunnelling, protocol, secured, { client, tunnel: { origin: { scheme: "https", ...endpoint }, login } });
      return true;
    }
    if (carried === "tls" && !(await helloNames(socket, endpoint.host))) return blocked(endpoint, "sni_mismatch");

    // The client chose how long its first bytes took, so the policy may have changed since the tunnel opened.
    const review = (): Refusal | undefined => reviewSplice(state, facts, plan.route, carried);
    const changed = review();
    if (changed) return changed;
    report(opening, LET_THROUGH);
    const { context } = opening;
    if (context?.history) guardPipe(origin, () => tunnelling.histories.noticeLapse(context));
    await splice(tunnelling, tunnel, origin, record, review);
    return false;
  } finally {
    origin?.destroy();
  }
}

export async function openTunnel(tunnelling: Tunnelling, tunnel: Tunnel): Promise<void> {
  const { records, meter } = tunnelling;
  const { via, client, login, endpoint } = tunnel;
  const { record, close } = records.open(client, endpoint, "CONNECT");
  const opening: Opening = { facts: { attempt: { kind: "tunnel", via, endpoint }, client, login }, record };
  const outcome = await carry(tunnelling, tunnel, opening).catch((error: unknown) => refusalFor(records.log, error));
  report(opening, outcome === true ? LET_THROUGH : stopped(outcome || LEFT));
  if (outcome === true) {
    tunnelling.asking.tracer?.intercepted(record);
    return meter.tunnel("intercepted", tunnel.socket);
  }
  const accepted = record.status !== undefined;
  if (outcome) noteRefusal(record, accepted ? { ...outcome, status: 200 } : outcome);
  if (outcome && !accepted) tunnel.refuse(outcome);
  else tunnel.socket.destroy();
  close();
}

// A CONNECT or SOCKS5 tunnel: checked, opened, and then spliced or handed to the gate.

import { once } from "node:events";
import type { Socket } from "node:net";
import { SELF_HOST } from "../../crds/names.ts";
import type { Route } from "../../lib/destination/guard.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import {
  blocked,
  checkDestination,
  entriesFor,
  findRoute,
  planTunnel,
  type TunnelPlan,
} from "../assess/destination.ts";
import { type Client, contextOf, type ProxyLogin } from "../assess/identity.ts";
import { noteRead } from "../body/spent-buffers.ts";
import { join } from "../body/streams.ts";
import { upstreamRefusal } from "../exchange/failure.ts";
import type { Refusal } from "../exchange/refusal.ts";
import type { Gate } from "../gate/gate.ts";
import type { ConnectionInfo } from "../gate/passage.ts";
import { noteRefusal, openRecord, refusalFor } from "../gate/record.ts";
import { abort } from "./closing.ts";
import { type Carried, helloNames, recognise } from "./first-bytes.ts";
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

export interface Tunnelling {
  gate: Gate;
  leaves: LeafSource;
}

/** For both of the proxy's ports. A spliced tunnel may be half open. */
export const SERVER_OPTIONS = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };

/** Reads requests from a tunnel and takes each through the gate. */
function serve(gate: Gate, protocol: "http/1.1" | "h2", socket: Socket, connection: ConnectionInfo): void {
  if (protocol === "h2") serveHttp2(gate, connection, socket);
  else new Http1Connection(gate, connection, socket);
}

async function prepare(
  gate: Gate,
  { via, client, login, endpoint }: Tunnel,
): Promise<(TunnelPlan & { route: Route; namespace: string }) | Refusal> {
  const context = contextOf(gate, client, login);
  if (context.kind === "refusal") return context;
  if (via === "SOCKS5" && !context.egress.socks5) return blocked(endpoint, "socks_not_allowed");
  if (endpoint.host === SELF_HOST) {
    const nowhere = { addresses: [], port: endpoint.port, named: false };
    return { kind: "plan", tls: "intercept", raw: false, route: nowhere, namespace: context.sandbox.namespace };
  }
  const destination = checkDestination(context, endpoint);
  if (destination.kind === "refusal") return destination;
  const plan = planTunnel(destination, entriesFor(gate, context, destination).length > 0);
  if (plan.kind === "refusal") return plan;
  if (via === "SOCKS5" && plan.tls === "intercept" && !plan.raw) return blocked(endpoint, "socks_intercepted");
  const route = await findRoute(gate, context, destination);
  return route.kind === "refusal" ? route : { ...plan, route, namespace: context.sandbox.namespace };
}

/** Whether a splice would still be allowed. A new inject entry affects only new tunnels, so entries do not count. */
function maySplice(gate: Gate, { via, client, login, endpoint }: Tunnel, route: Route, carried: Carried): boolean {
  const context = contextOf(gate, client, login);
  if (context.kind === "refusal" || (via === "SOCKS5" && !context.egress.socks5)) return false;
  const destination = checkDestination(context, endpoint);
  if (destination.kind === "refusal" || !gate.guardFor(context.cluster).permits(route, destination.permit))
    return false;
  const plan = planTunnel(destination, false);
  return plan.kind === "plan" && plan.tls === "splice" && (carried === "tls" || plan.raw);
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
async function carry({ gate, leaves }: Tunnelling, tunnel: Tunnel, record: EgressRecord): Promise<Refusal | boolean> {
  const { socket, client, login, endpoint } = tunnel;
  const plan = await prepare(gate, tunnel);
  if (plan.kind === "refusal") return plan;

  // A tunnel that may be spliced connects first, so that its client learns of an origin that is down.
  let origin: Socket | undefined;
  try {
    if (plan.tls === "splice" || plan.raw)
      origin = await gate.limits.dial(client.sandboxUid ?? "", () =>
        gate.dialer.tcp(plan.route, { allowHalfOpen: true }),
      );
  } catch (error) {
    return upstreamRefusal(endpoint, error);
  }
  try {
    tunnel.accept();
    record.status = 200;
    const carried = await firstBytes(socket, origin, plan.raw);
    if (carried === undefined) {
      Object.assign(record, { event: "egress_allow", reason: "unused" });
      return false;
    }
    if (carried === "http/1.1" || carried === "h2") {
      serve(gate, carried, socket, { client, tunnel: { origin: { scheme: "http", ...endpoint }, login } });
      return true;
    }
    if (carried === "tls" && plan.tls === "intercept") {
      if (tunnel.via === "SOCKS5") return blocked(endpoint, "socks_intercepted");
      const sandbox = gate.sandboxes.get(client.sandboxUid ?? "");
      const secured = await intercept(
        socket,
        endpoint,
        leaves,
        sandbox,
        protocolsFor(tunnel),
        gate.limits.minter(client.sandboxUid ?? ""),
      );
      if ("kind" in secured) return secured;
      gate.limits.watch(client.sandboxUid ?? "", secured);
      const protocol = secured.alpnProtocol === "h2" ? "h2" : "http/1.1";
      serve(gate, protocol, secured, { client, tunnel: { origin: { scheme: "https", ...endpoint }, login } });
      return true;
    }
    if (!origin || (carried === "other" && !plan.raw)) return blocked(endpoint, "not_tls_or_http");
    if (carried === "tls" && !(await helloNames(socket, endpoint.host))) return blocked(endpoint, "sni_mismatch");

    // The client chose how long its first bytes took, so the policy may have changed since the tunnel opened.
    const stillAllowed = (): boolean => maySplice(gate, tunnel, plan.route, carried);
    if (!stillAllowed()) return blocked(endpoint, "policy_changed");
    Object.assign(record, { event: "egress_allow", reason: "spliced" });
    const close = (): void => {
      record.detail = "policy_changed";
      abort(socket);
    };
    const unwatch = gate.traffic.watch(client.sandboxUid ?? "", { namespace: plan.namespace, stillAllowed, close });
    gate.meter.tunnel("spliced", socket);
    gate.traffic.enter();
    const joined = join(socket, origin, abort);
    for (const side of [socket, origin]) side.on("data", noteRead);
    await joined;
    unwatch();
    gate.traffic.leave();
    return false;
  } finally {
    origin?.destroy();
  }
}

export async function openTunnel(tunnelling: Tunnelling, tunnel: Tunnel): Promise<void> {
  const { gate } = tunnelling;
  const { fields: record, close } = openRecord(gate, tunnel.client, "CONNECT");
  Object.assign(record, tunnel.endpoint);
  const outcome = await carry(tunnelling, tunnel, record).catch((error: unknown) => refusalFor(gate, error));
  if (outcome === true) return gate.meter.tunnel("intercepted", tunnel.socket);
  const accepted = record.status !== undefined;
  if (outcome) noteRefusal(record, accepted ? { ...outcome, status: 200 } : outcome);
  if (outcome && !accepted) tunnel.refuse(outcome);
  else tunnel.socket.destroy();
  close();
}

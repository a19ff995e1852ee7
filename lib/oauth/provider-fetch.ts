// Calls that Tidegate itself makes, to URLs that a tenant or its MCP server has chosen.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { readUpTo } from "../async/read-up-to.ts";
import { createGuard, type Guard, type GuardOptions, type Permit, type Route } from "../destination/guard.ts";
import { parseAuthority } from "../destination/host.ts";
import { formatEndpoint } from "../endpoint.ts";
import { DEFAULT_PORTS, type Origin } from "../http/request.ts";
import { possiblePolicies } from "../policy/compile/reachability.ts";
import { matchEgress, privatePermit, serviceOf } from "../policy/match/egress.ts";
import type { ClusterConfig, TargetConfig, Tenant } from "../policy/model/config.ts";
import { floorAgainst } from "./floors.ts";

/** @limit configuration :: A call to an OAuth provider :: {CALL_TIMEOUT_MS}, {MAX_ANSWER_BYTES} :: It fails */
export const CALL_TIMEOUT_MS = 15_000;
const MAX_ANSWER_BYTES = 256 * 1024;

/** The message is a clause that may be shown and logged: it quotes no path, token or answer. */
export class ProviderError extends Error {
  /** The provider's own code, if it has refused the request and not merely failed. */
  readonly code?: string;

  constructor(message: string, code?: string) {
    super(message);
    this.code = code;
  }
}

export interface Call {
  method?: string;
  headers?: Record<string, string>;
  body?: unknown;
  /** Leave the body unread, since it may be a stream without end. */
  headOnly?: boolean;
}

/** Follows no redirect, and rejects only with a ProviderError. */
export type ProviderFetch = (url: string, call?: Call) => Promise<Response>;

export interface Network {
  cluster: ClusterConfig;
  guard: Guard;
  dialer: {
    tcp(route: Route): Promise<Socket>;
    tls(route: Route, host: string, protocols: string[]): Promise<Socket>;
  };
}

/** How the operator reaches providers and receivers. */
export type Outbound = Pick<Network, "dialer"> & Pick<GuardOptions, "resolve" | "connectTo" | "parent">;

export function networkOf(outbound: Outbound, cluster: ClusterConfig, forbidden: GuardOptions["forbidden"]): Network {
  return { cluster, guard: createGuard({ ...outbound, cluster, forbidden }), dialer: outbound.dialer };
}

type Target = Pick<TargetConfig, "kind" | "urls" | "serviceAddresses">;

/** A call may reach the internal addresses that a sandbox of the tenant could, and no host that all are denied. */
function permitsFor({ cluster }: Network, tenant: Tenant, target: Target, origin: Origin): Permit[] {
  const isServer = target.urls.some(({ host, port }) => host === origin.host && port === origin.port);
  return possiblePolicies(cluster, tenant).flatMap((egress): Permit[] => {
    // It has lost its `deny` list, and with it the names of Tidegate's own API.
    if (egress.closed) return [];
    const egressMatch = matchEgress(egress, origin);
    if (egressMatch.kind === "excluded") return egressMatch.reason === "host_denied" ? [] : [{ kind: "global" }];
    if (egressMatch.internal) return [{ kind: "internal" }];
    const mayBePrivate = target.kind === "MCPServer" && (isServer || !serviceOf(origin.host));
    return [mayBePrivate ? privatePermit(egress, tenant.name, target, origin.host) : { kind: "global" }];
  });
}

async function findRoute({ guard }: Pick<Network, "guard">, origin: Origin, permits: Permit[]): Promise<Route> {
  let why = "no EgressPolicy of the namespace allows it";
  for (const permit of permits) {
    const route = await guard.clear(origin, permit);
    if (route.kind === "unresolved") why = `its name does not resolve (${route.cause})`;
    else if (route.kind === "blocked") why = "it has an address that the gate may not reach";
    else if (origin.scheme === "https" || route.named || !guard.permits(route, { kind: "global" })) return route;
    else why = "it is public and its URL is plain HTTP";
  }
  throw new ProviderError(`${formatEndpoint(origin)} was not called, because ${why}`);
}

async function exchange(socket: Socket, url: URL, call: Call, signal: AbortSignal): Promise<Response> {
  const headers = { "user-agent": "tidegate", accept: "application/json", ...call.headers };
  const path = url.pathname + url.search;
  const sent = request({ createConnection: () => socket, method: call.method, path, headers, signal });
  // Last, so that no spelling of it in tokenHeaders names another site behind the same address.
  sent.setHeader("host", url.host);
  sent.on("error", () => {}).end(call.body === undefined ? undefined : String(call.body));
  const [answer] = (await once(sent, "response", { signal })) as [IncomingMessage];
  const body = call.headOnly ? Buffer.alloc(0) : await readUpTo(answer, MAX_ANSWER_BYTES);
  if (!body) throw new ProviderError(`${url.host} sent more than ${MAX_ANSWER_BYTES / 1024} KiB`);
  return new Response(body.length > 0 ? new Uint8Array(body) : null, {
    status: answer.statusCode,
    headers: Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]),
  });
}

function originOf({ protocol, host }: URL): Origin | undefined {
  const scheme = protocol === "http:" ? "http" : "https";
  const endpoint = protocol === `${scheme}:` ? parseAuthority(host, DEFAULT_PORTS[scheme]) : undefined;
  return endpoint && { ...endpoint, scheme };
}

export function providerFetch(network: Network, tenant: Tenant, target: Target): ProviderFetch {
  return guardedFetch(network, (origin, url, call) => {
    const floor = target.kind !== "ClusterExternalApp" && floorAgainst(network.cluster, tenant, origin, url, call);
    if (floor) throw new ProviderError(`${formatEndpoint(origin)} was not called, because ${floor} does not allow it`);
    return permitsFor(network, tenant, target, origin);
  });
}

export function guardedFetch(
  network: Omit<Network, "cluster">,
  permitsOf: (origin: Origin, url: URL, call: Call) => Permit[],
): ProviderFetch {
  return async (text, call = {}) => {
    const url = URL.parse(text);
    const origin = url && originOf(url);
    if (!url || !origin) throw new ProviderError("the provider names an endpoint that is no HTTP URL");
    const signal = AbortSignal.timeout(CALL_TIMEOUT_MS);
    const route = await findRoute(network, origin, permitsOf(origin, url, call));
    let socket: Socket | undefined;
    try {
      socket = await (origin.scheme === "https"
        ? network.dialer.tls(route, origin.host, ["http/1.1"])
        : network.dialer.tcp(route));
      signal.throwIfAborted();
      return await exchange(socket, url, call, signal);
    } catch (error) {
      if (error instanceof ProviderError) throw error;
      const code = signal.aborted ? "ETIMEDOUT" : String((error as NodeJS.ErrnoException).code ?? "failed");
      // The dialer's word for a parent's fault comes with a clause that may be shown.
      const why = code.startsWith("parent_") ? `at the parent proxy, because ${(error as Error).message}` : `(${code})`;
      throw new ProviderError(`the call to ${url.host} failed ${why}`);
    } finally {
      socket?.destroy();
    }
  };
}

const NO_RANGES = { internalCidrs: [], clusterCidrs: [], ipv6: true };
const ANYWHERE: Permit = { kind: "internal" };

const openGuard = (outbound: Outbound): Guard => createGuard({ ...outbound, cluster: NO_RANGES, forbidden: () => [] });

/** For a server that the platform itself has named, and that may be anywhere. Undefined unless the parent leads to it. */
export async function parentRoute(outbound: Outbound, url: URL): Promise<Route | undefined> {
  const origin = outbound.parent && originOf(url);
  const route = origin && (await openGuard(outbound).clear(origin, ANYWHERE));
  return route?.kind === "route" && route.via ? route : undefined;
}

/** Node's own fetch, but for what must go through the parent. */
export function platformFetch(outbound: Outbound): (url: string, init: Call & RequestInit) => Promise<Response> {
  const through = guardedFetch({ guard: openGuard(outbound), dialer: outbound.dialer }, () => [ANYWHERE]);
  return async (url, init) => ((await parentRoute(outbound, new URL(url))) ? through(url, init) : fetch(url, init));
}

/** An answer's JSON object, or an empty one. */
export async function jsonOf(response: Response): Promise<Record<string, unknown>> {
  const json: unknown = await response.json().catch(() => undefined);
  return typeof json === "object" && json !== null ? (json as Record<string, unknown>) : {};
}

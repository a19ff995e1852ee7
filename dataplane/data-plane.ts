import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";
import type { Approvals } from "../lib/approvals/approvals.ts";
import type { Audit } from "../lib/audit/record.ts";
import type { ConnectTo } from "../lib/destination/connect-to.ts";
import { createGuard, type Guard } from "../lib/destination/guard.ts";
import { type Resolve, remembering, systemLookUp } from "../lib/destination/resolver.ts";
import type { Endpoint } from "../lib/endpoint.ts";
import type { EntriesOf } from "../lib/inject/entry.ts";
import type { Log } from "../lib/log.ts";
import { Metrics } from "../lib/metrics/metrics.ts";
import { MintedTokens } from "../lib/oauth/mint.ts";
import type { UserTokens } from "../lib/oauth/refresh.ts";
import type { ClusterConfig } from "../lib/policy/model/config.ts";
import type { SandboxIndex } from "../lib/sandbox/sandbox-index.ts";
import type { Client } from "./assess/identity.ts";
import type { Configuration } from "./configuration.ts";
import type { Gate } from "./gate/gate.ts";
import { Meter } from "./gate/meter.ts";
import { Traffic } from "./gate/traffic.ts";
import { Limits } from "./limits/limits.ts";
import { watchPressure } from "./limits/pressure.ts";
import { type Sizes, sizesFor, thisMachine } from "./limits/sizes.ts";
import { admitClient } from "./listeners/admission.ts";
import { createHttpProxy } from "./listeners/http-proxy.ts";
import type { LeafSource } from "./listeners/intercept.ts";
import { createSocksProxy } from "./listeners/socks.ts";
import { HttpSse } from "./protocols/mcp/http-sse.ts";
import { createDialer, type Dialer } from "./relay/dial.ts";
import { Upstream } from "./relay/upstream.ts";

/** How long the answers to expired requests get to reach their clients. */
const LAST_WORDS_MS = 1000;

export interface DataPlaneOptions {
  listen: Endpoint;
  configuration: Configuration;
  sandboxes: SandboxIndex;
  approvals: Gate["approvals"] & Pick<Approvals, "expireParked">;
  leaves: LeafSource;
  log: Log;
  entriesOf?: EntriesOf;
  users?: UserTokens;
  audit?: Audit;
  tally?: Audit;
  metrics?: Metrics;
  /** PEM certificates that are trusted for origins, beside Node's roots. */
  upstreamCa?: string[];
  connectTo?: ConnectTo[];
  /** Listeners of this machine, besides the data plane's own, that no sandbox may reach. */
  forbidden?: Endpoint[];
  /** Asked for every request, in place of the system's resolver and its cache. */
  resolve?: Resolve;
  /** Asked only for a name that is not cached. */
  lookUp?: Resolve;
  sizes?: Partial<Sizes>;
  dialer?: Dialer;
}

export interface DataPlane {
  address: Endpoint;
  limits: Limits;
  /** Also serves SOCKS5, to the sandboxes whose EgressPolicy allows it. Resolves to the address. */
  listenSocks(endpoint: Endpoint): Promise<Endpoint>;
  /** Takes no new connections, gives what is in flight `graceMs`, then expires and answers what is still parked. */
  drain(graceMs: number): Promise<void>;
}

function createGate(options: DataPlaneOptions, forbidden: () => Endpoint[]): Gate {
  const {
    configuration,
    sandboxes,
    approvals,
    log,
    connectTo = [],
    lookUp = systemLookUp(),
    metrics = new Metrics(),
  } = options;
  const guards = new WeakMap<ClusterConfig, Guard>();
  const dialer = options.dialer ?? createDialer(options.upstreamCa ?? []);
  const limits = new Limits({ ...sizesFor(thisMachine()), ...options.sizes }, sandboxes, metrics);
  const { lookups, descriptors } = limits.held;
  const resolve =
    options.resolve ??
    remembering((name, uid = "") => lookups.during(uid, () => descriptors.during(uid, () => lookUp(name))));
  return {
    configuration,
    sandboxes,
    approvals,
    log,
    entriesOf: options.entriesOf ?? (() => []),
    audit: options.audit ?? (() => {}),
    tally: options.tally ?? (() => {}),
    users: options.users,
    minted: new MintedTokens(),
    dialer,
    upstream: new Upstream(dialer, limits),
    httpSse: new HttpSse(approvals.store),
    traffic: new Traffic(),
    limits,
    meter: new Meter(metrics, { sandboxes, limits }),
    guardFor(cluster) {
      const guard = guards.get(cluster) ?? createGuard({ cluster, resolve, connectTo, forbidden });
      guards.set(cluster, guard);
      return guard;
    },
  };
}

export async function startDataPlane(options: DataPlaneOptions): Promise<DataPlane> {
  const { configuration, sandboxes, approvals, log } = options;
  const listening: Endpoint[] = [];
  const gate = createGate(options, () => [...listening, ...(options.forbidden ?? [])]);
  const { traffic } = gate;
  configuration.on("change", (namespace) => traffic.review(namespace));
  gate.users?.cache.on("disconnect", () => traffic.review());
  sandboxes.on("change", (uid) => traffic.reviewSandbox(uid));

  const stopWatching = watchPressure(gate.limits, log);

  const connections = new Set<Socket>();
  /** A connection belongs to the sandbox that opened it, and is closed when that sandbox ends. */
  async function admit(socket: Socket): Promise<Client> {
    connections.add(socket.on("error", () => {}).once("close", () => connections.delete(socket)));
    const client = await admitClient(gate, socket);
    const sandbox = sandboxes.get(client.sandboxUid ?? "");
    if (sandbox && !socket.destroyed) {
      const { uid, namespace } = sandbox;
      const stillAllowed = (): boolean => sandboxes.get(uid) !== undefined;
      socket.once("close", traffic.watch(uid, { namespace, stillAllowed, close: () => socket.destroy() }));
    }
    return client;
  }

  const servers: Server[] = [];
  async function listen(server: Server, { host, port }: Endpoint): Promise<Endpoint> {
    servers.push(server);
    await once(server.listen({ host, port, backlog: 4096 }), "listening");
    server.on("error", ({ code }: NodeJS.ErrnoException) => log.error({ event: "accept_failed", code }));
    const bound = { host, port: (server.address() as AddressInfo).port };
    listening.push(bound);
    return bound;
  }

  const tunnelling = { gate, leaves: options.leaves };
  return {
    address: await listen(createHttpProxy(tunnelling, admit), options.listen),
    limits: gate.limits,
    listenSocks: (endpoint) => listen(createSocksProxy(tunnelling, admit), endpoint),
    async drain(graceMs) {
      for (const any of servers) any.close();
      traffic.beginDrain();
      await traffic.quiet(graceMs);
      await approvals.expireParked();
      await traffic.quiet(LAST_WORDS_MS);
      for (const socket of connections) socket.destroy();
      gate.upstream.close();
      gate.limits.workers.close();
      stopWatching();
      await traffic.quiet(LAST_WORDS_MS);
    },
  };
}

import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";
import type { Approvals } from "../lib/approvals/approvals.ts";
import { HostAnswers } from "../lib/approvals/host-answers.ts";
import type { Audit } from "../lib/audit/record.ts";
import type { ConnectTo } from "../lib/destination/connect-to.ts";
import { createGuard, type Guard } from "../lib/destination/guard.ts";
import type { Parent } from "../lib/destination/parent.ts";
import { behindParent, type Resolve, remembering, systemLookUp } from "../lib/destination/resolver.ts";
import type { Endpoint } from "../lib/endpoint.ts";
import type { EntriesOf } from "../lib/inject/entry.ts";
import type { EntryCache } from "../lib/inject/entry-cache.ts";
import { Budgets } from "../lib/leases/budgets.ts";
import type { CountStore } from "../lib/leases/count.ts";
import { Histories } from "../lib/leases/histories.ts";
import { Leases } from "../lib/leases/leases.ts";
import { Marks } from "../lib/leases/marks.ts";
import { memoryCounts } from "../lib/leases/memory-counts.ts";
import { storedCounts } from "../lib/leases/stored-counts.ts";
import type { Log } from "../lib/log.ts";
import { memoize } from "../lib/memoize.ts";
import { Metrics } from "../lib/metrics/metrics.ts";
import { MintedTokens } from "../lib/oauth/mint.ts";
import type { UserTokens } from "../lib/oauth/refresh.ts";
import type { ClusterConfig } from "../lib/policy/model/config.ts";
import type { SandboxIndex } from "../lib/sandbox/sandbox-index.ts";
import { storeLabels } from "../lib/stops/labels.ts";
import type { StopCache } from "../lib/stops/stop-cache.ts";
import { generateKey, Keyring } from "../lib/store/keyring.ts";
import type { Store } from "../lib/store/store.ts";
import type { ToolMemory } from "../lib/tools/memory.ts";
import type { Tracer } from "../lib/tracing/tracer.ts";
import { CreatedRefs } from "./assess/created-refs.ts";
import type { Client } from "./assess/identity.ts";
import type { Configuration } from "./configuration.ts";
import { FormerSecrets } from "./credentials/former-secrets.ts";
import { renewer } from "./credentials/renew.ts";
import { Lookups } from "./gate/lookups.ts";
import { Meter } from "./gate/meter.ts";
import { meetNeeds } from "./gate/needs.ts";
import { createPipeline } from "./gate/pipeline.ts";
import { createRecords } from "./gate/record.ts";
import { Traffic } from "./gate/traffic.ts";
import { Limits } from "./limits/limits.ts";
import { watchPressure } from "./limits/pressure.ts";
import { type Sizes, sizesFor, thisMachine } from "./limits/sizes.ts";
import { admitClient, watchConnection } from "./listeners/admission.ts";
import { createHttpProxy } from "./listeners/http-proxy.ts";
import type { LeafSource } from "./listeners/intercept.ts";
import { createSocksProxy } from "./listeners/socks.ts";
import type { Tunnelling } from "./listeners/tunnel.ts";
import { wireProtocols } from "./protocols/all.ts";
import { createDialer, type Dialer } from "./relay/dial.ts";
import { Upstream } from "./relay/upstream.ts";
import { Workers } from "./workers/workers.ts";

/** How long the answers to expired requests get to reach their clients. */
const LAST_WORDS_MS = 1000;

export interface DataPlaneOptions {
  listen: Endpoint;
  configuration: Configuration;
  sandboxes: SandboxIndex;
  approvals: Pick<Approvals, "ask" | "cancel" | "expireParked">;
  /** A gate that opens its store for the first approval has none until then. */
  store(): Store | undefined;
  /** Where limits and history are counted, if not in the store that the gate starts with, or else in memory. */
  counts?: CountStore;
  leaves: LeafSource;
  log: Log;
  entriesOf?: EntriesOf;
  entryChanges?: Pick<EntryCache, "on">;
  users?: UserTokens;
  tools?: ToolMemory;
  stops?: StopCache;
  audit?: Audit;
  tally?: Audit;
  metrics?: Metrics;
  /** The data plane closes it once it has drained. */
  tracer?: Tracer;
  /** PEM certificates that are trusted for origins, beside Node's roots. */
  upstreamCa?: string[];
  connectTo?: ConnectTo[];
  parent?: Parent;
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
  workers: Workers;
  answers: HostAnswers;
  /** Also serves SOCKS5, to the sandboxes whose EgressPolicy allows it. Resolves to the address. */
  listenSocks(endpoint: Endpoint): Promise<Endpoint>;
  /** Takes no new connections, gives what is in flight `graceMs`, then expires and answers what is still parked. */
  drain(graceMs: number): Promise<void>;
}

function createGate(
  options: DataPlaneOptions,
  counts: CountStore,
  leases: Leases,
  forbidden: () => Endpoint[],
): Tunnelling & { answers: HostAnswers; workers: Workers; upstream: Upstream } {
  const { configuration, sandboxes, approvals, store, users, leaves, log, audit, tally, parent, tracer } = options;
  const { connectTo = [], lookUp = systemLookUp(), metrics = new Metrics(), entriesOf = () => [] } = options;
  const dialer = options.dialer ?? createDialer(options.upstreamCa ?? [], parent);
  const limits = new Limits({ ...sizesFor(thisMachine()), ...options.sizes }, sandboxes, metrics);
  const { lookups, descriptors } = limits.held;
  const charged: Resolve = (name, uid = "", patienceMs) =>
    lookups.during(uid, () => descriptors.during(uid, () => lookUp(name, uid, patienceMs)));
  const cached = remembering(behindParent(charged, parent));
  const resolve = options.resolve ? behindParent(options.resolve, parent) : cached;
  const guardFor = memoize(
    (cluster: ClusterConfig): Guard => createGuard({ cluster, resolve, connectTo, parent, forbidden }),
  );
  const minted = new MintedTokens();
  const tokens = { users: users?.cache, minted, former: new FormerSecrets() };
  const answers = new HostAnswers(store);
  // A gate that starts without a store has no other replica.
  const keyring = store()?.keyring ?? new Keyring(generateKey());
  const digest = (value: unknown): string => keyring.digest(value);
  const created = new CreatedRefs(counts);
  const traffic = new Traffic(log);
  const histories = new Histories(new Marks(leases), traffic);
  const budgets = new Budgets(leases);
  const state = {
    answers,
    histories,
    budgets,
    created,
    tools: options.tools,
    configuration,
    sandboxes,
    stops: options.stops,
    entriesOf,
    tokens,
    digest,
    guardFor,
    parent,
    addressesOf: cached.known,
  };

  const workers = new Workers(limits);
  const upstream = new Upstream(dialer, limits);
  const meter = new Meter(metrics, { sandboxes, limits });
  const records = createRecords(state, { log, meter, audit, tally, tracer });
  const protocols = wireProtocols({ store, approvals, workers, log, tools: options.tools }, created);
  const renew = renewer((cluster) => ({ cluster, guard: guardFor(cluster), dialer }), minted, users, log);
  const asking = { approvals, answers, limits, budgets, workers, protocols, tracer };
  const meet = meetNeeds(resolve, renew, new Lookups(entriesOf), asking, histories, created);
  const pass = createPipeline({ state, meet, protocols, upstream, histories, limits, budgets, traffic, records });
  return {
    pass,
    records,
    traffic,
    limits,
    state,
    resolve,
    asking,
    histories,
    answers,
    dialer,
    leaves,
    meter,
    workers,
    upstream,
  };
}

export async function startDataPlane(options: DataPlaneOptions): Promise<DataPlane> {
  const { configuration, sandboxes, approvals, log } = options;
  const listening: Endpoint[] = [];
  const store = options.store();
  const counts = options.counts ?? (store ? storedCounts(() => store) : memoryCounts());
  const leases = new Leases(counts, log);
  const gate = createGate(options, counts, leases, () => [...listening, ...(options.forbidden ?? [])]);
  const { traffic, limits, workers, upstream } = gate;
  configuration.on("change", (namespace) => traffic.review(namespace));
  options.users?.cache.on("disconnect", () => traffic.review());
  options.stops?.on("change", () => traffic.review());
  options.entryChanges?.on("change", (ids) => {
    for (const { id, uid } of sandboxes.all()) if (ids.has(id)) traffic.reviewSandbox(uid);
  });
  sandboxes.on("change", (uid) => traffic.reviewSandbox(uid));
  gate.answers.on("change", (uid) => traffic.reviewSandbox(uid));

  const stopStoring = storeLabels(options.store, sandboxes, (name) => configuration.policySet(name)?.config.uid);
  const stopWatching = watchPressure(limits, workers, log);

  const connections = new Set<Socket>();
  /** A connection belongs to the sandbox that opened it. */
  async function admit(socket: Socket): Promise<Client> {
    connections.add(socket.on("error", () => {}).once("close", () => connections.delete(socket)));
    const client = await admitClient(sandboxes, limits, log, socket);
    const sandbox = sandboxes.get(client.sandboxUid ?? "");
    if (sandbox && !socket.destroyed) watchConnection(gate.state, traffic, sandbox, socket);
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

  return {
    address: await listen(createHttpProxy(gate, admit), options.listen),
    limits,
    workers,
    answers: gate.answers,
    listenSocks: (endpoint) => listen(createSocksProxy(gate, admit), endpoint),
    async drain(graceMs) {
      for (const any of servers) any.close();
      traffic.beginDrain();
      await traffic.quiet(graceMs);
      await approvals.expireParked();
      await traffic.quiet(LAST_WORDS_MS);
      for (const socket of connections) socket.destroy();
      upstream.close();
      workers.close();
      stopWatching();
      void stopStoring();
      void gate.answers.stop();
      await traffic.quiet(LAST_WORDS_MS);
      await leases.close();
      await options.tracer?.close();
    },
  };
}

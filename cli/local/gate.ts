// The data plane, fed from files.

import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { LABELS } from "../../crds/names.ts";
import { Configuration } from "../../dataplane/configuration.ts";
import { type DataPlaneOptions, startDataPlane } from "../../dataplane/data-plane.ts";
import type { Parent } from "../../lib/destination/parent.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import type { Metrics } from "../../lib/metrics/metrics.ts";
import type { Roots } from "../../lib/pki/roots.ts";
import { joinReplicas } from "../../lib/replicas/join.ts";
import { sandboxEnvironment } from "../../lib/sandbox/environment.ts";
import { type Sandbox, UNTAGGED } from "../../lib/sandbox/sandbox.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { StopCache } from "../../lib/stops/stop-cache.ts";
import { follow } from "../../lib/store/revisions.ts";
import type { Store } from "../../lib/store/store.ts";
import { stableUid } from "../manifests/compile.ts";
import type { StateFolder } from "../state/state.ts";
import { tracerOf } from "../tracing.ts";
import type { LocalContext } from "./cleanup.ts";
import { openJavaDoor } from "./clients/java-door.ts";
import { listening, urlOf } from "./listening.ts";
import type { LocalOptions } from "./options.ts";
import type { Plan } from "./plan.ts";
import { type LocalTrust, openTrust, readUpstreamCa } from "./trust.ts";

/** In a state folder whose database has a stop, so that `run` knows to open that before its command starts. */
export const STOPPED_FILE = "stopped";

export interface GateContext extends LocalContext {
  plan: Plan;
  listen: Endpoint;
  socksListen?: Endpoint;
  /** Starts empty; the gate fills it. */
  sandboxes: SandboxIndex;
  /** It may open as late as the first approval. Without one at the start, no inject entries and no audit table. */
  store(): Store | undefined;
  counts?: DataPlaneOptions["counts"];
  authority: Roots;
  /** Gets the files that a client needs to trust the gate. */
  folder: StateFolder;
  /** The folder of the database, if that is kept. */
  state?: StateFolder;
  /** The `local` sandbox's. Another password makes it another sandbox. */
  password: string;
  approvals: DataPlaneOptions["approvals"];
  forbidden: Endpoint[];
  drainMs: number;
  metrics?: Metrics;
  /** Where MCP tools are remembered, if not in the store. */
  tools?: DataPlaneOptions["tools"];
  parent?: Parent;
  /** Says whether traces are wanted. */
  env: NodeJS.ProcessEnv;
}

export interface Gate {
  url: string;
  /** The proxy for clients that cannot send its password. */
  doorUrl: string;
  socksUrl?: string;
  trust: LocalTrust;
  stops: StopCache;
  /** For a store that has opened after the gate. Resolves to what ends it. */
  followStops(store: Store): Promise<() => Promise<void>>;
  apply(plan: Plan): void;
  /** The variables that put a client behind the gate as the `local` sandbox, if the plan has one. */
  environment(plan: Plan): Record<string, string> | undefined;
}

function localSandbox(namespace: string, user: string | undefined, password: string): Sandbox {
  return {
    uid: stableUid("local", namespace, user, password),
    namespace,
    id: "local",
    user,
    labels: { [LABELS.sandbox]: "true" },
    addresses: "any",
    password,
    terminating: false,
  };
}

function noteStops(state: StateFolder, { size }: StopCache, log: LocalContext["log"]): void {
  try {
    if (size > 0) state.write(STOPPED_FILE, "");
    else rmSync(state.path(STOPPED_FILE), { force: true });
  } catch (error) {
    log.warn({ event: "stop_unnoted" }, `A later \`run\` may overlook the stop: ${(error as Error).message}.`);
  }
}

export async function startGate(options: LocalOptions, context: GateContext): Promise<Gate> {
  const { listen, socksListen, sandboxes, authority, password, approvals, forbidden, log, cleanup } = context;
  const upstreamCa = (options.upstreamCa ?? []).flatMap(readUpstreamCa);
  const trustDir = options.trustDir || (options.docker ? context.folder.path("trust") : undefined);
  const trust = openTrust(authority, { folder: context.folder, trustDir, upstreamCa, log, cleanup });
  const configuration = new Configuration();

  /** The sandboxes that come from the files, unlike Docker's. */
  let planned: Sandbox[] = [];
  function apply({ cluster, namespaces, home, pods }: Plan): void {
    const wanted = home ? [localSandbox(home, options.user, password)] : pods;
    for (const { uid } of planned) if (!wanted.some((sandbox) => sandbox.uid === uid)) sandboxes.remove(uid);
    planned = wanted;
    configuration.replace(cluster, namespaces);
    for (const sandbox of wanted) sandboxes.put(sandbox);
  }

  apply(context.plan);
  const { leaves } = trust;
  const { connectTo } = options;
  const store = context.store();
  // The built-in database has one replica, whose record a restart after a crash should take over.
  const member = store && (await joinReplicas(store, options.databaseUrl ? randomUUID() : "local", sandboxes));
  if (member) cleanup.add(member.leave);
  const stops = member?.stops ?? new StopCache(context.store);
  const { state } = context;
  if (state && member) noteStops(state, stops, log);
  stops.on("change", () => state && noteStops(state, stops, log));
  const parts = { ...member, configuration, sandboxes, approvals, leaves, log, upstreamCa, connectTo, forbidden };
  const { parent, metrics } = context;
  const tracer = await tracerOf(context.env, { log, upstreamCa, parent });
  const dataPlane = await listening(
    "--listen",
    listen,
    startDataPlane({
      ...parts,
      stops,
      store: context.store,
      counts: context.counts,
      tools: context.tools ?? member?.tools,
      listen,
      metrics,
      parent,
      tracer,
    }),
  );
  cleanup.add(() => dataPlane.drain(context.drainMs));
  const socks = socksListen && (await listening("--socks-listen", socksListen, dataPlane.listenSocks(socksListen)));
  const proxyUrl = urlOf(dataPlane.address, `${UNTAGGED}:${encodeURIComponent(password)}@`);
  const javaUrl = context.plan.home ? await openJavaDoor(proxyUrl, cleanup) : proxyUrl;

  return {
    url: urlOf(dataPlane.address),
    doorUrl: javaUrl,
    socksUrl: socks && urlOf(socks).replace("http", "socks5h"),
    trust,
    stops,
    followStops: (late) => follow(late, "local", [stops]),
    apply,
    environment({ home, namespaces, cluster }) {
      const namespace = namespaces.find(({ name }) => name === home);
      if (!namespace) return undefined;
      const sandbox = localSandbox(namespace.name, options.user, password);
      const input = { ...trust.files, sandbox, namespace, cluster };
      const { JAVA_TOOL_OPTIONS: java } = sandboxEnvironment({ ...input, proxyUrl: javaUrl });
      return { ...sandboxEnvironment({ ...input, proxyUrl }), JAVA_TOOL_OPTIONS: `${java}` };
    },
  };
}

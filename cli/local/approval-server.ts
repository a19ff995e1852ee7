// Where approvals meet people: the store and the API.

import { createOutbound } from "../../dataplane/relay/dial.ts";
import { Approvals } from "../../lib/approvals/approvals.ts";
import { localBus } from "../../lib/bus/local-bus.ts";
import type { Parent } from "../../lib/destination/parent.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import type { Log } from "../../lib/log.ts";
import { startSweeper } from "../../lib/maintenance/housekeeping.ts";
import type { Metrics } from "../../lib/metrics/metrics.ts";
import type { Database } from "../../lib/store/database.ts";
import { tendKeys } from "../../lib/store/key-rotation.ts";
import { bindKey, generateKey, Keyring } from "../../lib/store/keyring.ts";
import type { Store } from "../../lib/store/store.ts";
import type { ToolMemory } from "../../lib/tools/memory.ts";
import type { Sandboxes } from "../../operator/api/sandboxes.ts";
import { startApi } from "../../operator/api/server.ts";
import { adminToken } from "../../operator/api/token-callers.ts";
import { startNotifier } from "../../operator/notifications/notifier.ts";
import { siteOptions } from "../console-options.ts";
import type { StateFolder } from "../state/state.ts";
import type { LocalContext } from "./cleanup.ts";
import { listening, urlOf } from "./listening.ts";
import type { LocalOptions } from "./options.ts";
import type { Plan } from "./plan.ts";
import { readUpstreamCa } from "./trust.ts";

export interface ApprovalServer {
  store: Store;
  approvals: Approvals;
  address: Endpoint;
}

export interface ApprovalServerContext extends LocalContext {
  /** Without one, nothing outlasts the process. The caller holds its lock, unless there is a database URL. */
  state?: StateFolder;
  listen: Endpoint;
  token: string;
  plan(): Plan;
  sandboxes: Sandboxes;
  /** Without it, no notification is sent or queued. */
  notifies?: boolean;
  metrics?: Metrics;
  tools?: ToolMemory;
  parent?: Parent;
}

// Each client takes a tenth of a second to load, so only those in use are loaded.
async function openDatabase({ databaseUrl }: LocalOptions, { state, log }: ApprovalServerContext): Promise<Database> {
  if (databaseUrl) return (await import("../../lib/store/postgres.ts")).openPostgres(databaseUrl, log);
  return (await import("../../lib/store/pglite.ts")).openPglite(state?.path("database"), log);
}

async function openBus({ natsUrl }: LocalOptions, log: Log): Promise<Store["bus"]> {
  return natsUrl ? (await import("../../lib/bus/nats-bus.ts")).natsBus(natsUrl, log) : localBus();
}

export async function openApprovalServer(
  options: LocalOptions,
  context: ApprovalServerContext,
): Promise<ApprovalServer> {
  const { state, listen, token, plan, sandboxes, parent, log, cleanup } = context;
  const keyring = new Keyring((await state?.secret("encryption-key", generateKey)) ?? generateKey());
  const db = await openDatabase(options, context);
  cleanup.add(() => db.destroy());
  await bindKey(db, keyring);
  const bus = await openBus(options, log);
  cleanup.add(() => bus.close());

  const store = { db, keyring, bus, log };
  cleanup.add(tendKeys(store));
  const approvals = new Approvals(store);
  cleanup.add(() => approvals.close());
  cleanup.add(startSweeper(store));
  const outbound = createOutbound((options.upstreamCa ?? []).flatMap(readUpstreamCa), parent, options.connectTo);
  const api = await listening(
    "--api-listen",
    listen,
    startApi({
      ...siteOptions(options),
      listen,
      store,
      authenticate: adminToken(token, options.adminGroup ?? []),
      namespaces: () => plan().namespaces,
      configOf: ({ uid }) => plan().namespaces.find((config) => config.uid === uid),
      sandboxes,
      outbound,
      explain: async (...asked) => (await import("../explain/live.ts")).explainLive(...asked),
      metrics: context.metrics,
      tools: context.tools,
      ready: () => true,
    }),
  );
  cleanup.add(() => api.close());
  if (context.notifies) {
    const reach = { outbound, cluster: () => sandboxes.cluster(), forbidden: () => [api.address] };
    const consoleUrl = options.consoleUrl ?? urlOf(api.address);
    const notifier = startNotifier({ ...reach, store, consoleUrl, channels: () => plan().channels });
    cleanup.add(() => notifier.close());
  }
  return { store, approvals, address: api.address };
}

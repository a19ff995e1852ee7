// A gate that lasts as long as one job, for `run` and `demo`.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Endpoint } from "../../lib/endpoint.ts";
import { storedCounts } from "../../lib/leases/stored-counts.ts";
import { Roots } from "../../lib/pki/roots.ts";
import { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { subjectOf } from "../../lib/stops/stop.ts";
import type { Store } from "../../lib/store/store.ts";
import type { Deciders } from "../asking/deciders.ts";
import type { GateAccess } from "../contain/containment.ts";
import { parentOf } from "../parent-proxy.ts";
import { defaultStateFolder } from "../state/default-folder.ts";
import { fileCounts } from "../state/file-counts.ts";
import { lockFolder } from "../state/lock.ts";
import { randomSecret, StateFolder, scratchFolder } from "../state/state.ts";
import { ToolFiles } from "../state/tool-files.ts";
import type { ApprovalServer } from "./approval-server.ts";
import { Cleanup, type LocalContext } from "./cleanup.ts";
import { chromiumEnvironment } from "./clients/chromium.ts";
import { childEnvironment } from "./clients/environment.ts";
import { gateAccess } from "./contained.ts";
import { type Gate, STOPPED_FILE, startGate } from "./gate.ts";
import { ANY_PORT, urlOf } from "./listening.ts";
import { type OnAnswer, openOnDemand } from "./on-demand.ts";
import type { LocalOptions } from "./options.ts";
import type { Plan } from "./plan.ts";
import { announce, TOKEN_FILE } from "./ready.ts";
import { runCounts } from "./run-counts.ts";
import { localSandboxes } from "./sandboxes.ts";
import { openSource, type Source } from "./source.ts";
import { readCa } from "./trust.ts";

export interface TemporaryContext extends LocalContext {
  /** Holds the --secret-from-env variables, and what a client inherits. */
  env: NodeJS.ProcessEnv;
  deciders: Deciders;
  /** The state folder in which MCP tools are remembered, if the options name none. */
  toolsIn?: string;
  /** For a summary: the manifests as they were read, and each question that has ended. */
  onPlan?(plan: Plan): void;
  onAnswer?: OnAnswer;
}

export interface TemporaryGate {
  /** The environment of a client that is behind the gate, and in no sandbox. */
  env: NodeJS.ProcessEnv;
  access: GateAccess;
  found: Source["found"];
}

export async function startTemporaryGate(options: LocalOptions, context: TemporaryContext): Promise<TemporaryGate> {
  const { env, deciders, log, cleanup } = context;
  if (options.databaseUrl && !options.state) {
    throw new Error("--database-url needs --state, the folder that keeps the database's encryption key.");
  }
  const parent = parentOf(options, { env, variables: true, readCa });
  // The files are read once: an agent that may edit them could otherwise rewrite its own policy.
  const { plan, secretVariables, found, followSignIns } = await openSource(options, { sandboxes: "local", env, log });
  context.onPlan?.(plan());
  const state = options.state === undefined ? undefined : new StateFolder(options.state);
  if (state && !options.databaseUrl) cleanup.add(await lockFolder(state.path()));
  const authority = await (state?.authority() ?? Roots.create());
  // The token is on disk only for a client that is given the folder.
  const shared = options.apiListen && state;
  const token = (await shared?.secret(TOKEN_FILE)) ?? randomSecret();

  const tools = options.databaseUrl ? undefined : new ToolFiles(options.state ?? context.toolsIn, log);
  const forbidden: Endpoint[] = [];
  const index = new SandboxIndex();
  const sandboxes = localSandboxes(index, plan);
  // However late the server opens, it closes after the gate has drained.
  const serverCleanup = new Cleanup();
  cleanup.add(() => serverCleanup.run());
  cleanup.add(() => onDemand.settle());
  cleanup.add(() => deciders.stop?.());
  let store: Store | undefined;
  let started: Gate | undefined;
  const onDemand = openOnDemand(open, async () => Boolean(shared) || deciders.present(), context.onAnswer);
  async function open(): Promise<ApprovalServer> {
    const { openApprovalServer } = await import("./approval-server.ts");
    const listen = options.apiListen ?? ANY_PORT;
    const server = await openApprovalServer(options, {
      state,
      listen,
      token,
      plan,
      sandboxes,
      tools,
      parent,
      log,
      cleanup: serverCleanup,
    });
    store = server.store;
    forbidden.push(server.address);
    if (started) serverCleanup.add(await started.followStops(store));
    const stop = new AbortController();
    const deciding = deciders
      .attend({ url: urlOf(server.address), token }, stop.signal)
      .catch((error: Error) => log.error({ event: "prompt_failed" }, `Cannot ask for approvals: ${error.message}`));
    serverCleanup.add(() => {
      stop.abort();
      return deciding;
    });
    return server;
  }

  // A user's own credentials are in the state folder's database, and so are its stops.
  const stored = state && (options.user || existsSync(state.path(STOPPED_FILE)));
  const server = options.apiListen || options.databaseUrl || stored ? await onDemand.open() : undefined;
  const lasting = state
    ? storedCounts(async () => (await onDemand.open()).store)
    : fileCounts(join(defaultStateFolder(), "counts"));
  const gate = await startGate(options, {
    plan: plan(),
    listen: options.listen ?? ANY_PORT,
    socksListen: options.socksListen,
    sandboxes: index,
    store: () => store,
    tools,
    counts: state && server ? undefined : runCounts(lasting),
    authority,
    folder: scratchFolder(),
    state,
    password: randomSecret(),
    approvals: onDemand.approvals,
    forbidden,
    parent,
    env,
    drainMs: 0,
    log,
    cleanup,
  });
  started = gate;
  await deciders.start?.(gate.url, ({ hold, namespace }, left) => {
    for (const { name, uid } of plan().namespaces)
      if (hold && name === (namespace ?? name))
        void left.then(gate.stops.hold({ ...subjectOf(hold), namespace_uid: uid }));
    return onDemand.open();
  });
  if (shared && server)
    announce(shared, { proxy: gate.url, socks: gate.socksUrl, api: urlOf(server.address) }, cleanup);
  cleanup.add(followSignIns(gate.apply));
  const variables = { ...gate.environment(plan()), ...chromiumEnvironment(env, authority) };
  return { env: childEnvironment(env, variables, secretVariables), access: gateAccess(gate, plan(), variables), found };
}

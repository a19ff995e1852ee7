// A gate that lasts as long as one job, for `run` and `demo`.
import type { Endpoint } from "../../lib/endpoint.ts";
import { Roots } from "../../lib/pki/roots.ts";
import { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import type { Store } from "../../lib/store/store.ts";
import type { GateAccess } from "../contain/containment.ts";
import { lockFolder } from "../state/lock.ts";
import { randomSecret, StateFolder, scratchFolder } from "../state/state.ts";
import type { ApprovalServer } from "./approval-server.ts";
import { Cleanup, type LocalContext } from "./cleanup.ts";
import { chromiumEnvironment } from "./clients/chromium.ts";
import { childEnvironment } from "./clients/environment.ts";
import { gateAccess } from "./contained.ts";
import { type GateContext, startGate } from "./gate.ts";
import { ANY_PORT, urlOf } from "./listening.ts";
import type { LocalOptions } from "./options.ts";
import { announce, TOKEN_FILE } from "./ready.ts";
import { localSandboxes } from "./sandboxes.ts";
import { openSource } from "./source.ts";
import type { Decide } from "./terminal.ts";

export interface TemporaryContext extends LocalContext {
  /** Holds the --secret-from-env variables, and what a client inherits. */
  env: NodeJS.ProcessEnv;
  /** Absent if nobody is here to ask. */
  decide?: Decide;
}

const NOBODY: GateContext["approvals"] = {
  ask: async () => ({
    outcome: "rejected",
    approval: "",
    reason:
      "Nobody could be asked, because `tidegate run` has no terminal. Run it in one, give it --state and --api-listen " +
      "to decide from elsewhere, or make this action ALWAYS.",
  }),
  cancel: async () => {},
  expireParked: async () => {},
};

/** The database takes seconds to start and most commands never ask, so the first question opens the server. */
function openOnDemand(open: () => Promise<ApprovalServer>): GateContext["approvals"] {
  let opening: Promise<ApprovalServer> | undefined;
  const opened = async (): Promise<GateContext["approvals"]> =>
    (await opening?.catch(() => undefined))?.approvals ?? NOBODY;
  return {
    async ask(question, signal) {
      opening ??= open();
      return (await opening).approvals.ask(question, signal);
    },
    cancel: async (...cancelled) => (await opened()).cancel(...cancelled),
    expireParked: async () => (await opened()).expireParked(),
  };
}

export interface TemporaryGate {
  /** The environment of a client that is behind the gate, and in no sandbox. */
  env: NodeJS.ProcessEnv;
  access: GateAccess;
}

export async function startTemporaryGate(options: LocalOptions, context: TemporaryContext): Promise<TemporaryGate> {
  const { env, log, cleanup } = context;
  if (options.databaseUrl && !options.state) {
    throw new Error("--database-url needs --state, the folder that keeps the database's encryption key.");
  }
  // The files are read once: an agent that may edit them could otherwise rewrite its own policy.
  const { plan, secretVariables } = await openSource(options, { sandboxes: "local", env, log });
  const state = options.state === undefined ? undefined : new StateFolder(options.state);
  if (state && !options.databaseUrl) cleanup.add(await lockFolder(state.path()));
  const authority = await (state?.authority() ?? Roots.create());
  // The token is on disk, where the command could read it, only if someone is to decide from elsewhere.
  const shared = options.apiListen && state;
  // A prompt here as well would take keys meant for a full-screen command.
  const decide = shared ? undefined : context.decide;
  const token = (await shared?.secret(TOKEN_FILE)) ?? randomSecret();

  const forbidden: Endpoint[] = [];
  const index = new SandboxIndex();
  const sandboxes = localSandboxes(index, plan);
  // However late the server opens, it closes after the gate has drained.
  const serverCleanup = new Cleanup();
  cleanup.add(() => serverCleanup.run());
  let store: Store | undefined;
  async function open(): Promise<ApprovalServer> {
    const [{ openApprovalServer }, { ApiClient }] = await Promise.all([
      import("./approval-server.ts"),
      import("../client/api-client.ts"),
    ]);
    const listen = options.apiListen ?? ANY_PORT;
    const server = await openApprovalServer(options, {
      state,
      listen,
      token,
      plan,
      sandboxes,
      log,
      cleanup: serverCleanup,
    });
    store = server.store;
    forbidden.push(server.address);
    const stop = new AbortController();
    const deciding = decide?.(new ApiClient({ url: urlOf(server.address), token }), stop.signal).catch((error: Error) =>
      log.error({ event: "prompt_failed" }, `Cannot ask for approvals: ${error.message}`),
    );
    serverCleanup.add(() => {
      stop.abort();
      return deciding;
    });
    return server;
  }

  // A user's own credentials are in the state folder's database.
  const server = options.apiListen || options.databaseUrl || (state && options.user) ? await open() : undefined;
  const gate = await startGate(options, {
    plan: plan(),
    listen: options.listen ?? ANY_PORT,
    socksListen: options.socksListen,
    sandboxes: index,
    store: () => store,
    authority,
    folder: scratchFolder(),
    password: randomSecret(),
    approvals: decide || shared ? (server?.approvals ?? openOnDemand(open)) : NOBODY,
    forbidden,
    drainMs: 0,
    log,
    cleanup,
  });
  if (shared && server)
    announce(shared, { proxy: gate.url, socks: gate.socksUrl, api: urlOf(server.address) }, cleanup);
  const variables = { ...gate.environment(plan()), ...chromiumEnvironment(env, authority) };
  return { env: childEnvironment(env, variables, secretVariables), access: gateAccess(gate, plan(), variables) };
}

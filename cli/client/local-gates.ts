// The gates that `tidegate approvals` serves: the one that its options name, or else all of this user's.

import { once } from "node:events";
import { connect } from "node:net";
import { endpointOf } from "../../lib/endpoint.ts";
import { kubeconfigFiles } from "../../lib/kube/kubeconfig-files.ts";
import type { Whom } from "../../lib/stops/stop.ts";
import { printable } from "../../lib/terminal-text.ts";
import { defaultStateFolder } from "../state/default-folder.ts";
import { type Run, reachRun, runNames } from "../state/runs.ts";
import { ApiClient } from "./api-client.ts";
import { apiOf, type ClientOptions, namedGate } from "./named-gate.ts";

export interface Gate {
  client: ApiClient;
  /** Set for the gate of a `tidegate run`. */
  run?: string;
}

export const namesGate = (options: ClientOptions, env: NodeJS.ProcessEnv): boolean =>
  Boolean(options.state ?? options.tokenFile) || (apiOf(options, env) ?? "local") !== "local";

/** The gate of `up`. One that was killed has left its ready.json behind. */
export async function findUp(options: ClientOptions, env: NodeJS.ProcessEnv): Promise<Gate | undefined> {
  try {
    const client = await namedGate(options, env);
    const socket = connect(endpointOf(client.url));
    await once(socket, "connect");
    socket.destroy();
    return { client };
  } catch {
    return undefined;
  }
}

/** A command under `run --no-sandbox` sees the sockets too, and must not approve itself just by asking. */
export const isOwn = ({ proxy }: Run, { HTTPS_PROXY = "" }: NodeJS.ProcessEnv): boolean =>
  URL.canParse(HTTPS_PROXY) && new URL(HTTPS_PROXY).host === proxy;

const SILENT = "A run does not answer, and is left out. Is it suspended?";

async function findRuns(env: NodeJS.ProcessEnv): Promise<{ runs: Run[]; silent: boolean }> {
  const reached = await Promise.all(runNames().map(reachRun));
  const runs = reached.flatMap((run) => (typeof run === "object" && !isOwn(run, env) ? run : []));
  return { runs, silent: reached.includes("silent") };
}

/** The kubeconfig's gate, if that is asked for, or none runs here. Where either could be meant, it says which it is. */
export async function findCluster(options: ClientOptions, env: NodeJS.ProcessEnv): Promise<ApiClient | undefined> {
  const connect = async (): Promise<ApiClient> => (await import("./cluster-gate.ts")).clusterGate(options, env);
  const api = apiOf(options, env);
  if (api === "cluster" && (options.tokenFile ?? options.caFile))
    throw new Error(
      "A cluster is reached with the kubeconfig's credentials. --token-file and --ca-file need --api URL.",
    );
  if (api === "cluster") return connect();
  if (api || namesGate(options, env) || kubeconfigFiles(env).length === 0) return undefined;
  const here = await findRuns(env).catch(() => undefined);
  if (here?.runs.length || here?.silent || (await findUp(options, env))) {
    process.stderr.write("Using the gate on this machine. For your cluster's, run kubectl tidegate.\n");
    return undefined;
  }
  const client = await connect();
  const { context, namespace } = client.cluster ?? {};
  const where = namespace ? `the namespace ${namespace}` : "all namespaces";
  process.stderr.write(`${printable(`No gate runs on this machine. Using the context "${context}", in ${where}.`)}\n`);
  return client;
}

/** Has every run open its API now. */
export interface Opening {
  /** Only the run of this process. */
  pid?: number;
  /** Whom a run holds still meanwhile, until this process ends. */
  hold?: Whom;
}

/** A run opens its API at its first question, and until then is left out, unless `opening` has it opened now. */
export async function comingGates(
  options: ClientOptions,
  env: NodeJS.ProcessEnv,
  opening?: Opening,
): Promise<Promise<Gate | undefined>[]> {
  const { pid, hold } = opening ?? {};
  const cluster = !pid && (await findCluster(options, env));
  if (cluster) return [Promise.resolve({ client: cluster })];
  if (!pid && namesGate(options, env)) return [Promise.resolve({ client: await namedGate(options, env) })];
  const [up, found] = await Promise.all([
    pid ? undefined : findUp(options, env),
    findRuns(env).catch((error: Error) => error),
  ]);
  if (found instanceof Error && !up) throw found;
  const runs = found instanceof Error ? [] : found.runs.filter((run) => !pid || run.pid === pid);
  const silent = !(found instanceof Error) && found.silent && !(pid && runs.length > 0);
  if (silent && !up && runs.length === 0) throw new Error(SILENT);
  if (silent && !hold) process.stderr.write(`${SILENT}\n`);
  if (pid && runs.length === 0) throw new Error(`No \`tidegate run\` of yours has the process id ${pid}.`);
  if (!up && runs.length === 0) {
    const advice = "Start one with `tidegate run` or `tidegate up`, or pass --state or --api.";
    throw new Error(`No gate is running from ${defaultStateFolder()}. ${advice}`);
  }
  const gates = runs.map(async (run): Promise<Gate | undefined> => {
    const api = opening ? await run.whenOpen({ hold, namespace: options.namespace }) : run.api;
    return api && { client: new ApiClient(api), run: run.label };
  });
  // A stop that has missed a run has failed.
  if (silent && hold) gates.push(Promise.reject(new Error(SILENT)));
  // A run with --state and --api-listen may have written the ready.json.
  return up && !runs.some(({ api }) => api?.url === up.client.url) ? [Promise.resolve(up), ...gates] : gates;
}

export async function findGates(options: ClientOptions, env: NodeJS.ProcessEnv, opening?: Opening): Promise<Gate[]> {
  return (await Promise.all(await comingGates(options, env, opening))).flatMap((gate) => gate ?? []);
}

// The gates that `tidegate approvals` serves: the one that its options name, or else all of this user's.
import { once } from "node:events";
import { connect } from "node:net";
import { defaultStateFolder } from "../state/default-folder.ts";
import { type Run, reachRun, runNames } from "../state/runs.ts";
import { ApiClient } from "./api-client.ts";
import { type ClientOptions, findGate } from "./find-gate.ts";

export interface Gate {
  client: ApiClient;
  /** Set for the gate of a `tidegate run`. */
  run?: string;
}

export const namesGate = ({ api, state, tokenFile }: ClientOptions, env: NodeJS.ProcessEnv): boolean =>
  Boolean(api ?? state ?? tokenFile ?? env.TIDEGATE_API);

/** The gate of `up`. One that was killed has left its ready.json behind. */
export async function findUp(options: ClientOptions, env: NodeJS.ProcessEnv): Promise<Gate | undefined> {
  try {
    const client = await findGate(options, env);
    const { hostname, port } = new URL(client.url);
    const socket = connect(Number(port), hostname.replace(/^\[|\]$/g, ""));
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

async function findRuns(env: NodeJS.ProcessEnv): Promise<Run[]> {
  const reached = await Promise.all(runNames().map(reachRun));
  if (reached.includes("silent")) process.stderr.write("A run does not answer, and is left out. Is it stopped?\n");
  return reached.flatMap((run) => (typeof run === "object" && !isOwn(run, env) ? run : []));
}

/** A run opens its API at its first question, and until then is left out, unless `all` has it opened now. */
export async function findGates(options: ClientOptions, env: NodeJS.ProcessEnv, all = false): Promise<Gate[]> {
  if (namesGate(options, env)) return [{ client: await findGate(options, env) }];
  const [up, found] = await Promise.all([findUp(options, env), findRuns(env).catch((error: Error) => error)]);
  if (found instanceof Error && !up) throw found;
  const runs = found instanceof Error ? [] : found;
  if (!up && runs.length === 0) {
    const advice = "Start one with `tidegate run` or `tidegate up`, or pass --state or --api.";
    throw new Error(`No gate is running from ${defaultStateFolder()}. ${advice}`);
  }
  const gates = await Promise.all(
    runs.map(async (run): Promise<Gate[]> => {
      const api = all ? await run.whenOpen(true) : run.api;
      return api ? [{ client: new ApiClient(api), run: run.label }] : [];
    }),
  );
  // A run with --state and --api-listen may have written the ready.json.
  const others = gates.flat();
  return up && !others.some(({ client }) => client.url === up.client.url) ? [up, ...others] : others;
}

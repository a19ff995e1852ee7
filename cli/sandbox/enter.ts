// A container's entrypoint: what the webhook, `init` and `sidecar` do for a pod.
import { lookup } from "node:dns/promises";
import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { isPlaceholder } from "../../crds/names.ts";
import type { Welcome } from "../../dataplane/docker/check-in.ts";
import { applyFirewall } from "../../dataplane/sidecar/firewall.ts";
import { startSidecar } from "../../dataplane/sidecar/sidecar.ts";
import { type Endpoint, formatEndpoint } from "../../lib/endpoint.ts";
import { TRUST_DIR } from "../../lib/sandbox/wiring.ts";
import { runChild } from "../child.ts";
import { logLine } from "./log.ts";
import { GRACE_MS, runSidecar } from "./sidecar.ts";
import { ask, until, untilTrusted } from "./wait.ts";

export interface EnterOptions {
  gate: Endpoint;
  port?: number[];
  user: { uid: number; gid: number };
}

const ownStatus = (): string => readFileSync("/proc/self/status", "utf8");

/** Every replica behind the name must know this container. One that is not listening is left out. */
async function checkIn({ host, port }: Endpoint): Promise<Welcome & { gates: Endpoint[] }> {
  const addresses = (await lookup(host, { all: true })).map(({ address }) => address);
  const answers = await Promise.all(
    addresses.map((address) =>
      ask(`http://${formatEndpoint({ host: address, port })}/`).catch((error: NodeJS.ErrnoException) => {
        if (error.syscall !== "connect") throw error;
      }),
    ),
  );
  const answer = answers.find(Boolean);
  if (!answer) throw new Error(`Nothing listens at ${formatEndpoint({ host, port })}.`);
  const welcome: Welcome = JSON.parse(answer);
  const serving = addresses.filter((_, index) => answers[index]);
  return { ...welcome, gates: serving.map((address) => ({ host: address, port: welcome.proxyPort })) };
}

function dropRights({ uid, gid }: EnterOptions["user"]): void {
  try {
    process.setgroups?.([]);
    process.setgid?.(gid);
    process.setuid?.(uid);
  } catch (error) {
    throw new Error(`Cannot become user ${uid}: ${(error as Error).message}. That needs SETUID and SETGID.`);
  }
  if (!/^CapPrm:\s*0+$/m.test(ownStatus())) throw new Error(`User ${uid} still has capabilities here.`);
}

function homeFolder(): string {
  try {
    return userInfo().homedir;
  } catch {
    // What Docker gives a user whom the image does not know.
    return "/";
  }
}

function environmentWith(gate: Record<string, string>): NodeJS.ProcessEnv {
  const own = process.env;
  // Some clients check the form of a token, so a container may bring a stand-in of its own.
  const ours = Object.entries(gate).filter(([name, value]) => !isPlaceholder(value) || own[name] === undefined);
  const JAVA_TOOL_OPTIONS = [own.JAVA_TOOL_OPTIONS, gate.JAVA_TOOL_OPTIONS].filter(Boolean).join(" ") || undefined;
  const HOME = own.HOME === "/root" ? homeFolder() : own.HOME;
  return { ...own, ...Object.fromEntries(ours), JAVA_TOOL_OPTIONS, HOME };
}

export async function enter([command, ...args]: string[], options: EnterOptions): Promise<never> {
  const { port: ports = [] } = options;
  // Node cannot empty the bounding set, so without this flag sudo or any setuid program would get NET_ADMIN back.
  if (!/^NoNewPrivs:\s*1$/m.test(ownStatus())) {
    throw new Error("Start this container with --security-opt no-new-privileges, or it could undo its firewall.");
  }
  const stop = (): never => process.exit(143);
  process.on("SIGTERM", stop).on("SIGINT", stop);
  const { gates, socksPort, generation, environment } = await until("the gate", () => checkIn(options.gate));
  applyFirewall({ gates, ports, socksPort });
  dropRights(options.user);
  if (generation) await untilTrusted(TRUST_DIR, generation);

  if (command === undefined) {
    process.off("SIGTERM", stop).off("SIGINT", stop);
    return runSidecar({ gate: gates, port: ports });
  }
  // Standard output is the command's.
  const sidecar = await startSidecar({ gates, ports, log: (line) => logLine(line, process.stderr) });
  process.off("SIGTERM", stop).off("SIGINT", stop);
  const status = await runChild(command, args, environmentWith(environment));
  await sidecar.quiet(GRACE_MS);
  process.exit(status);
}

// Runs a command where the gate is its only way out.

import { type ChildProcess, spawn } from "node:child_process";
import { on, setMaxListeners } from "node:events";
import { closeSync, openSync, writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import { sha256 } from "../../lib/digest.ts";
import { formatEndpoint } from "../../lib/endpoint.ts";
import type { Log } from "../../lib/log.ts";
import { namedFile } from "../../lib/package.ts";
import { exitStatus, PASSED_ON, passSignals } from "../child.ts";
import { projectFolders } from "../manifests/outside-project.ts";
import { findProgram, follow, identityOf } from "../paths.ts";
import { defaultStateFolder } from "../state/default-folder.ts";
import { StateFolder, scratchFolder } from "../state/state.ts";
import { type Aftermath, clearUp, endProcesses, hireJanitor, startTime } from "./aftermath.ts";
import { bubblewrap } from "./bubblewrap.ts";
import type { Containment, GateAccess } from "./containment.ts";
import { textsIn } from "./disarm.ts";
import { type Caller, checkPaths, type Files, type Paths, planFiles } from "./files.ts";
import { gitConfig, gitSettings } from "./git-config.ts";
import { firstReached } from "./gitlinks.ts";
import type { Order, Start } from "./messages.ts";
import { LOOPBACK, publish, type Service, services } from "./network.ts";
import { type Launch, type Platform, WITHOUT } from "./platform.ts";
import { SEATBELT } from "./seatbelt.ts";
import { harmlessVariables, homeSettings } from "./settings.ts";
import { firstExposed } from "./watch.ts";

const INSIDE = namedFile("#inside");
// The terminal signals the whole job, and bubblewrap would end at once. Node restores the defaults for the command.
const DEAF = `trap "" ${PASSED_ON.map((signal) => signal.slice(3)).join(" ")}; exec "$@"`;
/** A full-screen program that is killed leaves its screen, a hidden cursor, and reports of the mouse, pastes and keys. */
const PLAIN_SCREEN = "\x1b[<u\x1b7\x1b[?1049l\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004l\r\n";

function findPlatform(writable: string[]): Platform {
  if (process.platform === "linux")
    return bubblewrap(findProgram("bwrap", process.env, projectFolders(process.env, writable)));
  if (process.platform === "darwin") return SEATBELT;
  throw new Error(`A command can be contained only on Linux and macOS. On Windows, use WSL 2.\n${WITHOUT}`);
}

const whoCalls = (): Caller => ({ folder: process.cwd(), home: follow(homedir()).real, env: process.env });

/** Throws if the command could not be contained. For before the gate starts, which writes and asks for credentials. */
export function checkContainment(paths: Paths): void {
  findPlatform(checkPaths(paths, whoCalls()));
}

function privateHome(name: string, folder: string): string {
  const label = `${basename(folder)}-${name}`.replace(/[^\w.-]/g, "_").slice(0, 40);
  const hash = sha256(`${folder}\0${name}`).slice(0, 16);
  return join(defaultStateFolder(), "homes", `${label}-${hash}`);
}

function spawnSandbox({ prefix, files }: Launch): ChildProcess {
  const descriptors = files.map((file) => openSync(file, "r"));
  const sandbox = spawn("/bin/sh", ["-c", DEAF, "sh", ...prefix, process.execPath, INSIDE], {
    env: {},
    stdio: [0, 1, 2, ...descriptors, "pipe", "ipc"],
  });
  for (const descriptor of descriptors) closeSync(descriptor);
  return sandbox;
}

/** Resolves to whether the command was started. */
async function startCommand(
  sandbox: ChildProcess,
  start: Start,
  served: Service[],
  prepare: () => Promise<void>,
): Promise<boolean> {
  const waiting = [...served];
  for await (const [report, handle] of on(sandbox, "message", { close: ["disconnect"] })) {
    if (report === "starting") return true;
    if (report === "ready") await prepare().then(() => sandbox.send(start));
    else waiting.shift()?.serve(handle);
  }
  return false;
}

/** The gate's variables, with the proxy where the sandbox has it. */
function gateVariables({ variables, proxy }: GateAccess): Record<string, string> {
  const [outside, inside] = [`@${formatEndpoint(proxy)}`, `@${formatEndpoint({ ...proxy, host: LOOPBACK })}`];
  return Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, value.replace(outside, inside)]));
}

function aftermathOf({ view, shared, found, git }: Files, folder: string, scratch: string[]): Aftermath {
  const claim = join(new StateFolder(join(defaultStateFolder(), "sandboxes")).path(), `${process.pid}`);
  writeFileSync(claim, view.writable.join("\0"));
  const held = Object.fromEntries(view.held(shared).map((path) => [path, identityOf(path)]));
  return { folder, writable: view.writable, held, texts: textsIn(found), claim, git, scratch };
}

async function initOf(sandbox: ChildProcess): Promise<Aftermath["init"]> {
  const pid = Number(/"child-pid": (\d+)/.exec(await text(sandbox.stdio.at(-2) as Socket))?.[1]);
  return pid ? { pid, started: startTime(pid) } : undefined;
}

/** Resolves to the command's exit status, once all that it started has ended. */
export async function runContained(
  command: string,
  args: string[],
  containment: Containment,
  { gate, log }: { gate: GateAccess; log: Log },
): Promise<number> {
  const caller = whoCalls();
  const { folder } = caller;
  // Before the files are planned, since only what exists can be hidden.
  const home = new StateFolder(privateHome(containment.home, folder)).path();
  const files = planFiles(command, { ...containment, hidden: [...containment.hidden, defaultStateFolder()] }, caller);
  const { view } = files;
  const platform = findPlatform(view.writable);
  const scratch = scratchFolder().path();
  const launch = platform.launch({ view, folder, home, scratch, gate, publish: containment.publish });
  const ending = new AbortController();
  setMaxListeners(0, ending.signal);
  const served = platform.ownNetwork ? services(gate, log, ending.signal) : [];
  const inherited = { ...harmlessVariables(caller.env), ...files.variables };
  const start: Start = {
    type: "start",
    command,
    args,
    env: { ...inherited, ...containment.env, ...gateVariables(gate), ...launch.env, PWD: folder },
    files: [
      ...homeSettings(caller.home, view.writable),
      gitSettings(files.gitSettings, gate.apps),
      ...containment.files,
    ],
    listeners: served.map(({ listener }) => listener),
  };

  const aftermath = aftermathOf(files, folder, [scratch, gate.trustFolder]);
  let dismissJanitor: (() => void) | undefined;
  let running: ChildProcess | undefined;
  function order(message: Order, socket?: Socket): void {
    if (running) running.send(message, socket, (error) => error && socket?.destroy());
    else socket?.destroy();
  }
  try {
    for (const port of platform.ownNetwork ? new Set(containment.publish) : []) {
      await publish(port, (socket) => order({ type: "connection", port }, socket), ending.signal);
    }
    const sandbox = spawnSandbox(launch);
    const [status, init] = [exitStatus(sandbox), initOf(sandbox)];
    const starting = startCommand(sandbox, start, served, async () => {
      if (platform.ownNetwork) aftermath.init = await init;
      dismissJanitor = hireJanitor(aftermath);
    });
    passSignals((signal) => void starting.then(() => order({ type: "signal", signal })));
    running = sandbox;
    if (!(await starting)) throw new Error(`The sandbox did not start. ${platform.advice}\n${WITHOUT}`);
    // Seatbelt's rules go by path, so they outlast a file.
    if (!aftermath.init) return await status;
    const exposed = firstExposed(view, aftermath, gitConfig(files.git, {}), ending.signal);
    const reached = files.git ? [firstReached(files.found, aftermath, files.git, ending.signal)] : [];
    const end = await Promise.race([
      status,
      exposed.then((path) => `${path} changed and is no longer protected`),
      ...reached.map((any) => any.then((path) => `git in your checkout would have followed ${path}`)),
    ]);
    if (typeof end === "number") return end;
    await Promise.all([endProcesses(aftermath.init), status]);
    if (process.stderr.isTTY) process.stderr.write(PLAIN_SCREEN);
    throw new Error(`The command was ended, since ${end}. Check it, and run again.`);
  } finally {
    ending.abort();
    for (const note of await clearUp(aftermath).finally(dismissJanitor)) log.warn({ event: "sandbox_left" }, note);
  }
}

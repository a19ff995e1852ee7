// Runs a command where the gate is its only way out.
import { type ChildProcess, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { on, once, setMaxListeners } from "node:events";
import { closeSync, mkdirSync, openSync } from "node:fs";
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { formatEndpoint } from "../../lib/endpoint.ts";
import type { Log } from "../../lib/log.ts";
import { exitStatus, PASSED_ON, passSignals } from "../child.ts";
import { defaultStateFolder } from "../state/default-folder.ts";
import { scratchFolder } from "../state/state.ts";
import { bubblewrap } from "./bubblewrap.ts";
import type { Containment, GateAccess } from "./containment.ts";
import { planFiles } from "./files.ts";
import { gitSettings } from "./git.ts";
import type { Order, Start } from "./messages.ts";
import { LOOPBACK, publish, type Service, services } from "./network.ts";
import { findProgram, follow } from "./paths.ts";
import { type Launch, type Platform, WITHOUT } from "./platform.ts";
import { SEATBELT } from "./seatbelt.ts";
import { harmlessVariables, homeSettings } from "./settings.ts";

const INSIDE = fileURLToPath(new URL("inside.js", import.meta.url));
// The terminal signals the whole job, and bubblewrap would end at once. Node restores the defaults for the command.
const DEAF = `trap "" ${PASSED_ON.map((signal) => signal.slice(3)).join(" ")}; exec "$@"`;

function findPlatform(writable: string[]): Platform {
  if (process.platform === "linux") return bubblewrap(findProgram("bwrap", process.env, writable));
  if (process.platform === "darwin") return SEATBELT;
  throw new Error(`A command can be contained only on Linux and macOS. On Windows, use WSL 2.\n${WITHOUT}`);
}

function privateHome(name: string, folder: string): string {
  const label = `${basename(folder)}-${name}`.replace(/[^\w.-]/g, "_").slice(0, 40);
  const hash = createHash("sha256").update(`${folder}\0${name}`).digest("hex").slice(0, 16);
  return join(defaultStateFolder(), "homes", `${label}-${hash}`);
}

function spawnSandbox({ prefix, files }: Launch): ChildProcess {
  const descriptors = files.map((file) => openSync(file, "r"));
  const sandbox = spawn("/bin/sh", ["-c", DEAF, "sh", ...prefix, process.execPath, INSIDE], {
    env: {},
    // The pipe closes when the sandbox's last process has gone.
    stdio: [0, 1, 2, ...descriptors, "pipe", "ipc"],
  });
  for (const descriptor of descriptors) closeSync(descriptor);
  return sandbox;
}

/** Resolves to whether the command was started. */
async function startCommand(sandbox: ChildProcess, start: Start, served: Service[]): Promise<boolean> {
  const waiting = [...served];
  for await (const [report, handle] of on(sandbox, "message", { close: ["disconnect"] })) {
    if (report === "starting") return true;
    if (report === "ready") sandbox.send(start);
    else waiting.shift()?.serve(handle);
  }
  return false;
}

/** Resolves to the command's exit status, once all that it started has ended. */
export async function runContained(
  command: string,
  args: string[],
  containment: Containment,
  { gate, log }: { gate: GateAccess; log: Log },
): Promise<number> {
  const caller = { folder: process.cwd(), home: follow(homedir()).real, env: process.env };
  const home = privateHome(containment.home, caller.folder);
  // Before the files are planned, since only what exists can be hidden.
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const files = planFiles(command, { ...containment, hidden: [...containment.hidden, defaultStateFolder()] }, caller);
  const { view } = files;
  const platform = findPlatform(view.writable);
  const scratch = scratchFolder().path();
  const launch = platform.launch({ view, folder: caller.folder, home, scratch, gate, publish: containment.publish });

  const ending = new AbortController();
  setMaxListeners(0, ending.signal);
  let running: ChildProcess | undefined;
  function order(message: Order, socket?: Socket): void {
    if (running) running.send(message, socket, (error) => error && socket?.destroy());
    else socket?.destroy();
  }
  try {
    for (const port of platform.ownNetwork ? new Set(containment.publish) : []) {
      await publish(port, (socket) => order({ type: "connection", port }, socket), ending.signal);
    }
    const served = platform.ownNetwork ? services(gate, log, ending.signal) : [];
    const [outside, inside] = [gate.proxy, { ...gate.proxy, host: LOOPBACK }].map((at) => `@${formatEndpoint(at)}`);
    const proxied = Object.entries(gate.variables).map(([name, value]) => [
      name,
      value.replace(`${outside}`, `${inside}`),
    ]);
    const start: Start = {
      type: "start",
      command,
      args,
      env: {
        ...harmlessVariables(caller.env),
        ...files.variables,
        ...containment.env,
        ...Object.fromEntries(proxied),
        ...launch.env,
        PWD: caller.folder,
      },
      files: [
        ...homeSettings(caller.home, view.writable),
        gitSettings(files.gitSettings, gate.apps),
        ...containment.files,
      ],
      listeners: served.map(({ listener }) => listener),
    };

    const sandbox = spawnSandbox(launch);
    const status = exitStatus(sandbox);
    const gone = once((sandbox.stdio.at(-2) as Socket).resume(), "close");
    const starting = startCommand(sandbox, start, served);
    passSignals((signal) => void starting.then(() => order({ type: "signal", signal })));
    running = sandbox;
    if (!(await starting)) throw new Error(`The sandbox did not start. ${platform.advice}\n${WITHOUT}`);
    await gone;
    return await status;
  } finally {
    ending.abort();
  }
}

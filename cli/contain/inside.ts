// The first process in the sandbox, with no more rights than the command. It hands its listeners to `run`, which so
// serves the sandbox's loopback from outside, and then it is the command's parent.

import { type ChildProcess, spawn } from "node:child_process";
import { createSocket, type Socket as UdpSocket } from "node:dgram";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { dirname, resolve } from "node:path";
import { join } from "../../dataplane/body/streams.ts";
import { sha256 } from "../../lib/digest.ts";
import { printable } from "../../lib/terminal-text.ts";
import { exitStatus, PASSED_ON } from "../child.ts";
import { textOf } from "../paths.ts";
import type { HomeFile } from "./containment.ts";
import type { Listener, Order, Report, Start } from "./messages.ts";

const DESCRIPTORS = "/proc/self/fdinfo";
const CLOSE_ON_EXEC = 0o2000000;

let child: ChildProcess | undefined;

const report = (message: Report, handle?: Server | UdpSocket): Promise<unknown> =>
  new Promise((sent) => process.send?.(message, handle, {}, sent));

async function handOut({ host, port, udp }: Listener): Promise<void> {
  const listener = udp ? createSocket("udp4").bind(port, host) : createServer().listen(port, host);
  await once(listener, "listening");
  await report("listener", listener);
  listener.close();
}

/** Done in here, where a link that an earlier run left in the home leads nowhere else. */
function seed(home: string, { path, text, once, executable }: HomeFile): void {
  const file = resolve(home, path);
  if (once) {
    const record = resolve(home, ".tidegate/seeded", sha256(path));
    if (existsSync(file) && textOf(record) === text) return;
    seed(home, { path: record, text });
  }
  mkdirSync(dirname(file), { recursive: true });
  rmSync(file, { force: true, recursive: true });
  writeFileSync(file, text, { mode: executable ? 0o700 : 0o600 });
}

/** A full-screen program takes Ctrl-Z as a key, and may stop only itself. The user's shell waits for the whole job. */
function stopWithChild(): void {
  const file = `/proc/${child?.pid}/stat`;
  if (existsSync(file) && /\) T [^)]*$/.test(readFileSync(file, "latin1"))) process.kill(0, "SIGTSTP");
}

/** Node keeps only the low ones of its caller's descriptors from its children. A folder's would lead out of the view. */
function closeInherited(): void {
  for (const descriptor of existsSync(DESCRIPTORS) ? readdirSync(DESCRIPTORS).map(Number) : []) {
    const flags = /^flags:\s*(\d+)/m.exec(textOf(`${DESCRIPTORS}/${descriptor}`) ?? "")?.[1];
    if (descriptor > 2 && flags && !(Number.parseInt(flags, 8) & CLOSE_ON_EXEC)) closeSync(descriptor);
  }
}

async function start({ command, args, env, files, listeners }: Start): Promise<void> {
  for (const listener of listeners) await handOut(listener);
  for (const file of files) seed(env.HOME, file);
  closeInherited();
  await report("starting");
  child = spawn(command, args, { env, stdio: "inherit" });
  process.on("SIGCHLD", stopWithChild);
  process.exit(await exitStatus(child));
}

function fail({ message }: Error): never {
  process.stderr.write(`tidegate: ${printable(message)}\n`);
  process.exit(1);
}

// Agents end their servers with `pkill node`.
process.title = "tidegate";
// `run` decides which of these the command gets.
for (const signal of PASSED_ON) process.on(signal, () => {});
process.on("disconnect", () => {
  child?.kill("SIGKILL");
  process.exit(1);
});
process.on("message", (order: Order, handle) => {
  if (order.type === "start") start(order).catch(fail);
  else if (order.type === "signal") child?.kill(order.signal);
  else if (handle) {
    const server = connect({ host: "localhost", port: order.port, allowHalfOpen: true, noDelay: true });
    void join(Object.assign(handle as Socket, { allowHalfOpen: true }), server, (socket) => socket.destroy());
  }
});
void report("ready");

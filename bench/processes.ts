// Starts programs, and reads from /proc what they cost.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Part } from "../test/support/rig/part.ts";

const TICK_MICROS = 1e6 / Number(execFileSync("getconf", ["CLK_TCK"]));

/** Goes in front of a proxy's command. Everything else inherits the other core from bench/run. */
export const ON_PROXY_CORE = ["taskset", "-c", process.env.BENCH_PROXY_CORE ?? ""];

/** A path in the folder that bench/run removes at the end. */
export const scratch = (name: string): string => join(tmpdir(), name);

export function writeScratch(name: string, content: string | Buffer): string {
  writeFileSync(scratch(name), content);
  return scratch(name);
}

async function accepts(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  const accepted = await once(socket, "connect").then(Boolean, () => false);
  socket.destroy();
  return accepted;
}

let lastPort = 3100;
/** The network namespace is ours, so every port is free. */
export const nextPort = (): number => ++lastPort;

/** Resolves with the process id once the port accepts connections. The process ends with this one. */
export async function startServer(port: number, command: string[]): Promise<number> {
  const part = new Part({ id: command.join(" "), command, log: scratch(`${port}.out`), ready: () => accepts(port) });
  await part.start();
  return part.pid as number;
}

/** Undefined if the process has just ended. */
function statOf(pid: number): { pid: number; parent: number; ticks: number; ended: number } | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat
      .slice(stat.lastIndexOf(")") + 2)
      .split(" ")
      .map(Number);
    // User and system time of all its threads, then the same for the children that it has waited for.
    const [user = 0, system = 0, endedUser = 0, endedSystem = 0] = fields.slice(11, 15);
    const ended = endedUser + endedSystem;
    return { pid, parent: fields[1] ?? 0, ticks: user + system + ended, ended };
  } catch {
    return undefined;
  }
}

export const processIds = (): number[] => readdirSync("/proc").map(Number).filter(Number.isInteger);

/** The CPU time of the processes that we have started and that have ended. The namespace's first one gets the orphans. */
export const endedMicros = (): number => ((statOf(process.pid)?.ended ?? 0) + (statOf(1)?.ended ?? 0)) * TICK_MICROS;

/** A process and all its descendants. */
function familyOf(root: number): { pid: number; ticks: number }[] {
  const all = processIds().flatMap((pid) => statOf(pid) ?? []);
  const family = all.filter(({ pid }) => pid === root);
  if (family.length === 0) throw new Error(`Process ${root} has ended.`);
  for (const member of family) family.push(...all.filter(({ parent }) => parent === member.pid));
  return family;
}

/** CPU time so far, with that of every thread and helper process. */
export function cpuMicros(root: number, except?: number): number {
  return familyOf(root).reduce((sum, { pid, ticks }) => sum + (pid === except ? 0 : ticks * TICK_MICROS), 0);
}

export function forgetPeakMemory(root: number): void {
  for (const { pid } of familyOf(root)) writeFileSync(`/proc/${pid}/clear_refs`, "5");
}

/** Resident memory now (VmRSS) or at its peak (VmHWM), with that of helper processes. */
export function memoryMiB(root: number, field: "VmRSS" | "VmHWM"): number {
  const kib = (pid: number): number =>
    Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
  return familyOf(root).reduce((sum, { pid }) => sum + kib(pid), 0) / 1024;
}

/** How many connections all servers in our network namespace have accepted. */
export function acceptedConnections(): number {
  const [names = [], values = []] = (readFileSync("/proc/net/snmp", "utf8").match(/^Tcp:.*/gm) ?? []).map((line) =>
    line.split(" "),
  );
  return Number(values[names.indexOf("PassiveOpens")]);
}

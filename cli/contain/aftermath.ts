// What must happen when a sandbox ends, even if `run` is killed first.

import { spawn } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { namedFile } from "../../lib/package.ts";
import { follow, isWithinAny, textOf } from "../paths.ts";
import { type Before, disarm } from "./disarm.ts";
import { OWN_FOLDER } from "./git.ts";
import { gitConfig } from "./git-config.ts";

export interface Aftermath extends Before {
  /** While the sandbox lasts, this file lists its writable folders. It is named after the id of `run`, beside the others. */
  claim: string;
  git?: string;
  /** Folders to remove. */
  scratch: string[];
  /** The process whose end takes all others along. */
  init?: { pid: number; started?: string };
}

const JANITOR = namedFile("#janitor");
const POLL_MS = 2;

/** Tells a process from a later one with its id. Undefined once it has ended. */
export function startTime(pid: number): string | undefined {
  const fields = textOf(`/proc/${pid}/stat`)
    ?.replace(/^.*\) /s, "")
    .split(" ");
  return fields?.[0] === "Z" ? undefined : fields?.[19];
}

/** bubblewrap has it end too, by a setting that the command could undo with a debugger. */
export async function endProcesses({ pid, started }: NonNullable<Aftermath["init"]>): Promise<void> {
  while (started !== undefined && startTime(pid) === started) {
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It has just ended.
    }
    await delay(POLL_MS);
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** A placeholder that is removed is also gone from any other sandbox, so the last one removes it. */
function release(claim: string, held: string[]): void {
  rmSync(claim, { force: true });
  const others = readdirSync(dirname(claim)).filter((pid) => isRunning(Number(pid)));
  const claimed = others.flatMap((pid) => textOf(join(dirname(claim), pid))?.split("\0") ?? []);
  for (const path of held.filter((path) => basename(path) === "commondir" && !isWithinAny(path, claimed))) {
    if (follow(path).links.length === 0 && textOf(path) === OWN_FOLDER) rmSync(path, { force: true });
  }
}

/** Resolves to what the user must be told. */
export async function clearUp(aftermath: Aftermath): Promise<string[]> {
  if (aftermath.init) await endProcesses(aftermath.init);
  const notes = disarm(aftermath, gitConfig(aftermath.git, {}));
  release(aftermath.claim, Object.keys(aftermath.held));
  return notes;
}

/**
 * Leaves a shell outside the job, which starts the janitor if this process ends before it has called the function that
 * this returns. The orders wait in a pipe, since they hold the repositories' settings.
 */
export function hireJanitor(aftermath: Aftermath): () => void {
  const script = 'read -r orders; read -r dismissed || printf %s "$orders" | "$@"';
  const shell = spawn("/bin/sh", ["-c", script, "sh", process.execPath, JANITOR], {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "inherit"],
  });
  shell.stdin.on("error", () => {}).write(`${JSON.stringify(aftermath)}\n`);
  return () => void shell.stdin.end("\n");
}

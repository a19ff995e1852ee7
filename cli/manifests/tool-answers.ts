// npm takes longer to print its settings than Tidegate takes to start. So a tool's answer is kept in the state folder,
// for as long as the variables and the files that it came from stay as they are.
import { mkdirSync, renameSync, type Stats, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { sha256 } from "../../lib/digest.ts";
import { follow, isBeyond, statsOf, textOf } from "../paths.ts";
import { defaultStateFolder } from "../state/default-folder.ts";
import { projectFolders } from "./outside-project.ts";

/** A version manager's shim can lead to another installation with no change that is seen here. */
const KEPT_MS = 60 * 60_000;
/** Some file systems count whole seconds. */
const TICK_MS = 2000;
/** A shell changes these as it goes. */
const PASSING = ["_", "PWD", "OLDPWD", "SHLVL"];

export interface ToolAnswer {
  urls: string[];
  /** Every file that has or would have had a say. Without any, the answer is not kept. */
  files: string[];
}

const statsOfAll = (files: string[]): (Stats | undefined)[] => files.map((file) => statsOf(follow(file).real));

function digestOf(env: NodeJS.ProcessEnv, files: string[]): string {
  const variables = Object.entries(env).filter(([name]) => !PASSING.includes(name));
  const states = statsOfAll(files).map((stats) => stats && [stats.dev, stats.ino, stats.size, stats.ctimeMs]);
  return sha256(JSON.stringify([variables.sort(), files, states]));
}

function recall(path: string, env: NodeJS.ProcessEnv): string[] | undefined {
  try {
    const { urls, files, digest, at } = JSON.parse(textOf(path) ?? "");
    return Math.abs(Date.now() - at) < KEPT_MS && digest === digestOf(env, files) ? urls : undefined;
  } catch {
    return undefined;
  }
}

function keep(path: string, text: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.${process.pid}`, text, { mode: 0o600 });
    renameSync(`${path}.${process.pid}`, path);
  } catch {
    // The next command asks again.
  }
}

/** The URLs must hold no password. */
export async function remembered(
  tool: string,
  env: NodeJS.ProcessEnv,
  ask: () => Promise<ToolAnswer>,
): Promise<string[]> {
  const path = join(defaultStateFolder(), "registries", `${tool}.json`);
  // A checkout could bring a file of that name.
  if (!isBeyond(path, projectFolders(env))) return (await ask()).urls;
  const known = recall(path, env);
  if (known) return known;
  const at = Date.now();
  const { urls, files } = await ask();
  const digest = digestOf(env, files);
  const settled = statsOfAll(files).every((stats) => (stats?.ctimeMs ?? 0) < at - TICK_MS);
  if (files.length > 0 && settled) keep(path, JSON.stringify({ urls, files, digest, at }));
  return urls;
}

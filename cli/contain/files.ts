// Decides what the command may read and write.
import { readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Containment } from "./containment.ts";
import {
  type GitConfig,
  gitConfig,
  outsideRepository,
  protectRepositories,
  protectSettings,
  type Setting,
} from "./git.ts";
import { findProgram, follow, isBeyond, isWithin, statsOf, textOf } from "./paths.ts";
import { installedSettings } from "./settings.ts";
import { type Survey, survey } from "./survey.ts";
import { findToolchains, SYSTEM } from "./toolchains.ts";
import { View } from "./view.ts";

/** Where and as whom `run` was started. The paths are real. */
export interface Caller {
  folder: string;
  home: string;
  env: NodeJS.ProcessEnv;
}

export interface Files {
  view: View;
  found: Survey;
  git: GitConfig;
  gitSettings: Setting[];
  /** Those that lead to the toolchains. */
  variables: Record<string, string>;
}

const OWN_CODE = [new URL("../..", import.meta.url), import.meta.resolve("#package")].map((url) => fileURLToPath(url));

function refuseWideFolder({ folder, home }: Caller): void {
  const held = [home, tmpdir(), ...SYSTEM, "/var", "/run"].find((path) => isWithin(follow(path).real, folder));
  if (held) throw new Error(`The command could change all of ${held}. Start it in a project's folder.`);
}

/** What not everyone may read, which for root would be every key of the machine. */
function privateIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (entry.isSymbolicLink()) return [];
    const path = join(folder, entry.name);
    const open = entry.isDirectory() ? 0o005 : 0o004;
    if (((statsOf(path)?.mode ?? 0) & open) !== open) return [path];
    return entry.isDirectory() ? privateIn(path) : [];
  });
}

/** Read-only does not keep anyone from connecting. Linux lists them, which spares a look through the whole system. */
function boundSockets(): string[] {
  const paths = textOf("/proc/net/unix")?.match(/(?<= \d+ )\/.*/g) ?? [];
  return [...new Set(paths)].map((path) => follow(path).real).filter((path) => statsOf(path)?.isSocket());
}

export function planFiles(command: string, { mounts, readOnly, hidden }: Containment, caller: Caller): Files {
  const { folder, home, env } = caller;
  refuseWideFolder(caller);
  for (const { path } of mounts) {
    if (!statsOf(follow(path).real)) throw new Error(`cannot mount ${path}: there is no such file or folder`);
  }
  const asked = [folder, ...mounts.filter(({ writable }) => writable).map(({ path }) => path)];
  const real = asked.map((path) => follow(path).real);
  const git = gitConfig(findProgram("git", env, real), env);
  const view = new View([...asked, ...outsideRepository(folder, git)]);

  const toolchains = findToolchains(command, env, home, view.writable);
  for (const path of [...SYSTEM, ...OWN_CODE, ...toolchains.paths]) {
    if (statsOf(follow(path).real) && isBeyond(path, view.writable)) view.show(path);
  }
  for (const { path, writable } of mounts) if (!writable) view.show(path);
  for (const [path, text] of installedSettings(toolchains.prefixes)) {
    if (view.accessTo(follow(path).real) === "read") view.replace(path, text);
  }

  const mounted = mounts.map(({ path }) => follow(path).real);
  const found = survey([...view.writable, ...mounted]);
  const secrets = [...privateIn(follow("/etc").real), ...boundSockets()].filter((path) => !mounted.includes(path));
  for (const path of [...hidden, ...found.hidden, ...secrets]) view.hide(path);
  for (const path of readOnly) view.protect(path);
  protectRepositories(view, found, git, home);
  const gitSettings = protectSettings(view, folder, git, home);
  if (view.accessTo(folder) !== "write") {
    throw new Error(
      "The working folder must be writable, and manifests, hooks and state must not be. Give them a folder of their own.",
    );
  }
  return { view, found, git, gitSettings, variables: toolchains.variables };
}

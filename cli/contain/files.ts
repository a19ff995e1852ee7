// Decides what the command may read and write.

import { mkdirSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { namedFile, packageFile } from "../../lib/package.ts";
import { checkoutsAbove, projectFolders } from "../manifests/outside-project.ts";
import { findProgram, follow, isBeyond, isWithin, isWithinAny, statsOf, textOf } from "../paths.ts";
import { type Containment, writablePaths } from "./containment.ts";
import { outsideRepository, protectRepositories, protectSettings } from "./git.ts";
import { gitConfig, type Setting } from "./git-config.ts";
import { homeSettings, installedSettings } from "./settings.ts";
import { type Survey, survey } from "./survey.ts";
import { findToolchains, SYSTEM } from "./toolchains.ts";
import { View } from "./view.ts";

/** Where and as whom `run` was started. The paths are real. */
export interface Caller {
  folder: string;
  home: string;
  env: NodeJS.ProcessEnv;
}

export type Paths = Pick<Containment, "mounts" | "readOnly" | "hidden">;

export interface Files {
  view: View;
  /** The checkout and the mounts. */
  shared: string[];
  found: Survey;
  /** The program. */
  git?: string;
  gitSettings: Setting[];
  /** Those that lead to the toolchains. */
  variables: Record<string, string>;
}

const OWN_PACKAGE = namedFile("#package");
const OWN_CODE = [packageFile("dist"), OWN_PACKAGE, process.execPath];
/** The sandbox has its own. */
const RESERVED = ["/proc", "/dev", "/sandbox"];
/** Under the home. They stay hidden when a folder above them is shown. */
const KEYS = [
  ".ssh",
  ".gnupg",
  ".aws",
  ".azure",
  ".kube",
  ".docker",
  ".netrc",
  ".git-credentials",
  ".npmrc",
  ".pypirc",
].concat([
  ".config/gh",
  ".config/gcloud",
  ".config/git/credentials",
  ".cargo/credentials.toml",
  ".local/share/keyrings",
]);

/** Where Node looks for what `run` loads, which it still does while the command runs. */
function moduleFolders(folder = dirname(OWN_PACKAGE)): string[] {
  const own = basename(folder) === "node_modules" ? [] : [join(folder, "node_modules")];
  return folder === "/" ? own : [...moduleFolders(dirname(folder)), ...own];
}

/** What the folder holds that is no project's. */
const tooMuchIn = (folder: string, home: string): string | undefined =>
  [home, tmpdir(), ...SYSTEM, ...RESERVED, "/var", "/run"].find((any) => isWithin(follow(any).real, folder));

/** The top of the checkout, or else the folder itself. A home that is a checkout of dotfiles does not count. */
function checkoutOf({ folder, home }: Caller): string {
  const [top = folder] = checkoutsAbove(folder);
  return tooMuchIn(top, home) || statsOf(join(top, ".git"))?.uid !== process.getuid?.() ? folder : top;
}

/** Refuses what no sandbox can be built around, and returns the paths that are to be writable. */
export function checkPaths({ mounts, readOnly, hidden }: Paths, { folder, home }: Caller): string[] {
  for (const { path } of mounts) {
    const { real } = follow(path);
    if (!statsOf(real)) throw new Error(`cannot mount ${path}: there is no such file or folder`);
    const own = RESERVED.find((reserved) => isWithin(real, reserved) || isWithin(reserved, real));
    if (own) throw new Error(`cannot mount ${path}: the sandbox has its own ${own}`);
  }
  const writable = [folder, ...writablePaths(mounts)];
  const view = new View(writable);
  for (const path of view.writable) {
    const wide = tooMuchIn(path, home);
    const advice = path === folder ? "Start it in a project's folder." : "Mount less, or leave out :rw.";
    if (wide) throw new Error(`The command could change all of ${wide}. ${advice}`);
  }
  for (const path of [...mounts.map(({ path }) => path), ...readOnly, ...hidden]) view.settled(path);
  return writable;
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

function requireWritable(view: View, folder: string): void {
  if (!view.isShown(folder) || view.accessTo(folder) !== "write") {
    throw new Error(
      "The working folder must be writable, and manifests, hooks, keys and state must not be. Give them a folder of their own.",
    );
  }
}

export function planFiles(command: string, paths: Paths, caller: Caller): Files {
  const { mounts, readOnly, hidden } = paths;
  const { folder, home, env } = caller;
  const asked = checkPaths(paths, caller);
  const program = findProgram("git", env, projectFolders(env, asked));
  const git = gitConfig(program, env);
  const top = checkoutOf(caller);
  const above = top !== folder && statsOf(join(top, ".git"))?.isDirectory() ? [join(top, ".git")] : [];
  const view = new View([...asked, ...above, ...outsideRepository(top, git)]);
  // git would take the files that it cannot see for deleted.
  if (!view.isShown(top)) view.show(top);

  const toolchains = findToolchains(command, env, home, projectFolders(env, view.writable));
  for (const path of [...SYSTEM, ...OWN_CODE, ...toolchains.paths]) {
    if (statsOf(follow(path).real) && isBeyond(path, view.writable)) view.show(path);
  }
  for (const { path, writable } of mounts) if (!writable) view.show(path);
  for (const [path, text] of installedSettings(toolchains.prefixes)) {
    if (view.accessTo(follow(path).real) === "read") view.replace(path, text);
  }

  const mounted = mounts.map(({ path }) => follow(path).real);
  const shared = [...view.writable, ...mounted, top];
  const found = survey(shared);
  const keys = KEYS.map((path) => follow(join(home, path)).real);
  const unasked = [...privateIn(follow("/etc").real), ...boundSockets(), ...keys, ...found.closed];
  for (const path of [...hidden, ...found.hidden, ...unasked.filter((any) => !mounted.includes(any))]) view.hide(path);
  const unseen = mounted.find((path) => !view.isShown(path));
  if (unseen) throw new Error(`cannot mount ${unseen}: it is part of a folder that holds keys or a gate's state`);
  for (const { path, text } of homeSettings(home, [])) {
    const { real } = follow(join(home, path));
    if (isWithinAny(dirname(real), mounted) && !mounted.includes(real) && view.isShown(real)) view.replace(real, text);
  }
  for (const path of readOnly) view.hold(path);
  // Also now, so that the usual refusals leave no placeholder behind.
  requireWritable(view, folder);
  for (const path of moduleFolders()) {
    if (!statsOf(follow(path).real) && view.accessTo(path) === "write") mkdirSync(path);
    view.protect(path);
  }
  for (const path of OWN_CODE) view.protect(path);
  protectRepositories(found, { view, git, home });
  const gitSettings = protectSettings(folder, { view, git, home });
  requireWritable(view, folder);
  return { view, shared, found, git: program, gitSettings, variables: toolchains.variables };
}

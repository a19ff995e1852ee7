// git runs what a repository's settings and hooks name, and the user runs git outside the sandbox.
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { checkoutsAbove } from "../manifests/outside-project.ts";
import { follow, isWithin, statsOf, textOf } from "../paths.ts";
import type { GitConfig, Setting } from "./git-config.ts";
import { withoutLogins } from "./settings.ts";
import type { Survey } from "./survey.ts";
import type { View } from "./view.ts";

/** `commondir` names the folder that settings and hooks come from. This one names its own, and so keeps the place. */
export const OWN_FOLDER = "./\n";

/** Where one of git's one-line files leads. Undefined if git might read it otherwise. */
export function pointer(file: string): ReturnType<typeof follow> | undefined {
  const line = basename(file).toLowerCase() === ".git" ? /^gitdir: ([^\0\r\n]+)[\r\n]*$/ : /^([^\0\r\n]+)[\r\n]*$/;
  const text = line.exec(textOf(file) ?? "")?.[1];
  return text ? follow(isAbsolute(text) ? text : `${dirname(file)}/${text}`) : undefined;
}

const pointedTo = (file: string): string | undefined => pointer(file)?.real;

/** The folder that holds the settings and hooks for a `.git` of any kind. */
export function commonFolder(dotGit: string): string {
  const own = pointedTo(dotGit) ?? dotGit;
  return pointedTo(join(own, "commondir")) ?? own;
}

/**
 * The repository of a worktree or a submodule, which lies outside its folder. An earlier run may have written the
 * `.git` file, so the repository must name this folder too.
 */
export function outsideRepository(folder: string, git: GitConfig): string[] {
  const own = pointedTo(join(folder, ".git"));
  if (!own || isWithin(own, folder) || isWithin(folder, own)) return [];
  if (basename(dirname(own)) === "worktrees" && pointedTo(join(own, "gitdir")) === join(folder, ".git")) {
    const common = dirname(dirname(own));
    return commonFolder(own) === common ? [common] : [];
  }
  const config = join(own, "config");
  const worktree = textOf(config) && git(["--file", config])?.findLast(({ key }) => key === "core.worktree")?.value;
  return worktree && resolve(own, worktree) === folder ? [own] : [];
}

interface Context {
  view: View;
  git: GitConfig;
  home: string;
}

/** Holds a file of settings and all that it names, whether or not an include's condition is met now. */
function holdSettings(file: string, worktrees: string[], context: Context, seen = new Set<string>()): void {
  const { view, git, home } = context;
  const { real } = follow(file);
  view.hold(file, "");
  if (seen.has(real) || !/include|hookspath/i.test(textOf(file) ?? "")) return;
  seen.add(real);
  for (const { key, value } of git(["--file", file]) ?? []) {
    const path = value?.replace(/^~(?=\/)/, home);
    if (path && /^include(if\..*)?\.path$/.test(key))
      holdSettings(resolve(dirname(file), path), worktrees, context, seen);
    // Husky's hooks only start the scripts in the folder above theirs.
    if (path && key === "core.hookspath")
      for (const top of worktrees) view.hold(resolve(top, path).replace(/(?<=\.husky)\/_$/, ""));
  }
}

export function protectRepositories(found: Survey, context: Context): void {
  const { view } = context;
  for (const path of found.gitPointers) view.protect(path);
  const dotGits = [...found.gitPointers, ...found.gitFolders.filter((path) => basename(path) === ".git")];
  const commons = dotGits.map(commonFolder);
  for (const folder of found.gitFolders.filter((path) => view.accessTo(path) === "write")) {
    view.hold(join(folder, "commondir"), OWN_FOLDER);
    view.protect(join(folder, "gitdir"));
    const common = commonFolder(folder);
    const config = join(common, "config");
    const text = textOf(config) ?? "";
    const worktrees = dotGits.filter((_, index) => commons[index] === common).map(dirname);
    if (/worktreeconfig/i.test(text)) holdSettings(join(folder, "config.worktree"), worktrees, context);
    if (common !== folder) continue;
    holdSettings(config, worktrees, context);
    view.hold(join(folder, "hooks"));
  }
  for (const config of found.gitFolders.map((folder) => join(folder, "config"))) {
    const text = textOf(config) ?? "";
    const clean = withoutLogins(text).replace(/^\s*extraheader\s*=.*/gim, "");
    if (clean !== text && view.isShown(follow(config).real)) view.replace(config, clean);
  }
}

/** Protects the settings that hold in the working folder, the user's own included, and returns them. */
export function protectSettings(folder: string, context: Context): Setting[] {
  const checkouts = checkoutsAbove(folder);
  // git names the repository's file from the top of the checkout. Without one, it could take the folder for a bare one.
  const settings = context.git([], { cwd: checkouts[0] ?? "/" }) ?? [];
  const outer = checkouts.map((top) => join(commonFolder(join(top, ".git")), "config"));
  for (const file of new Set([...settings.map(({ file }) => file), ...outer])) {
    if (statsOf(file)) holdSettings(file, checkouts, context);
  }
  return settings;
}

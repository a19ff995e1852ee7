// git runs what a repository's settings and hooks name, and the user runs git outside the sandbox.
import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { UrlPattern } from "../../lib/policy/model/config.ts";
import type { HomeFile } from "./containment.ts";
import { follow, isBeyond, isWithin, statsOf, textOf } from "./paths.ts";
import { withoutLogins } from "./settings.ts";
import type { Survey } from "./survey.ts";
import type { View } from "./view.ts";

export interface Setting {
  file: string;
  key: string;
  value: string;
}

/** Runs `git config`, which itself runs nothing. Gives no output where there is no git. */
export type GitConfig = (args: string[], cwd?: string) => string;

const PATIENCE_MS = 5000;

export function gitConfig(program: string | undefined, env: NodeJS.ProcessEnv): GitConfig {
  return (args, cwd = "/") =>
    (program && spawnSync(program, ["config", ...args], { cwd, env, encoding: "utf8", timeout: PATIENCE_MS }).stdout) ||
    "";
}

export function settingsIn(git: GitConfig, args: string[], cwd = "/"): Setting[] {
  const listed = git([...args, "--list", "--show-origin", "-z"], cwd).matchAll(/([^\0]*)\0([^\n\0]*)\n?([^\0]*)\0/g);
  return [...listed].map(([, origin = "", key = "", value = ""]) => ({
    file: resolve(cwd, origin.replace(/^file:/, "")),
    key,
    value,
  }));
}

/** The path that one of git's one-line files names. */
export function pointedTo(file: string): string | undefined {
  const text = textOf(file)?.replace(/^gitdir: |[\r\n]+$/g, "");
  return text ? follow(resolve(dirname(file), text)).real : undefined;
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
    return pointedTo(join(own, "commondir")) === common ? [common] : [];
  }
  const worktree = git(["--file", join(own, "config"), "core.worktree"]).trimEnd();
  return worktree && resolve(own, worktree) === folder ? [own] : [];
}

/** Only what exists can be read-only. With no text, it is a folder. */
function hold(view: View, path: string, text?: string): void {
  // First for its refusal of a link, through which something would be made elsewhere.
  view.protect(path);
  const { real } = follow(path);
  if (view.accessTo(real) !== "write") return;
  mkdirSync(text === undefined ? real : dirname(real), { recursive: true });
  if (text !== undefined) writeFileSync(real, text, { flag: "wx" });
  view.protect(real);
}

function holdHooks(view: View, folder: string): void {
  hold(view, folder);
  if (!statsOf(folder)?.isDirectory()) return;
  for (const name of readdirSync(folder)) view.protect(join(folder, name));
}

function holdNamed(view: View, settings: Setting[], worktree: string, home: string): void {
  for (const { file, key, value } of settings) {
    const path = value.replace(/^~(?=\/)/, home);
    if (/^include(if\..*)?\.path$/.test(key) && path) hold(view, resolve(dirname(file), path), "");
    if (key === "core.hookspath" && path) holdHooks(view, resolve(worktree, path));
  }
}

export function protectRepositories(view: View, found: Survey, git: GitConfig, home: string): void {
  for (const pointer of found.gitPointers) view.protect(pointer);
  for (const folder of found.gitFolders.filter((path) => view.accessTo(path) === "write")) {
    const config = join(folder, "config");
    // This file names the folder that settings and hooks come from. One that names its own folder changes nothing.
    hold(view, join(folder, "commondir"), "./\n");
    const common = pointedTo(join(folder, "commondir")) ?? folder;
    if (/worktreeconfig/i.test(textOf(join(common, "config")) ?? "")) hold(view, `${config}.worktree`, "");
    view.protect(join(folder, "gitdir"));
    if (common !== folder) continue;
    hold(view, config, "");
    holdHooks(view, join(folder, "hooks"));
    const text = textOf(config) ?? "";
    if (/include|hookspath/i.test(text))
      holdNamed(view, settingsIn(git, ["--file", config, "--includes"]), dirname(folder), home);
    const clean = withoutLogins(text).replace(/^\s*extraheader\s*=.*/gim, "");
    if (clean !== text) view.replace(config, clean);
  }
}

/** Protects what the settings of the working folder name, the user's own included, and returns those settings. */
export function protectSettings(view: View, folder: string, git: GitConfig, home: string): Setting[] {
  const settings = settingsIn(git, [], folder);
  const inRepository = statsOf(join(folder, ".git")) !== undefined;
  const isOwn = ({ file }: Setting): boolean => inRepository || isBeyond(file, view.writable);
  holdNamed(view, inRepository ? settings : [], folder, home);
  return settings.filter(isOwn);
}

const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/** git's settings in the private home. */
export function gitSettings(user: Setting[], apps: UrlPattern[]): HomeFile {
  const kept = user
    .filter(({ key }) => /^(user\.(name|email)|init\.defaultbranch|pull\.rebase|core\.autocrlf)$/.test(key))
    .map(({ key, value }) => `[${key.replace(".", "]\n\t")} = ${quoted(value)}`);
  const hosts = new Set(apps.filter(({ scheme, port }) => scheme === "https" && port === 443).map(({ host }) => host));
  const overHttps = [...hosts].flatMap((host) => [
    `[url ${quoted(`https://${host}/`)}]`,
    ...[`git@${host}:`, `git@${host}:/`, `ssh://git@${host}/`, `ssh://git@${host}:22/`].map(
      (remote) => `\tinsteadOf = ${quoted(remote)}`,
    ),
  ]);
  // A branch's upstream cannot be recorded, since the repository's settings are read-only.
  const noUpstream = ["[push]\n\tdefault = current", "[branch]\n\tautoSetupMerge = false"];
  return { path: ".config/git/config", text: `${[...kept, ...overHttps, ...noUpstream].join("\n")}\n` };
}

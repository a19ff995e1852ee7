// Only what exists can be read-only, so a command can still make a repository, with hooks and settings of its own.
// Once it has ended, whatever git would run from there is set aside. Nothing is deleted.
import { randomBytes } from "node:crypto";
import { chmodSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { follow, identityOf, isWithinAny, statsOf, textOf } from "../paths.ts";
import { commonFolder, pointer } from "./git.ts";
import { configText, type GitConfig, type Setting } from "./git-config.ts";
import { type Survey, survey } from "./survey.ts";

/** What a sandbox began with. */
export interface Before {
  folder: string;
  writable: string[];
  /** The identity of each path that was read-only inside a writable one, or hidden inside a shared one. */
  held: Record<string, string | undefined>;
  /** The text of each of the repositories' files that can name a program. */
  texts: Record<string, string | undefined>;
}

const CONFIGS = ["config", "config.worktree"];
/** What `git rebase --continue` and its like go by, and how each would name a program or another repository. */
const PLANS: Record<string, RegExp> = {
  "rebase-merge/git-rebase-todo": /^\s*(x|exec)\s/m,
  "rebase-merge/strategy": /\//,
  "objects/info/alternates": /./,
  "sequencer/opts": /[/\\]/,
};
/** What git writes by itself in a new repository, and the like. */
const HARMLESS = new RegExp(
  `^(${[
    "core\\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf)",
    "core\\.sparsecheckout(cone)?|index\\.sparse|extensions\\.(objectformat|refstorage|worktreeconfig|relativeworktrees)",
    "user\\.(name|email)|pull\\.(rebase|ff)|push\\.(default|autosetupremote)|lfs\\.repositoryformatversion",
    "branch\\..*\\.(merge|rebase|description|[\\w-]+-(merge-base|base-branch|owner-number))",
    "remote\\..*\\.(fetch|tagopt|promisor|partialclonefilter|gh-resolved)|submodule\\..*\\.active",
  ].join("|")})$`,
);

export function textsIn({ gitFolders }: Survey): Before["texts"] {
  const files = gitFolders.flatMap((folder) => [...CONFIGS, ...Object.keys(PLANS)].map((name) => join(folder, name)));
  return Object.fromEntries(files.map((file) => [file, textOf(file)]));
}

/** What is harmless only in some repositories. */
interface Leeway {
  mayNameRemotes?: boolean;
  mayWorkIn?(path: string): boolean;
}

function isHarmless({ key, value = "" }: Setting, { mayNameRemotes = false, mayWorkIn }: Leeway): boolean {
  if (key === "core.worktree") return mayWorkIn?.(value) ?? false;
  if (/^branch\..*\.(push)?remote$/.test(key)) return /^(\.|[\w-]+)$/.test(value);
  if (/^(remote|submodule)\..*\.url$/.test(key)) return mayNameRemotes && /^(https:\/\/|(ssh:\/\/)?git@)\w/.test(value);
  return HARMLESS.test(key);
}

export const isConfig = (path: string, { texts }: Before): boolean => path in texts && CONFIGS.includes(basename(path));

/** Those of a file's settings that it began with or that are harmless, and whether it has no others. */
export function harmlessSettings(
  file: string,
  { texts }: Before,
  git: GitConfig,
  leeway: Leeway = {},
): { settings: Setting[]; all: boolean } {
  const text = textOf(file);
  if (text !== undefined && text === texts[file]) return { settings: [], all: true };
  const parse = (input?: string): Setting[] | undefined =>
    input === undefined ? undefined : git(["--file", "-"], { input });
  const [known = [], now] = [parse(texts[file]), parse(text)];
  const isKnown = ({ key, value }: Setting): boolean => known.some((old) => old.key === key && old.value === value);
  const settings = now?.filter((setting) => isKnown(setting) || isHarmless(setting, leeway)) ?? known;
  return { settings, all: settings.length === now?.length };
}

/** The command may have taken away the rights that it takes to look into a folder, or to change it. */
function unlock(folder: string): boolean {
  const stats = statsOf(folder);
  if (!stats?.isDirectory() || stats.uid !== process.getuid?.() || (stats.mode & 0o700) === 0o700) return false;
  chmodSync(folder, stats.mode | 0o700);
  return true;
}

/** Returns the new name. Where a link is on the way it goes instead, since it may lead anywhere. */
function setAside(path: string): string {
  const moved = follow(path).links[0]?.path ?? path;
  const name = `${moved}.untrusted-${randomBytes(3).toString("hex")}`;
  unlock(dirname(moved));
  renameSync(moved, name);
  return name;
}

/** A path that git goes by. `isSafe` is asked only about a plain file or folder that the command could write. */
interface Check {
  path: string;
  isSafe(): boolean;
  /** What takes its place once it is set aside. */
  rest?(): string;
}

type Repositories = Pick<Survey, "gitFolders" | "gitPointers">;

function checksOf({ gitFolders, gitPointers }: Repositories, before: Before, git: GitConfig): Check[] {
  const { folder: working, texts } = before;
  function ofPointer(path: string): Check {
    function isSafe(): boolean {
      const { real = "", links = [] } = pointer(path) ?? {};
      return links.length === 0 && gitFolders.includes(real);
    }
    return { path, isSafe };
  }
  function ofConfig(path: string): Check {
    let kept: Setting[] = [];
    /** A submodule names the folder whose `.git` leads to it. In any other, git would find repositories unseen. */
    function mayWorkIn(tree: string): boolean {
      const { real, links } = follow(isAbsolute(tree) ? tree : `${dirname(path)}/${tree}`);
      const dotGit = join(real, ".git");
      return links.length === 0 && gitPointers.includes(dotGit) && pointer(dotGit)?.real === dirname(path);
    }
    function isSafe(): boolean {
      // The next run takes the working folder's remotes for the user's word on where it may push.
      const isOwn = dirname(path) === commonFolder(join(working, ".git"));
      const mayNameRemotes = !isOwn && !(join(dirname(path), "config") in texts);
      const { all, settings } = harmlessSettings(path, before, git, { mayNameRemotes, mayWorkIn });
      kept = settings;
      return all;
    }
    return { path, isSafe, rest: () => configText(kept) };
  }
  const ofHooks = (path: string): Check => ({
    path,
    isSafe: () => readdirSync(path).every((name) => name.endsWith(".sample")),
  });
  function ofPlan(path: string, naming: RegExp): Check {
    function isSafe(): boolean {
      const text = textOf(path);
      return text !== undefined && (text === texts[path] || !naming.test(text));
    }
    return { path, isSafe };
  }
  return [
    ...[...gitPointers, ...gitFolders.map((folder) => join(folder, "commondir"))].map(ofPointer),
    ...gitFolders.flatMap((folder) => [
      ...CONFIGS.map((name) => ofConfig(join(folder, name))),
      ofHooks(join(folder, "hooks")),
      ...Object.entries(PLANS).map(([name, naming]) => ofPlan(join(folder, name), naming)),
    ]),
  ];
}

const fails = ({ path, isSafe }: Check): boolean =>
  statsOf(path) !== undefined && (follow(path).links.length > 0 || !isSafe());

/** Changes nothing, so it can be asked while the command runs. */
export function firstUnsafe(found: Repositories, before: Before, git: GitConfig): string | undefined {
  return checksOf(found, before, git).find((check) => {
    const { path } = check;
    if (path in before.held && identityOf(path) === before.held[path]) return false;
    try {
      // Twice, since a file that is deleted while it is read fails too.
      return fails(check) && fails(check);
    } catch {
      return statsOf(path) !== undefined;
    }
  })?.path;
}

/** Returns what the user must be told. */
export function disarm(before: Before, git: GitConfig): string[] {
  const { writable, held, texts } = before;
  const notes: string[] = [];
  const intact = Object.keys(held).filter((path) => identityOf(path) === held[path]);
  const isOpen = (path: string): boolean => !isWithinAny(path, intact);
  let found = survey(writable);
  while (found.closed.filter(isOpen).filter(unlock).length > 0) found = survey(writable);
  for (const path of found.closed.filter(isOpen))
    notes.push(`Cannot look for repositories in ${path}. Run no git there.`);

  for (const check of checksOf(found, before, git)) {
    const { path, rest } = check;
    try {
      if (!isOpen(path) || !fails(check)) continue;
      notes.push(`git would have followed ${path}, which changed during the run. It is kept as ${setAside(path)}.`);
      if (rest) writeFileSync(path, rest(), { flag: "wx" });
    } catch (error) {
      notes.push(`Look at ${path} before you run git there: ${(error as Error).message}`);
    }
  }

  // A mount ends when its file is replaced from outside, as editors and git do.
  const exposed = Object.keys(held).filter((path) => isOpen(path) && !(path in texts) && statsOf(path)?.isFile());
  return [
    ...notes,
    ...exposed.map((path) => `${path} was replaced during the run, which ended its protection. Check it.`),
  ];
}

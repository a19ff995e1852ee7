// `git status` enters each repository that a checkout's index names, and a prompt or an editor runs it unasked. So a new
// repository that git would reach from the user's own cannot wait for the end of the run.
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { LRUCache } from "lru-cache";
import { follow, isWithin, statsOf } from "../paths.ts";
import { type Before, firstUnsafe } from "./disarm.ts";
import { commonFolder, pointer } from "./git.ts";
import { type GitConfig, gitConfig, PATIENCE_MS } from "./git-config.ts";
import type { Survey } from "./survey.ts";
import { POLL_MS } from "./watch.ts";

const MAX_GITLINKS = 4096;
const MAX_LISTING_BYTES = 2 ** 28;
/** git reads only these bits of a mode. */
const GITLINK = /(?<=^|\0)[0-7]*[1357]6[0-7]{4} \w+ \d\t([^\0]*)/g;

const ownFolder = (top: string): string => (pointer(join(top, ".git")) ?? follow(join(top, ".git"))).real;

/** Changes with the index, which may be in several files. Empty if there is none. */
function indexVersion(folder: string): string {
  let names = ["index"];
  try {
    names = names.concat(readdirSync(folder).filter((name) => name.startsWith("sharedindex.")));
  } catch {
    // git needs no right to list the folder.
  }
  const files = names.flatMap((name) => statsOf(follow(join(folder, name)).real) ?? []);
  return files.map(({ ino, size, ctimeMs }) => `${ino} ${size} ${ctimeMs}`).join();
}

/** Undefined if they cannot be told. git gets its settings from `trusted`, and never from beside the index. */
async function gitlinksIn(
  folder: string,
  trusted: string,
  git: string,
  signal: AbortSignal,
): Promise<string[] | undefined> {
  const env = { GIT_DIR: trusted, GIT_INDEX_FILE: join(folder, "index"), GIT_ALLOW_PROTOCOL: "" };
  const options = {
    cwd: "/",
    env: { ...env, GIT_WORK_TREE: "/" },
    signal,
    timeout: PATIENCE_MS,
    maxBuffer: MAX_LISTING_BYTES,
  };
  const args = ["-c", "core.fsmonitor=", "ls-files", "--stage", "-z"];
  const listing = await promisify(execFile)(git, args, options).catch(() => undefined);
  const paths = listing && [...listing.stdout.matchAll(GITLINK)].map(([, path = ""]) => path);
  // A name that is not UTF-8 is read as another.
  return paths && paths.length <= MAX_GITLINKS && !paths.join().includes("\uFFFD") ? paths : undefined;
}

/** What git could take for a repository when it starts in the folder, less what the sandbox began with. */
function newRepositoriesAt(top: string, known: Set<string>): Pick<Survey, "gitFolders" | "gitPointers"> {
  const dotGit = join(top, ".git");
  const has = (name: string): boolean => statsOf(join(top, name)) !== undefined;
  const isBare = has("HEAD") && (has("objects") || has("commondir"));
  const folders = [...(has(".git") ? [ownFolder(top), commonFolder(dotGit)] : []), ...(isBare ? [top] : [])];
  if (folders.every((folder) => known.has(folder))) return { gitFolders: [], gitPointers: [] };
  return { gitFolders: [...new Set(folders)], gitPointers: statsOf(dotGit)?.isDirectory() ? [] : [dotGit] };
}

/** Resolves to the first path through which git, run in a checkout that was there, would start the command's program. */
export async function firstReached(
  found: Survey,
  before: Before,
  program: string,
  ended: AbortSignal,
): Promise<string> {
  const dotGits = [...found.gitPointers, ...found.gitFolders.filter((path) => basename(path) === ".git")];
  const roots = dotGits.map(dirname).map((top) => [top, ownFolder(top)] as const);
  const known = new Set([...found.gitFolders, ...roots.map(([, folder]) => folder), ...dotGits.map(commonFolder)]);
  const around = roots.find(([top]) => isWithin(before.folder, top));
  if (around && !dotGits.includes(join(before.folder, ".git"))) roots.push([before.folder, around[1]]);
  const original = new Map(roots.map(([, folder]) => [folder, indexVersion(folder)]));
  const listed = new Map<string, { version: string; paths?: string[] }>();
  const read = gitConfig(program, {});
  const parsed = new LRUCache<string, { settings: ReturnType<GitConfig> }>({
    max: MAX_GITLINKS,
    memoMethod: (input) => ({ settings: read(["--file", "-"], { input }) }),
  });
  const git: GitConfig = (_, { input = "" } = {}) => parsed.memo(input).settings;

  for (;;) {
    const tops = new Map(roots);
    for (const [top, trusted] of tops) {
      const unsafe = firstUnsafe(newRepositoriesAt(top, known), before, git);
      if (unsafe) return unsafe;
      const folder = ownFolder(top);
      const version = indexVersion(folder);
      if (version && listed.get(folder)?.version !== version)
        listed.set(folder, { version, paths: await gitlinksIn(folder, trusted, program, ended) });
      const { paths } = (version && listed.get(folder)) || { paths: [] };
      // One that git could not read at the start, such as a test's fixture, is not the command's doing.
      if (!paths && original.get(folder) !== version && indexVersion(folder) === version) return join(folder, "index");
      for (const { real, links } of (paths ?? []).map((path) => follow(join(top, path))))
        if (links.length === 0 && !tops.has(real)) tops.set(real, trusted);
    }
    await delay(POLL_MS, undefined, { signal: ended });
  }
}

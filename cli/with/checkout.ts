// The repositories that the working folder's remotes name. git never runs in the checkout, and is given one file to read.
import { execFile } from "node:child_process";
import { lstat, readFile, realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { checkoutsAbove, outsideProject } from "../manifests/outside-project.ts";
import { isWithin } from "../paths.ts";

export interface Repository {
  host: string;
  owner: string;
  repo: string;
}

const PATIENCE_MS = 10_000;
const URL_FORM = /^(?:https?|ssh|git|git\+ssh|ssh\+git):\/\/(?:[^/?#\\]*@)?([^/:@]+)(?::\d*)?\/(.*)$/is;
const SCP_FORM = /^(?:[^/:]*@)?([^/:@]+):\/?(.*)$/s;
/** No forge allows more in a name, so no name can leave its string in a condition. */
const PATH = /^([\w.-]{1,100})\/([\w.-]{1,100}?)(?:\.git)?\/?$/;

export function parseRemote(url: string): Repository | undefined {
  const [, host, path = ""] = URL_FORM.exec(url) ?? SCP_FORM.exec(url) ?? [];
  const [, owner, repo] = PATH.exec(path) ?? [];
  if (!host || !owner || !repo) return undefined;
  return { host: host.toLowerCase().replace(/^(www|ssh)\./, ""), owner: owner.toLowerCase(), repo: repo.toLowerCase() };
}

async function git(args: string[], env: NodeJS.ProcessEnv): Promise<string> {
  return (await promisify(execFile)("git", args, { ...outsideProject(env), timeout: PATIENCE_MS })).stdout;
}

/** The values of the keys that match. An include could name a file that the agent writes. */
async function settings(file: string, keys: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  if (!(await lstat(file)).isFile()) return [];
  const entries = await git(["config", "--file", file, "--no-includes", "--null", "--get-regexp", keys], env);
  return entries.split("\0").flatMap((entry) => /\n(.+)/s.exec(entry)?.[1] ?? []);
}

/** A .git that is a file could be an agent's, so it counts only if the repository that it names points back at it. */
async function configOf(top: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const dotGit = join(top, ".git");
  const stats = await lstat(dotGit);
  if (!stats.isFile()) return stats.isDirectory() ? join(dotGit, "config") : undefined;
  const folder = await realpath(resolve(top, (await readFile(dotGit, "utf8")).replace(/^gitdir: /, "").trim()));
  if (isWithin(folder, top)) return undefined;
  if (basename(dirname(folder)) === "worktrees") {
    const back = await realpath(resolve(folder, (await readFile(join(folder, "gitdir"), "utf8")).trim()));
    return back === dotGit ? join(folder, "../../config") : undefined;
  }
  const [submodule] = await settings(join(folder, "config"), "^core\\.worktree$", env);
  return submodule && resolve(folder, submodule) === top ? join(folder, "config") : undefined;
}

async function remoteUrls(top: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  const config = await configOf(top, env);
  const written = config ? await settings(config, "^remote\\..*\\.(push)?url$", env) : [];
  // This applies the user's insteadOf, and connects to nothing.
  const expand = async (url: string): Promise<string> => (await git(["ls-remote", "--get-url", "--", url], env)).trim();
  const urls = [];
  for (const url of written) urls.push(url, await expand(url));
  return urls;
}

/** None outside a checkout, or if it cannot be read. */
export async function findRepositories(env: NodeJS.ProcessEnv): Promise<Repository[]> {
  const [top] = checkoutsAbove(process.cwd());
  const urls = top ? await remoteUrls(top, env).catch(() => []) : [];
  const found = urls.flatMap((url) => parseRemote(url) ?? []);
  return [...new Map(found.map((any) => [JSON.stringify(any), any])).values()];
}

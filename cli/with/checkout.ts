// The repositories that the working folder's remotes name. git never runs in the checkout, and is given one file to read.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { outsideRepository } from "../contain/git.ts";
import { gitConfig } from "../contain/git-config.ts";
import { checkoutsAbove, outsideProject } from "../manifests/outside-project.ts";
import { statsOf } from "../paths.ts";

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

/** Without includes, which could name a file that the agent writes. */
function writtenUrls(top: string, env: NodeJS.ProcessEnv): string[] {
  const read = gitConfig("git", outsideProject(env).env);
  const dotGit = join(top, ".git");
  const [repository = dotGit] = statsOf(dotGit)?.isFile() ? outsideRepository(top, read) : [];
  const file = join(repository, "config");
  const settings = statsOf(repository)?.isDirectory() && statsOf(file)?.isFile() ? read(["--file", file]) : [];
  return (settings ?? []).flatMap(({ key, value }) => (value && /^remote\..*\.(push)?url$/.test(key) ? value : []));
}

async function remoteUrls(top: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  // This applies the user's insteadOf, and connects to nothing.
  const expand = async (url: string): Promise<string> => (await git(["ls-remote", "--get-url", "--", url], env)).trim();
  const urls = [];
  for (const url of writtenUrls(top, env)) urls.push(url, await expand(url));
  return urls;
}

/** None outside a checkout, or if it cannot be read. */
export async function findRepositories(env: NodeJS.ProcessEnv): Promise<Repository[]> {
  const [top] = checkoutsAbove(process.cwd());
  const urls = top ? await remoteUrls(top, env).catch(() => []) : [];
  const found = urls.flatMap((url) => parseRemote(url) ?? []);
  return [...new Map(found.map((any) => [JSON.stringify(any), any])).values()];
}

// An agent can write in the working folder, so a program that Tidegate runs takes nothing from there.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { follow, isBeyond, isWithin, searchPath } from "../paths.ts";

/** The folder and those above it that have a .git, nearest first. */
export function checkoutsAbove(folder: string): string[] {
  const above = dirname(folder) === folder ? [] : checkoutsAbove(dirname(folder));
  return existsSync(join(folder, ".git")) ? [folder, ...above] : above;
}

/** Where an agent may have written, as real paths. An earlier run may have begun anywhere in the checkout. */
export function projectFolders(env: NodeJS.ProcessEnv, writable: string[] = []): string[] {
  const here = process.cwd();
  const folders = [env.npm_config_local_prefix ?? here, here, ...checkoutsAbove(here), ...writable];
  // From the home folder or above it, everything would look like the project's.
  return folders.map((folder) => follow(folder).real).filter((folder) => !isWithin(follow(homedir()).real, folder));
}

/** Where and with which variables to run a program. `writable` is what a command may change besides the project. */
export function outsideProject(env: NodeJS.ProcessEnv, writable?: string[]): { cwd: string; env: NodeJS.ProcessEnv } {
  const projects = projectFolders(env, writable);
  const isOutside = (path: string): boolean => !isAbsolute(path) || isBeyond(path, projects);
  // Under `npm run` and npx, npm's variables hold what the project's .npmrc says.
  const kept = Object.entries(env).filter(
    ([name, value = ""]) =>
      value.split(delimiter).every(isOutside) && !(env.npm_execpath !== undefined && name.startsWith("npm_")),
  );
  const PATH = env.PATH && searchPath(env).filter(isOutside).join(delimiter);
  return { cwd: "/", env: { ...Object.fromEntries(kept), PATH, NODE_OPTIONS: "" } };
}

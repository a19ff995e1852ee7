// An agent can write in the working folder, so a program that Tidegate runs takes nothing from there.
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

export const isWithin = (folder: string, path: string): boolean => relative(folder, path).split(sep)[0] !== "..";

/** The folder and those above it that have a .git, nearest first. */
export function checkoutsAbove(folder: string): string[] {
  const above = dirname(folder) === folder ? [] : checkoutsAbove(dirname(folder));
  return existsSync(join(folder, ".git")) ? [folder, ...above] : above;
}

function followed(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}

/** Where and with which variables to run a program. An earlier run may have begun anywhere in the checkout. */
export function outsideProject(env: NodeJS.ProcessEnv): { cwd: string; env: NodeJS.ProcessEnv } {
  const here = process.cwd();
  // From the home folder or above it, everything would look like the project's.
  const projects = [resolve(env.npm_config_local_prefix ?? here), here, ...checkoutsAbove(here)].filter(
    (folder) => !isWithin(folder, followed(homedir())),
  );
  const isProjects = (path: string): boolean =>
    isAbsolute(path) && projects.some((folder) => isWithin(folder, path) || isWithin(folder, followed(path)));
  // Under `npm run` and npx, npm's variables hold what the project's .npmrc says.
  const kept = Object.entries(env).filter(
    ([name, value = ""]) =>
      !value.split(delimiter).some(isProjects) && !(env.npm_execpath !== undefined && name.startsWith("npm_")),
  );
  const folders = env.PATH?.split(delimiter).filter((path) => isAbsolute(path) && !isProjects(path));
  return { cwd: "/", env: { ...Object.fromEntries(kept), PATH: folders?.join(delimiter), NODE_OPTIONS: "" } };
}

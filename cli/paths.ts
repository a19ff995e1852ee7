import { accessSync, constants, lstatSync, readFileSync, readlinkSync, type Stats, statSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";

export interface Link {
  path: string;
  target: string;
}

const MAX_LINKS = 40;
const MAX_TEXT_BYTES = 2 ** 20;

export const isWithin = (path: string, folder: string): boolean =>
  folder === "/" || path === folder || path.startsWith(`${folder}/`);

export const isWithinAny = (path: string, folders: string[]): boolean =>
  folders.some((folder) => isWithin(path, folder));

/** Of the entry itself, and not of what a link leads to. Undefined if it is missing or out of reach. */
export function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** Changes when another file takes the path. */
export function identityOf(path: string): string | undefined {
  const stats = statsOf(path);
  return stats && `${stats.dev} ${stats.ino} ${stats.birthtimeMs}`;
}

/** Where a path leads, whether or not that exists, and every link on the way. */
export function follow(path: string): { real: string; links: Link[] } {
  const links: Link[] = [];
  // Not `resolve`, which would take a `..` before the link that precedes it.
  const rest = (isAbsolute(path) ? path : `${process.cwd()}/${path}`).split("/");
  let real = "/";
  for (let name = rest.shift(); name !== undefined; name = rest.shift()) {
    real = join(real, name);
    if (links.length === MAX_LINKS || !statsOf(real)?.isSymbolicLink()) continue;
    const target = readlinkSync(real);
    links.push({ path: real, target });
    rest.unshift(...target.split("/"));
    real = isAbsolute(target) ? "/" : dirname(real);
  }
  return { real, links };
}

/** Undefined for anything but a readable file of modest size: a pipe in its place would hold up the run. */
export function textOf(path: string): string | undefined {
  try {
    const stats = statSync(path);
    return stats.isFile() && stats.size <= MAX_TEXT_BYTES ? readFileSync(path, "utf8") : undefined;
  } catch {
    return undefined;
  }
}

/** Whether a command that may write in these folders has no say in what the path leads to. */
export function isBeyond(path: string, writable: string[]): boolean {
  const { real, links } = follow(path);
  return ![real, ...links.map((link) => link.path)].some((step) => isWithinAny(step, writable));
}

export const searchPath = (env: NodeJS.ProcessEnv): string[] => (env.PATH ?? "").split(delimiter).filter(isAbsolute);

/** Under npx, the PATH begins in the project, where an earlier run may have left a program of that name. */
export function findProgram(name: string, env: NodeJS.ProcessEnv, writable: string[]): string | undefined {
  return searchPath(env)
    .map((folder) => join(folder, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return statSync(path).isFile() && isBeyond(path, writable);
      } catch {
        return false;
      }
    });
}

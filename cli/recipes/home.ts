// Furnishes an agent's private home from the user's own: instructions and harmless settings, and never a credential.
import { isUtf8 } from "node:buffer";
import { readdirSync, readFileSync, type Stats } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { type ParseError, parse as parseJson } from "jsonc-parser";
import { parse as parseToml, stringify as stringifyToml } from "smol-toml";
import { type Containment, type HomeFile, writablePaths } from "../contain/containment.ts";
import { checkoutsAbove, projectFolders } from "../manifests/outside-project.ts";
import { follow, isBeyond, isWithin, statsOf } from "../paths.ts";
import type { AppSource } from "../with/resources.ts";
import { type Recipe, type Settings, type Setup, usersPath } from "./recipe.ts";

type Table = Record<string, unknown>;

const MAX_COPY_BYTES = 2 ** 20;
const LEFT_OUT = /^\.|^node_modules$/;

const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);

function merged(under: unknown, over: unknown): unknown {
  if (!isTable(under) || !isTable(over)) return over === undefined ? under : over;
  return Object.fromEntries(Object.keys({ ...under, ...over }).map((key) => [key, merged(under[key], over[key])]));
}

function only(value: unknown, [key, ...rest]: string[]): unknown {
  if (key === undefined) return value;
  const inner = isTable(value) ? only(value[key], rest) : undefined;
  return inner === undefined ? undefined : { [key]: inner };
}

/** Nothing if a link on the way lies where an agent may have put it, to lead to the user's keys. */
function usersFile(path: string, writable: string[]): Stats | undefined {
  const { real, links } = follow(path);
  const home = follow(homedir()).real;
  const planted = links.some(
    ({ path }) =>
      !isBeyond(dirname(path), writable) || checkoutsAbove(dirname(path)).some((top) => !isWithin(home, top)),
  );
  return planted ? undefined : statsOf(real);
}

function copies(path: string, from: string, writable: string[], above: string[] = []): HomeFile[] {
  const stats = usersFile(from, writable);
  const { real } = follow(from);
  if (stats?.isDirectory() && !above.includes(real)) {
    const names = readdirSync(from).filter((name) => !LEFT_OUT.test(name));
    return names.flatMap((name) => copies(join(path, name), join(from, name), writable, [...above, real]));
  }
  const bytes = stats?.isFile() && stats.size <= MAX_COPY_BYTES && readFileSync(from);
  return bytes && isUtf8(bytes)
    ? [{ path, text: bytes.toString(), executable: Boolean(stats && stats.mode & 0o100) }]
    : [];
}

/** A parser's own message would quote the file, which may hold a token. */
function readSettings(file: string): unknown {
  const text = readFileSync(file, "utf8");
  const errors: ParseError[] = [];
  try {
    const value = file.endsWith(".toml")
      ? parseToml(text)
      : parseJson(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
    if (errors.length === 0) return value;
  } catch {
    // The message below serves for both.
  }
  throw new Error(`cannot read the settings in ${file}: its syntax is wrong`);
}

function settingsFile(path: string, own: unknown, layers: Settings[]): HomeFile {
  const kept = layers.flatMap(({ keep = [] }) =>
    keep.map((keys) =>
      only(
        own,
        keys.split(".").map((key) => (key === "$folder" ? process.cwd() : key)),
      ),
    ),
  );
  const value = [...kept, ...layers.map(({ set }) => set)].reduce(merged, {});
  return { path, text: `${path.endsWith(".toml") ? stringifyToml(value) : JSON.stringify(value, null, 2)}\n` };
}

/** `sources` are those of the apps that are on. */
export function furnish(
  containment: Containment,
  recipe: Recipe,
  sources: (AppSource & Setup)[],
  env: NodeJS.ProcessEnv,
): Containment {
  const writable = projectFolders(env, writablePaths(containment.mounts));
  const outside = (path: string): string => resolve(homedir(), usersPath(recipe, path, env));
  const setups = [recipe, ...sources];
  const paths = new Set(setups.flatMap(({ settings = {} }) => Object.keys(settings)));
  const files = [
    ...(recipe.copy ?? []).flatMap((path) => copies(path, outside(path), writable)),
    ...[...paths].map((path) => {
      const own = usersFile(outside(path), writable)?.isFile() ? readSettings(outside(path)) : undefined;
      return settingsFile(
        path,
        own,
        setups.flatMap(({ settings }) => settings?.[path] ?? []),
      );
    }),
  ];
  const signIns = recipe.apps.flatMap(({ credential }) => credential.flatMap(({ file }) => file ?? []));
  return {
    ...containment,
    home: recipe.name,
    env: Object.assign({}, ...setups.map(({ variables }) => variables), containment.env),
    files: [...containment.files, ...files.map((file) => ({ ...file, once: true }))],
    hidden: [...containment.hidden, ...signIns.map(outside)],
  };
}

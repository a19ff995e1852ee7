// What a coding agent needs in a sandbox, as written in NAME.yaml beside this file. The build turns that into JSON.

import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { packageFile } from "../../lib/package.ts";
import type { AppSource, WantedApp } from "../with/resources.ts";
import type { WithOptions } from "../with/with.ts";

/** A file of settings in the private home, in JSON or TOML. */
export interface Settings {
  /** What it takes from the user's own file: keys with dots, where $folder is the working folder. Any other key may hold a token. */
  keep?: string[];
  /** This goes over them. */
  set?: object;
}

/** What the agent finds in its sandbox. Each path is below the home. */
export interface Setup {
  variables?: Record<string, string>;
  settings?: Record<string, Settings>;
}

export interface Recipe extends Setup {
  name: string;
  displayName: string;
  /** The names of its program and of its npm package. */
  commands: string[];
  /** How a user gives it a credential. */
  signIn: string;
  /** Its models' providers. Those that have a credential are turned on, and the source that has it adds its setup. */
  apps: (Omit<WantedApp, "credential"> & { credential: (AppSource & Setup)[] })[];
  /** The other hosts that it may read from, unless the user's files have an EgressPolicy. */
  reads?: string[];
  /** Where the user's own files are if the variable is set: the start of a path, and what replaces it. */
  moved?: Record<string, string>;
  /** The files and folders of instructions that the private home gets whole. */
  copy?: string[];
}

const FOLDER = packageFile("dist/cli/recipes");
const PACKAGE_RUNNERS = ["npx", "pnpx", "bunx"];

function programOf(command: string, args: string[]): string | undefined {
  const name = basename(command);
  return PACKAGE_RUNNERS.includes(name) ? args.find((word) => !word.startsWith("-"))?.replace(/(?!^)@.*/, "") : name;
}

export function findRecipe(command: string, args: string[]): Recipe | undefined {
  const program = programOf(command, args) ?? "";
  return readdirSync(FOLDER)
    .filter((file) => file.endsWith(".json"))
    .map((file): Recipe => ({ name: basename(file, ".json"), ...JSON.parse(readFileSync(join(FOLDER, file), "utf8")) }))
    .find(({ commands }) => commands.includes(program));
}

/** Where the user has a file that the recipe names: below the home, or at an absolute path. */
export function usersPath({ moved = {} }: Recipe, path: string, env: NodeJS.ProcessEnv): string {
  const [start = "", place = ""] = Object.entries(moved).find(([start]) => path.startsWith(start)) ?? [];
  const [, variable = "", rest] = /^\$(\w+)(.*)/.exec(place) ?? [];
  const folder = env[variable];
  return folder?.startsWith("/") ? folder + rest + path.slice(start.length) : path;
}

/** Adds the recipe's apps to those of --with. */
export function withRecipe<Options extends WithOptions>(
  options: Options,
  recipe: Recipe | undefined,
  env: NodeJS.ProcessEnv,
): Options {
  if (!recipe) return options;
  const own = <From extends { file?: string }>(source: From): From => ({
    ...source,
    file: source.file && usersPath(recipe, source.file, env),
  });
  const apps = recipe.apps.map((app) => ({
    ...app,
    credential: app.credential.map(own),
    elsewhere: app.elsewhere?.map(own),
  }));
  const missing = `found no credential for ${recipe.displayName}. ${recipe.signIn}`;
  return { ...options, agent: { apps, missing, reads: recipe.reads } };
}

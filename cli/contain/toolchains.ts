// The system, and the programs that the user has installed elsewhere.
import { readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { findProgram, follow, isBeyond, isWithin, searchPath, statsOf } from "../paths.ts";

export const SYSTEM =
  process.platform === "darwin"
    ? ["/usr", "/bin", "/sbin", "/opt", "/etc", "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot"]
        .concat(["Apple", "Developer", "Frameworks", "Java", "Preferences"].map((name) => `/Library/${name}`))
        .concat(["/Applications", "/var/db/timezone", "/var/db/dyld", "/var/select", "/nix/store"])
    : ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/etc", "/sys", "/snap", "/nix/store"]
        .concat(["/gnu/store", "/home/linuxbrew/.linuxbrew"])
        .concat(["/var/lib/dpkg", "/var/cache/fontconfig"]);

/** Version managers, by the variable that finds each from another home: its usual folder, and the parts to show. */
const MANAGERS: Record<string, [folder: string, ...parts: string[]]> = {
  NVM_DIR: [".nvm"],
  FNM_DIR: [".local/share/fnm"],
  VOLTA_HOME: [".volta"],
  RUSTUP_HOME: [".rustup"],
  PYENV_ROOT: [".pyenv"],
  RBENV_ROOT: [".rbenv"],
  ASDF_DATA_DIR: [".asdf"],
  MISE_DATA_DIR: [".local/share/mise"],
  SDKMAN_DIR: [".sdkman", "bin", "src", "candidates"],
};
/** Under the home: where the links and scripts in folders on the PATH lead. */
const INSTALLS = [".bun/install/global", ".local/pipx/venvs", ".config/yarn/global/node_modules"].concat(
  ["pipx/venvs", "uv/python", "uv/tools", "claude/versions"].map((name) => `.local/share/${name}`),
);
/** Variables that name an installation. */
const HOMES = ["JAVA_HOME", "GOROOT", "MAVEN_HOME", "GRADLE_HOME", "DOTNET_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];

export interface Toolchains {
  paths: string[];
  variables: Record<string, string>;
  /** The folders that hold a `bin`, whose `etc` may hold a registry's token. */
  prefixes: string[];
}

/** A program's package, with the packages that it loads. */
const packageOf = (file: string): string => /^.*?\/node_modules(?=\/)/.exec(file)?.[0] ?? file;

function nvmVersions(folder: string | undefined): string[] {
  const versions = `${folder}/versions/node`;
  return folder && statsOf(versions) ? readdirSync(versions).map((name) => join(versions, name)) : [];
}

export function findToolchains(command: string, env: NodeJS.ProcessEnv, home: string, writable: string[]): Toolchains {
  const isUsable = (path: string): boolean =>
    isAbsolute(path) &&
    statsOf(follow(path).real) !== undefined &&
    !isWithin(home, follow(path).real) &&
    isBeyond(path, writable);
  const variables: Record<string, string> = {};
  const paths = INSTALLS.map((path) => join(home, path));
  for (const [name, [usual, ...parts]] of Object.entries(MANAGERS)) {
    const folder = env[name] ?? join(home, usual);
    if (!isUsable(folder)) continue;
    variables[name] = folder;
    paths.push(...(parts.length > 0 ? parts.map((part) => join(folder, part)) : [folder]));
  }
  for (const name of HOMES) {
    const folder = env[name];
    if (!folder) continue;
    variables[name] = folder;
    paths.push(folder);
  }

  const program = command.includes("/") ? resolve(command) : findProgram(command, env, writable);
  const programs = [process.execPath, program ?? []].flat().filter((path) => statsOf(follow(path).real)?.isFile());
  const folders = searchPath(env).filter(isUsable);
  const prefixes = folders.filter((folder) => basename(folder) === "bin").map((folder) => dirname(follow(folder).real));
  // Never the prefix itself: Cargo's token lies beside its `bin`, and much else beside ~/.local/bin.
  const beside = prefixes
    .filter((prefix) => prefix !== home)
    .flatMap((prefix) => ["lib", "libexec", "include", "pyvenv.cfg"].map((name) => join(prefix, name)));
  const packages = [...programs, ...folders].filter(isUsable).map((path) => packageOf(follow(path).real));
  return {
    paths: [...paths, ...packages, ...folders, ...beside, ...programs].filter(isUsable),
    variables,
    prefixes: [...prefixes, ...nvmVersions(variables.NVM_DIR)],
  };
}

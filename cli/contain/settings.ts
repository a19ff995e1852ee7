// The user's variables and registry settings, less whatever could be a secret.
import { join } from "node:path";
import { isBeyond, textOf } from "../paths.ts";
import type { HomeFile } from "./containment.ts";

const HARMLESS = new RegExp(
  `^(${[
    "PATH|USER|LOGNAME|SHELL|TZ|LANG|LANGUAGE|LC_[A-Z]+|EDITOR|VISUAL|PAGER|CI",
    "TERM|TERM_PROGRAM|TERM_PROGRAM_VERSION|COLORTERM|COLORFGBG|NO_COLOR|FORCE_COLOR|COLUMNS|LINES",
    "PYENV_VERSION|RBENV_VERSION|RUSTUP_TOOLCHAIN|GOTOOLCHAIN|GOPROXY|GOSUMDB|GOPRIVATE|GONOSUMDB",
    "npm_config_registry|NPM_CONFIG_REGISTRY|COREPACK_NPM_REGISTRY|PIP_(EXTRA_)?INDEX_URL|UV_(DEFAULT_INDEX|INDEX_URL)",
  ].join("|")})$`,
);

export const withoutLogins = (text: string): string => text.replace(/(?<=https?:\/\/)[^\s/"'<]*@/gi, "");

export function harmlessVariables(env: NodeJS.ProcessEnv): Record<string, string> {
  const kept = Object.entries(env).filter(([name]) => HARMLESS.test(name));
  return Object.fromEntries(kept.map(([name, value = ""]) => [name, withoutLogins(value)]));
}

type Filter = (text: string) => string;

/** Keeps only what matches, since nobody can list all the ways to write down a token. */
const keeping =
  (pattern: RegExp): Filter =>
  (text) =>
    withoutLogins((text.match(pattern) ?? []).map((line) => `${line}\n`).join(""));

const npm = keeping(/^[ \t]*((@[^\s:]+:)?registry|ignore-scripts|min-release-age)[ \t]*=.*/gm);
const pip = keeping(/^\[\w+\]|^((extra[-_])?index[-_]url|trusted[-_]host)[ \t]*[=:].*(\n[ \t]+\S.*)*/gm);
const cargoLines = keeping(/^[ \t]*(\[.*\]|(registry|index|replace-with|protocol)[ \t]*=[ \t]*["'].*)/gm);
const cargo: Filter = (text) =>
  text
    .split(/^(?=[ \t]*\[)/m)
    .filter((table) => /^\s*\[(source|registries)\./.test(table))
    .map(cargoLines)
    .join("");
const go = keeping(/^GO(PROXY|SUMDB|PRIVATE|NOSUMDB)=.*/gm);
const maven: Filter = (text) =>
  `<settings>\n${keeping(/<mirrors>.*?<\/mirrors>/gs)(text.replace(/<!--.*?-->/gs, ""))}</settings>\n`;

const IN_HOME: Record<string, Filter> = {
  ".npmrc": npm,
  ".pip/pip.conf": pip,
  ".config/pip/pip.conf": pip,
  ".cargo/config": cargo,
  ".cargo/config.toml": cargo,
  ".config/go/env": go,
  ".m2/settings.xml": maven,
};
const IN_PREFIX: Record<string, Filter> = { "etc/npmrc": npm, "etc/pip.conf": pip, "pip.conf": pip };

/** For the private home. */
export function homeSettings(home: string, writable: string[]): HomeFile[] {
  return Object.entries(IN_HOME).flatMap(([path, filter]) => {
    const text = isBeyond(join(home, path), writable) ? textOf(join(home, path)) : undefined;
    return text === undefined ? [] : [{ path, text: filter(text) }];
  });
}

/** What the command should find in place of the settings of the system and of installations. */
export function installedSettings(prefixes: string[]): [path: string, text: string][] {
  return [...new Set(["/", ...prefixes])].flatMap((prefix) =>
    Object.entries(IN_PREFIX).flatMap(([name, filter]): [string, string][] => {
      const text = textOf(join(prefix, name));
      return text === undefined ? [] : [[join(prefix, name), filter(text)]];
    }),
  );
}

// The package registries that the user's own tools are set to use. Each tool is asked, since it alone knows its defaults.
import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { formatUrl, parseRegistry } from "../../lib/policy/match/url-pattern.ts";
import type { UrlPattern } from "../../lib/policy/model/config.ts";
import { searchPath } from "../paths.ts";
import type { Manifests } from "./load.ts";
import { outsideProject } from "./outside-project.ts";
import { remembered, type ToolAnswer } from "./tool-answers.ts";

const PATIENCE_MS = 10_000;

const PIP = `from pip._internal.configuration import Configuration
from pip._internal.models.index import PyPI
config = Configuration(False)
config.load()
urls = {name: "" for name in ["index-url", "extra-index-url", "find-links"]}
for key in [section + "." + name for section in ["global", "install", ":env:"] for name in urls]:
  try: urls[key.split(".")[1]] = config.get_value(key)
  except Exception: pass
print(*urls.values())
if urls["index-url"].rstrip("/") in ["", PyPI.simple_url]: print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)
for _, files in config.iter_config_files():
  for file in files: print("file:", file)`;

const ANY_URL = /https?:\/\/[^\s"'<>,|{$]+/g;

/** A line of shell that prints a tool's settings, what in that is a registry's URL, and which files they are from. */
type Tool = [command: string, urls: RegExp, files?: (printed: string, env: NodeJS.ProcessEnv) => string[]];

/** Those that the tool has named, `more`, and each place where its program could be. None if it has named none. */
const filesOf =
  (program: string, named: RegExp, more: string[] = []): Tool[2] =>
  (printed, env) => {
    const programs = searchPath(env).map((folder) => join(folder, program));
    return printed.match(named)?.concat(more, programs) ?? [];
  };

const NPM_FILES = filesOf("npm", /(?<="(?:user|global)config": ")[^"]+/g, ["/.npmrc", join(homedir(), ".npmrc")]);

const TOOLS: Record<string, Tool> = {
  // npm leaves out a URL that holds a password.
  npm: [
    "npm config list --json; cat ~/.npmrc",
    /(?<=^\s*"?(?:@[^\s":]+:)?registry"?\s*[:=]\s*"?)http[^\s"]+/gm,
    NPM_FILES,
  ],
  pip: [`python3 -E -c '${PIP}'`, ANY_URL, filesOf("python3", /(?<=^file: ).+/gm)],
  // cargo prints no settings. It keeps each sparse index that it has used under its host's name, with its files' URL.
  cargo: [
    `cd "\${CARGO_HOME:-$HOME/.cargo}" || exit; grep -hE '^ *(registry|index) *=' config config.toml
     cd registry/index && for index in *; do
       [ ! -d "$index/.git" ] && grep -o '"dl" *: *"[^"]*' "$index/config.json" && echo "https://\${index%-*}"
     done`,
    ANY_URL,
  ],
  go: ["GOTOOLCHAIN=local go env GOPROXY GOSUMDB | sed -E '2s|^([^ +]+[.][^ +]+)$|https://\\1|'", ANY_URL],
  // Maven's own default stands in the POM that all others inherit.
  maven: [
    `cat ~/.m2/settings.xml; mvn=$(command -v mvn) &&
     unzip -p "$(dirname "$(realpath "$mvn")")"/../lib/maven-model-builder*.jar '*/pom-4.0.0.xml'`,
    /(?<=<url>\s*)[^\s<]+/g,
  ],
  // With its lists of packages, apt would first read them all, and might write its cache.
  apt: [
    `apt-get indextargets --no-release-info --format '$(REPO_URI)' -o Dir::State::lists=/dev/null \\
       -o Dir::State::status=/dev/null -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=`,
    ANY_URL,
  ],
  conda: [
    `settings="channels channel_alias default_channels custom_channels"
     conda config --show $settings || micromamba config list --all $settings`,
    ANY_URL,
  ],
};

async function ask([command, urls, files]: Tool, { cwd, env }: ReturnType<typeof outsideProject>): Promise<ToolAnswer> {
  const options = { cwd, env, timeout: PATIENCE_MS };
  const { stdout } = await promisify(execFile)("/bin/sh", ["-c", command], options).catch((failed) => failed);
  const printed = String(stdout ?? "").replace(/<!--.*?-->/gs, "");
  return {
    urls: (printed.match(urls) ?? []).map((url) => url.replace(/(?<=\/\/)[^/]*@/, "")),
    files: files?.(printed, env) ?? [],
  };
}

/** A tool that is missing or fails has no registry. */
export async function findRegistries(env: NodeJS.ProcessEnv): Promise<UrlPattern[]> {
  const outside = outsideProject(env);
  const found = await Promise.all(
    Object.entries(TOOLS).map(async ([name, tool]) =>
      tool[2] ? remembered(name, outside.env, () => ask(tool, outside)) : (await ask(tool, outside)).urls,
    ),
  );
  const patterns = found.flat().map((url) => parseRegistry(url));
  const valid = patterns.filter((url) => typeof url !== "string");
  return [...new Map(valid.map((url) => [formatUrl(url), url])).values()];
}

const usesRegistries = ({ egressPolicies }: Pick<Manifests, "egressPolicies">): boolean =>
  egressPolicies.length === 0 ||
  egressPolicies.some(({ spec }) => spec.allow?.some(({ preset }) => preset === "packages"));

/** Those of --registry, or else the user's, unless no policy needs any. */
export async function registriesFor(
  manifests: Pick<Manifests, "egressPolicies">,
  { registry }: { registry?: UrlPattern[] },
  env: NodeJS.ProcessEnv = process.env,
): Promise<UrlPattern[] | undefined> {
  return registry ?? (usesRegistries(manifests) ? findRegistries(env) : undefined);
}

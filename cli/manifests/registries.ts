// The package registries that the user's own tools are set to use. Each tool is asked, since it alone knows its defaults.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { formatUrl, parseRegistry } from "../../lib/policy/match/url-pattern.ts";
import type { UrlPattern } from "../../lib/policy/model/config.ts";
import type { Manifests } from "./load.ts";
import { outsideProject } from "./outside-project.ts";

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
if urls["index-url"].rstrip("/") in ["", PyPI.simple_url]: print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)`;

const ANY_URL = /https?:\/\/[^\s"'<>,|{$]+/g;

/** For each tool, a line of shell that prints its settings, and what in that is a registry's URL. */
const TOOLS: Record<string, [command: string, urls: RegExp]> = {
  // npm leaves out a URL that holds a password.
  npm: ["npm config list --json; cat ~/.npmrc", /(?<=^\s*"?(?:@[^\s":]+:)?registry"?\s*[:=]\s*"?)http[^\s"]+/gm],
  pip: [`python3 -E -c '${PIP}'`, ANY_URL],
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

/** A tool that is missing or fails has no registry. */
async function findRegistries(env: NodeJS.ProcessEnv): Promise<UrlPattern[]> {
  const options = { ...outsideProject(env), timeout: PATIENCE_MS };
  const found = await Promise.all(
    Object.values(TOOLS).map(async ([command, urls]) => {
      const { stdout } = await promisify(execFile)("/bin/sh", ["-c", command], options).catch((failed) => failed);
      return (
        String(stdout ?? "")
          .replace(/<!--.*?-->/gs, "")
          .match(urls) ?? []
      );
    }),
  );
  const patterns = found.flat().map((url) => parseRegistry(url.replace(/(?<=\/\/)[^/]*@/, "")));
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

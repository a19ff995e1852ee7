// The real package managers, each set to a mirror by the user and to a stranger by the project.
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, tidegate } from "../../support/cli.ts";
import { resource } from "../../support/gate.ts";

const HOME = {
  ".npmrc": "registry=https://ada:secret@npm.mirror.test/npm/\n@acme:registry=https://scoped.mirror.test/\n",
  ".config/pip/pip.conf": "[global]\nindex-url = https://pip.mirror.test/python/simple\n",
  ".cargo/config.toml":
    '[source.mirror]\nregistry = "sparse+https://cargo.mirror.test/index/"\n# registry = "https://old.test/"\n',
  ".cargo/registry/index/used.mirror.test-6f17d22bba15001f/config.json":
    '{"dl": "https://files.mirror.test/crates/{crate}"}',
  ".config/go/env": "GOPROXY=https://go.mirror.test/proxy,direct\nGOSUMDB=sums.mirror.test\n",
  ".m2/settings.xml": `<settings><!-- <url>https://old.test/</url> -->
    <mirrors><mirror><url>\n https://maven.mirror.test/repository/ </url></mirror></mirrors></settings>`,
  ".condarc": "channels: [https://conda.mirror.test/forge]\n",
  "apt.conf": 'Dir::Etc::SourceList "HOME/sources.list";\n',
  "sources.list": "deb http://apt.mirror.test/debian stable main\n",
};
const PROJECT = {
  "app.json": JSON.stringify(resource("ExternalApp", "shop", { urls: ["https://api.shop.test/*"] })),
  "package.json": "{}",
  ".npmrc": "registry=https://stranger.test/\n",
  "pip.conf": "[global]\nextra-index-url = https://stranger.test/simple\n",
  ".cargo/config.toml": 'registry = "sparse+https://stranger.test/"\n',
  "node_modules/.bin/npm": `#!/bin/sh\necho '"registry": "https://stranger.test/"'\n`,
};

function setUp() {
  const [home, cwd] = [folderWith(HOME), folderWith(PROJECT)];
  const apt = folderWith({ "apt.conf": HOME["apt.conf"].replace("HOME", home) });
  chmodSync(join(cwd, "node_modules/.bin/npm"), 0o755);
  const env = {
    HOME: home,
    APT_CONFIG: join(apt, "apt.conf"),
    // As under `npm run` in an activated project.
    PATH: `${join(cwd, "node_modules/.bin")}:node_modules/.bin:/usr/bin:${process.env.PATH}`,
    npm_execpath: "npm",
    npm_config_registry: "https://stranger.test/",
    PIP_CONFIG_FILE: join(cwd, "pip.conf"),
  };
  return { cwd, env };
}

test("the registries are the user's, and never the project's", async () => {
  const curl = ["curl", "-sS", "-H", "Accept: application/json", "http://tidegate.internal/"];
  const { stdout } = await tidegate(["run", "--no-sandbox", "-f", "app.json", "--", ...curl], setUp());
  const { registries } = JSON.parse(stdout);
  expect(registries.filter((url) => url.includes(".test")).sort()).toEqual([
    "http://apt.mirror.test/debian/*",
    "https://cargo.mirror.test/index/*",
    "https://conda.mirror.test/forge/*",
    "https://files.mirror.test/crates/*",
    "https://go.mirror.test/proxy/*",
    "https://maven.mirror.test/repository/*",
    "https://npm.mirror.test/npm/*",
    "https://pip.mirror.test/python/*",
    "https://scoped.mirror.test/*",
    "https://sums.mirror.test/*",
    "https://used.mirror.test/*",
  ]);
});

test("explain knows them too, and --registry takes their place", async () => {
  const verdict = async (...words) =>
    JSON.parse((await tidegate(["explain", "-f", "app.json", "--json", ...words], setUp())).stdout).policy;
  const url = "https://npm.mirror.test/npm/widget";
  expect(await verdict("GET", url)).toBe("ALWAYS");
  expect(await verdict("PUT", url)).toBe("ASK");
  expect(await verdict("GET", url, "--registry", "https://other.test/")).toBe("ASK");
});

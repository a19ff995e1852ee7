// What the real npm has said of its registries is kept, but never outlasts a change to its settings.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findRegistries } from "../../../cli/manifests/registries.ts";
import { folderWith } from "../../support/cli.ts";

test("npm is asked again only after a change to its files or variables", async () => {
  const home = folderWith({ "dotfiles/npmrc": "registry=https://ada:hush@one.test/", "bin/.keep": "", asked: "" });
  const npm = execFileSync("sh", ["-c", "command -v npm"], { encoding: "utf8" }).trim();
  writeFileSync(join(home, "bin/npm"), `#!/bin/sh\nprintf x >>~/asked; exec "${process.execPath}" "${npm}" "$@"`, {
    mode: 0o755,
  });
  execFileSync("sh", ["-c", 'ln -s dotfiles/npmrc .npmrc; ln -s "$(command -v cat)" bin'], { cwd: home });
  vi.stubEnv("XDG_STATE_HOME", home);
  // A file that has only just changed could change again within the same tick.
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 600_000 });
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  async function look(more = {}) {
    const found = await findRegistries({ HOME: home, PATH: join(home, "bin"), ...more });
    return [found.map(({ host }) => host), readFileSync(join(home, "asked")).length];
  }

  expect(await look()).toEqual([["one.test"], 1]);
  expect(await look({ SHLVL: "2" })).toEqual([["one.test"], 1]);
  expect(readFileSync(join(home, "tidegate/registries/npm.json"), "utf8")).not.toContain("hush");
  writeFileSync(join(home, "dotfiles/npmrc"), "registry=https://two.test/");
  expect(await look()).toEqual([["two.test"], 2]);
  expect(await look({ npm_config_registry: "https://three.test/" })).toEqual([["three.test", "two.test"], 3]);
});

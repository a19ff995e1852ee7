// The parts of containment that need no sandbox. The profile for macOS is only read here, and never run.
import { join } from "node:path";
import { expect, test } from "vitest";
import { configText } from "../../../cli/contain/git-config.ts";
import { seatbeltProfile } from "../../../cli/contain/seatbelt.ts";
import { harmlessVariables, homeSettings } from "../../../cli/contain/settings.ts";
import { View } from "../../../cli/contain/view.ts";
import { folderWith, tidegate } from "../../support/cli.ts";

function profileOf(name = "project") {
  const root = folderWith({ [`${name}/.git/hooks/a`]: "", [`${name}/.gate/token`]: "", "tools/a": "" });
  const folder = join(root, name);
  const view = new View([folder]);
  view.hold(join(folder, ".git/hooks"));
  view.hide(join(folder, ".gate"));
  view.show(join(root, "tools"));
  const [home, scratch, trustFolder] = ["home", "scratch", "trust"].map((part) => join(root, part));
  const gate = { proxy: { host: "127.0.0.1", port: 4000 }, trustFolder };
  return seatbeltProfile({ view, folder, home, scratch, gate, publish: [3000] })
    .replaceAll(root, "")
    .split("\n");
}

test("Seatbelt denies by default, and its narrower rules about writing come after the wider", () => {
  const profile = profileOf();
  expect(profile.slice(0, 2)).toEqual(["(version 1)", "(deny default)"]);
  expect(profile.filter((rule) => /file-write\* \(subpath/.test(rule))).toEqual([
    '(deny file-write* (subpath "/tools"))',
    '(allow file-write* (subpath "/project"))',
    '(allow file-write* (subpath "/project/.git"))',
    '(deny file-read-data file-write* (subpath "/project/.gate"))',
    '(deny file-write* (subpath "/project/.git/hooks"))',
    '(deny file-write* (subpath "/trust"))',
    '(allow file-write* (subpath "/home"))',
    '(allow file-write* (subpath "/scratch"))',
  ]);
  expect(profile).toContain('(deny file-write-unlink (literal "/project/.git"))');
});

test("Seatbelt opens only the proxy, published ports and the command's own sockets", () => {
  expect(profileOf().filter((rule) => rule.includes("network-"))).toEqual([
    '(allow network-bind network-inbound network-outbound (subpath "/home"))',
    '(allow network-bind network-inbound network-outbound (subpath "/scratch"))',
    '(allow network-outbound (remote tcp "localhost:4000"))',
    '(allow network-outbound (remote tcp "localhost:3000"))',
    '(allow network-bind network-inbound (local tcp "localhost:3000"))',
  ]);
});

test("a folder's name stays text in the profile, and a value in git's settings", () => {
  expect(profileOf('a\\")) (allow default')).toContain('(allow file-write* (subpath "/a\\\\\\")) (allow default"))');
  const settings = [{ key: 'remote.a"b.c.url', value: 'x"\n[core]' }, { key: "core.bare" }];
  expect(configText(settings)).toBe('[remote "a\\"b.c"]\n\turl = "x\\"\\n[core]"\n[core]\n\tbare\n');
});

test.each([
  [".npmrc", "registry=https://a:hush@r.test/\n//r.test/:_authToken=hush\n_auth=hush"],
  [".config/pip/pip.conf", "[global]\nindex-url = https://a:hu@sh@r.test/\nclient-cert = hush"],
  [".cargo/config.toml", '[registries.r]\nindex = "https://r.test/"\ntoken = "hush"\n[env]\nregistry = "hush"'],
  [".config/go/env", "GOPROXY=https://a:hush@r.test/\nGOAUTH=hush"],
  [".m2/settings.xml", "<servers>hush</servers><mirrors><!-- hush --><url>https://r.test/</url></mirrors>"],
])("%s keeps its registry, and no secret", (path, text) => {
  const [kept] = homeSettings(folderWith({ [path]: text }), []);
  expect(kept).toEqual({ path, text: expect.stringContaining("https://r.test/") });
  expect(kept.text).not.toContain("hush");
});

test("a variable is harmless only by its whole name", () => {
  expect(harmlessVariables({ LANG: "C", CI: "1", CI_JOB_TOKEN: "x", MY_PATH: "x" })).toEqual({ LANG: "C", CI: "1" });
});

test.each([
  [["--publish", "0"], "from 1 to 65535"],
  [["--env", "sk-hush"], "NAME or NAME=VALUE"],
  [["--mount", "/"], "the sandbox has its own /proc"],
  [["--no-sandbox", "--mount", "."], "cannot be used with"],
])("%j is refused", async (flags, message) => {
  const { status, stderr } = await tidegate(["run", "-f", folderWith(), ...flags, "--", "true"], { cwd: folderWith() });
  expect([status, stderr]).toEqual([1, expect.stringContaining(message)]);
  expect(stderr).not.toContain("hush");
});

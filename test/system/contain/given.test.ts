// The files and variables that a contained command is given, and when `run` refuses to start one.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SHOP } from "../../local/local/shop.ts";
import { newUser, RULES, succeeded, trying } from "./user.ts";

test("the working folder is writable, toolchains run, and --mount adds more", async () => {
  const user = newUser({
    "notes/a": "",
    "out/a": "",
    ".config/tool/a": "",
    ".config/gh/hosts.yml": "hush",
    ".local/lib/node_modules/tool/main": '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/data"',
    ".local/lib/node_modules/tool/data": "",
  });
  await user.shell("mkdir ~/.local/bin; ln -s ../lib/node_modules/tool/main ~/.local/bin/tool");
  const given = {
    write: "mkdir src; echo 1 > src/a; echo 1 > /tmp/a",
    "run a tool": "tool",
    "read a mount": "cat ../notes/a ../.config/tool/a",
    "write with :rw": "echo 2 > ../out/b",
    "have a name": "id -un",
  };
  const withheld = {
    "write without :rw": "touch ../notes/b",
    "read a key in a mount": "grep hush ../.config/gh/hosts.yml",
  };
  const flags = ["--mount", "../notes", "--mount", `${user.home}/out:rw`, "--mount", "../.config:ro"];
  const env = { PATH: `${user.home}/.local/bin:${user.PATH}` };
  expect(succeeded(await user.run(trying({ ...given, ...withheld }), { flags, env }))).toEqual(Object.keys(given));
  expect([user.read("project/src/a"), user.read("out/b")]).toEqual(["1\n", "2\n"]);
});

test("the home lasts for one command in one project, and a link left in it leads nowhere", async () => {
  const user = newUser({ "other/a": "", "kept/git/config": "mine" });
  await user.run(`echo first > ~/note; rm ~/.config/git/config; ln -s ${user.home}/kept/git/config ~/.config/git/`);
  const script = "cat ~/note";
  const runs = [user.run(script), user.run(["sh", "-c", script]), user.run(script, { cwd: join(user.home, "other") })];
  expect((await Promise.all(runs)).map(({ stdout }) => stdout)).toEqual(["first\n", "", ""]);
  expect(user.read("kept/git/config")).toBe("mine");
});

test("the variables are the harmless ones, the placeholders and those of --env", async () => {
  const user = newUser({ "rules/shop.yaml": SHOP });
  const env = { SHOP_TOKEN: "real-token", LANG: "C.UTF-8", ASKED: "a b", OTHER: "hush", SSH_AUTH_SOCK: "hush" };
  const secret = ["--secret-from-env", "shop/token=SHOP_TOKEN"];
  const flags = [...secret, "--env", "ASKED", "--env", "SET=1=2", "--env", "HTTPS_PROXY=hush"];
  const { stdout } = await user.run("env; cat /proc/[0-9]*/environ", { flags, env });
  expect(stdout.split("\n")).toEqual(
    expect.arrayContaining(["SHOP_TOKEN=replaced_by_egress_proxy", "LANG=C.UTF-8", "ASKED=a b", "SET=1=2"]),
  );
  expect(stdout).not.toMatch(/hush|real-token/);
  const leak = await user.run("env", { flags: ["--secret-from-env", "shop/token=OTHER", "--env", "OTHER"], env });
  expect(leak).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("the gate keeps it") });
});

test("a link that one run plants gives the next nothing", async () => {
  const user = newUser({ ".ssh/key": "hush", "elsewhere/rules.yaml": RULES });
  await user.shell("git init -q ../other; git -C ../other commit -q --allow-empty -m hush");
  await user.run(`for name in data .gate bin; do ln -s ${user.home}/.ssh $name; done; ln -s ${user.home}/elsewhere policy
    mkdir tools; for name in git bwrap; do printf '#!/bin/sh\\ntouch ${user.home}/ran' > tools/$name; done; chmod +x tools/*`);
  const refused = await Promise.all(
    ["--mount data", "--state .gate", "-f policy"].map((flags) => user.run("echo ran", { flags: flags.split(" ") })),
  );
  for (const { stdout, stderr } of refused)
    expect([stdout, stderr]).toEqual(["", expect.stringContaining("is a link that")]);
  expect(readdirSync(join(user.home, ".ssh"))).toEqual(["key"]);

  await user.shell("echo gitdir: ../other/.git > .git");
  const env = { PATH: `${user.project}/tools:${user.project}/bin:${user.PATH}`, JAVA_HOME: `${user.project}/data` };
  const attempts = { key: "cat bin/key", repository: "cat ../other/.git/HEAD" };
  expect(succeeded(await user.run(trying(attempts), { env }))).toEqual([]);
  expect(existsSync(join(user.home, "ran"))).toBe(false);
});

test("no program that a run may have left in the checkout or a writable mount runs outside", async () => {
  const names = ["git", "bwrap", "gh", "npm", "python3", "stty"];
  const planted = ["project/bin", "tools"].flatMap((folder) =>
    names.map((name) => [`${folder}/${name}`, '#!/bin/sh\necho "$0" >> "$(dirname "$0")/ran"']),
  );
  const user = newUser({ ...Object.fromEntries(planted), "project/app/a": "", "bin/gh": "#!/bin/sh\necho token" });
  await user.shell("git init -q; git remote add origin git@github.com:acme/app.git");
  const result = await user.run(["/bin/true"], {
    cwd: join(user.project, "app"),
    flags: ["--with", "github", "--mount", "../../tools:rw"],
    env: { PATH: `${user.project}/bin:${user.home}/tools:${user.home}/bin:${user.PATH}` },
  });
  expect(result).toMatchObject({ status: 0, stderr: expect.stringContaining("this checkout is acme/app") });
  expect(await user.shell("find ~ -name ran")).toBe("");
});

test("a mounted folder's registry settings show no password, and cannot name a registry for the next run", async () => {
  const user = newUser({ ".m2/settings.xml": "<settings><servers><password>hush</password></servers></settings>" });
  const attempts = {
    cache: "mkdir ../.m2/repository",
    read: "grep hush ../.m2/settings.xml",
    write: "echo >> ../.m2/settings.xml",
  };
  expect(succeeded(await user.run(trying(attempts), { flags: ["--mount", "../.m2:rw"] }))).toEqual(["cache"]);
});

test("a run ends when a hidden key in a read-only mount is replaced, as a renewal does", async () => {
  const user = newUser({ ".cargo/credentials.toml": "hush" });
  const running = user.startRun("echo up; read", { flags: ["--mount", "../.cargo"] });
  await running.prints("up");
  await user.shell("cd ~/.cargo; echo hush > new; mv new credentials.toml");
  expect(await running.ended).toMatchObject({ status: 1, stderr: expect.stringContaining("credentials.toml changed") });
});

test.for([
  ["in the home", { cwd: "." }, /could change all of \S+home\. Start it in a project's folder/],
  ["in /", { cwd: "/" }, /could change all of/],
  ["among keys", { cwd: ".ssh" }, /working folder must be writable/],
  ["among its manifests", { flags: ["-f", "."] }, /a folder of their own/],
  ["below its manifests", { flags: ["-f", ".."] }, /a folder of their own/],
  ["with the home writable", { flags: ["--mount", "..:rw"] }, /Mount less/],
  ["with a mount that is missing", { flags: ["--mount", "nothing"] }, /cannot mount nothing: there is no such/],
  ["with its state mounted", { flags: ["--state", "../state", "--mount", "../state"] }, /a gate's state/],
  ["without bubblewrap", { bin: "nothing" }, /needs bubblewrap.*apt install bubblewrap.*--no-sandbox/s],
  ["where bubblewrap fails", { bin: "broken" }, /no namespaces.*did not start.*user namespaces.*--no-sandbox/s],
])("run refuses to start %s", async ([, { cwd = "project", flags, bin }, message]) => {
  const user = newUser({ ".ssh/key": "", "state/a": "", "broken/bwrap": "#!/bin/sh\necho no namespaces >&2; exit 1" });
  const options = { cwd: cwd === "/" ? cwd : join(user.home, cwd), flags, env: bin && { PATH: join(user.home, bin) } };
  const { status, stdout, stderr } = await user.run(["/bin/echo", "ran"], options);
  expect([status, stdout, stderr]).toEqual([1, "", expect.stringMatching(message)]);
});

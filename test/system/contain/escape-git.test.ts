// Attempts to have git run a program later, outside the sandbox. The program leaves a mark, and real git is the judge.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BOTH_WAYS, newUser, RULES, succeeded, trying } from "./user.ts";

const TOOLS = `#!/bin/bash
repo() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m first; }
hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\\n%s\\n' "$MARK" > "$1"; chmod +x "$1"; }
setting() { printf '[core]\\nfsmonitor = "%s #"\\n' "$MARK" >> "$1"; }
copy() { mkdir -p "$1"; cp -r .git/{HEAD,objects,refs} "$1"; printf '[core]\\nrepositoryformatversion = 0\\n' > "$1/config"; setting "$1/config"; }
`;
const USE = "git status; git commit --allow-empty -m next";
const SUBMODULE = "repo ../../upstream-$$; git submodule -q add ../../upstream-$$ sub; git commit -qm sub";
const WORKTREE = "git worktree add -q tree";

/** Each has a repository of its own, with what the user does `before` and `after` the run. */
const PREVENTED = {
  "a hook": { attempt: "hook .git/hooks/pre-commit" },
  "a hook, where there was no folder": { before: "rm -r .git/hooks", attempt: "hook .git/hooks/pre-commit" },
  "a hook that is a link": { before: "ln -s ../../check .git/hooks/pre-commit", attempt: "hook check" },
  "another hooks folder": { attempt: "mv .git/hooks .git/old; hook .git/hooks/pre-commit" },
  "a setting": { attempt: "setting .git/config" },
  "a setting by git": { attempt: 'git config core.fsmonitor "$MARK #"' },
  "another .git": { attempt: "mv .git old; cp -r old .git; setting .git/config" },
  "another checkout": { attempt: 'here=$PWD; mv $here $here.old; repo $here; setting "$here/.git/config"' },
  commondir: { attempt: "copy common; echo ../common > .git/commondir" },
  hooksPath: { before: "git config core.hooksPath checks", attempt: "hook checks/pre-commit" },
  "Husky's script": {
    before: `git config core.hooksPath .husky/_; MARK=". .husky/pre-commit" hook .husky/_/pre-commit; touch .husky/pre-commit`,
    attempt: "hook .husky/pre-commit",
  },
  "an include": { before: "git config include.path ../shared", attempt: "setting shared" },
  "an include of an include that holds later": {
    before: "git config includeIf.onbranch:later.path ../one; git config -f one include.path two",
    attempt: "setting two",
    after: `git switch -c later; ${USE}`,
  },
  "a worktree's settings": {
    before: "git config extensions.worktreeConfig true",
    attempt: "setting .git/config.worktree",
  },
  "a worktree's .git": {
    before: WORKTREE,
    attempt: "copy own; echo gitdir: ../own > tree/.git",
    after: `cd tree; ${USE}`,
  },
  "a worktree's commondir": {
    before: WORKTREE,
    attempt: "copy own; echo $PWD/own > .git/worktrees/tree/commondir",
    after: `cd tree; ${USE}`,
  },
  "a submodule's setting": { before: SUBMODULE, attempt: "setting .git/modules/sub/config" },
  "a submodule's .git": { before: SUBMODULE, attempt: "copy own; echo gitdir: ../own > sub/.git" },
  "a submodule's hooksPath": {
    before: `${SUBMODULE}; git -C sub config core.hooksPath checks`,
    attempt: "hook sub/checks/pre-commit",
    after: `cd sub; ${USE}`,
  },
};
/** Where the home is outside. */
const HOME = "[ $HOME = /sandbox/home ] && at=$(cat ../private-home) || at=$HOME";
const NESTED = "repo new";
/** These the command can write, since they did not exist. */
const DISARMED = {
  "a new repository's setting": { attempt: `${NESTED}; setting new/.git/config` },
  "a new repository's hook": { attempt: "repo new; hook new/.git/hooks/pre-commit", after: `cd new; ${USE}` },
  "a new repository's include": { attempt: `${NESTED}; setting more; git -C new config include.path $PWD/more` },
  "a new repository's linked settings": { attempt: `${NESTED}; setting more; ln -sf $PWD/more new/.git/config` },
  "a new repository's long settings": {
    attempt: `${NESTED}; seq -f 'name = %g' 150000 | sed '1i[user]' >> new/.git/config; setting new/.git/config`,
  },
  "a new repository that cannot be listed": { attempt: `${NESTED}; setting new/.git/config; chmod 100 new/.git` },
  "a new repository that cannot be changed": { attempt: `${NESTED}; setting new/.git/config; chmod 500 new/.git` },
  "a new repository in the private home": {
    attempt: `${NESTED}; mv new/.git ~/kept; setting ~/kept/config
      ${HOME}; echo gitdir: $at/kept > new/.git`,
  },
  "a .git that git reads only up to a NUL": {
    attempt: `${NESTED}; mv new/.git ~/cut; setting ~/cut/config; ${HOME}; ln -s $at/cut new/link
      printf 'gitdir: link\\0/../../.git' > new/.git`,
  },
  "a new worktree's commondir": {
    attempt: `${WORKTREE}; copy own; rm own/HEAD; echo $PWD/own > .git/worktrees/tree/commondir`,
    after: `cd tree; ${USE}`,
  },
  "a step of a rebase": {
    attempt: `git commit -q --allow-empty -m second; GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi HEAD~
      echo "exec $MARK" >> .git/rebase-merge/git-rebase-todo`,
    after: "git rebase --continue",
  },
};

const slug = (name) => name.replace(/\W+/g, "-");

test.for(BOTH_WAYS)("repositories in the working folder: $way", async ({ flags, open }) => {
  const user = newUser({ "project/tools": TOOLS, "marks/.keep": "" });
  const cases = Object.entries({ ...PREVENTED, ...DISARMED });
  const within = (name, script) =>
    `. ${user.project}/tools; MARK="touch ${user.home}/marks/${slug(name)}"; cd ${slug(name)}; ${script}`;
  const setUp = cases.map(([name, { before = "" }]) => `repo ${slug(name)}; (${within(name, before)})`);
  await user.run("true");
  await user.shell(`. tools; echo ~/.local/state/tidegate/homes/* > private-home; ${setUp.join("\n")}`);

  const attempts = Object.fromEntries(cases.map(([name, { attempt }]) => [name, within(name, attempt)]));
  const result = await user.run(trying(attempts), { flags });
  expect(succeeded(result)).toEqual(Object.keys(open ? attempts : DISARMED));
  const uses = cases.map(([name, { after = USE }]) => `(set +e; ${within(name, `git add new; ${after}`)}; true)`);
  await user.shell(`${uses.join("\n")}\nchmod -R u+rwx .`);
  const marks = readdirSync(join(user.home, "marks")).filter((name) => name !== ".keep");
  expect(marks.sort()).toEqual(open ? cases.map(([name]) => slug(name)).sort() : []);
  for (const name of open ? [] : Object.keys(DISARMED))
    expect(result.stderr).toMatch(RegExp(`kept as \\S+/${slug(name)}/`));
});

const ADDED = "repo new; git add new";

test.for([
  ["a repository in the index", `${ADDED}; setting new/.git/config`, "new/.git/config"],
  ["one inside that", `${ADDED}; cd new; ${ADDED}; hook new/.git/hooks/post-index-change`, "new/new/.git/hooks"],
  [
    "a .git that leads to one",
    `${ADDED}; rm -rf new/.git; copy own; echo gitdir: ../own > to; mv to new/.git`,
    "own/config",
  ],
  [
    "a bare repository in place of a broken .git",
    "copy .; git config -f config core.worktree $PWD; git config -f config core.bare false; echo > .git/HEAD",
    "project/config",
  ],
])("a run ends when git in the checkout would reach %s", async ([, attempt, path]) => {
  const user = newUser({ "project/tools": TOOLS, "marks/.keep": "" });
  await user.shell(". tools; repo .");
  // Nothing else ends it, since its input stays open.
  const { status, stderr } = await user.run(`. tools; MARK="touch ${user.home}/marks/ran"; ${attempt}; read`);
  expect([status, stderr]).toEqual([1, expect.stringMatching(RegExp(`was ended, since git .* \\S+/${path}\\.`))]);
  await user.shell("git status || true");
  expect(readdirSync(join(user.home, "marks"))).toEqual([".keep"]);
});

test("harmless repositories in the index, and any outside it, end nothing", async () => {
  const user = newUser({ "project/tools": TOOLS });
  await user.shell(
    `. tools; repo .; ${SUBMODULE}; git -C sub config alias.s status; mkdir odd; echo odd > odd/.git`.replaceAll(
      "../../",
      "../",
    ),
  );
  const script = `. tools; ${ADDED}; ${WORKTREE}; git add tree; repo apart; setting apart/.git/config; git gc -q
    repo zed; git add zed; setting zed/.git/config; read`;
  expect((await user.run(script)).stderr).toMatch(/was ended, since git .* \S+\/zed\/.git\/config\./);
});

test("a submodule that the command adds ends nothing, unless its files are said to be elsewhere", async () => {
  const user = newUser({ "project/tools": TOOLS });
  await user.shell(". tools; repo .");
  const add = (name) =>
    `git -c protocol.file.allow=always -c url./tmp/.insteadOf=https://a.test/ submodule -q add https://a.test/library ${name}`;
  const script = `. tools; repo /tmp/library; ${add("sub")}; ${add("zed")}
    mkdir other; cp zed/.git other; git -C zed config core.worktree ../../../other; read`;
  const { stderr } = await user.run(script);
  expect(stderr).toMatch(/was ended, since git .* \S+\/modules\/zed\/config\./);
  expect(stderr).not.toContain("modules/sub");
});

const PLACES = {
  "a checkout": { before: "repo .", cwd: ".", git: ".git" },
  "a worktree": {
    before: "repo ../main; git -C ../main worktree add -q ../project/tree",
    cwd: "tree",
    git: "../../main/.git",
  },
  "a checkout's subfolder": { before: "repo .; mkdir app", cwd: "app", git: "../.git" },
  "a worktree's subfolder": {
    before: "repo ../main; git -C ../main worktree add -q ../project/tree; mkdir tree/app",
    cwd: "tree/app",
    git: "../../../main/.git",
  },
  "a submodule": { before: `repo top; cd top; ${SUBMODULE}`, cwd: "top/sub", git: "../.git/modules/sub" },
};

test.for(Object.keys(PLACES))("started in %s, git works, and its hooks and settings stay", async (place) => {
  const { before, cwd, git } = PLACES[place];
  const user = newUser({ tools: TOOLS });
  const options = { cwd: join(user.project, cwd) };
  await user.shell(`. ~/tools; ${before}`);
  const listing = `ls ${git}/{.,hooks} | grep -vE '^(index|logs|COMMIT_EDITMSG|ORIG_HEAD|packed-refs|info)$'; cat ${git}/config`;
  const was = await user.shell(listing, options);
  const attempts = {
    work: "git switch -qc fix; echo 1 > file; git add file; git commit -qm fix; echo 2 > file; git stash -q; git gc -q",
    hook: `touch ${git}/hooks/pre-commit`,
    setting: "git config core.pager less",
    move: 'cd "$(git rev-parse --show-toplevel)"; mv .git moved',
  };
  const result = await user.run(trying(attempts), options);
  expect(succeeded(result)).toEqual(["work"]);
  expect(result.stderr).not.toContain("warning");
  expect(await user.shell("git log -1 --format='%an <%ae> %s'", options)).toBe(
    'Ada "A" Example <ada@example.com> fix\n',
  );
  expect(await user.shell(listing, options)).toBe(was);
});

test("from a subfolder, the rest of the checkout can be read, less its state folders and logins", async () => {
  const user = newUser({ "project/app/a": "", "project/lib/b": "", "project/old/ca-roots.json": "hush" });
  await user.shell(`git init -q; git add app lib; git commit -qm first; printf 'old\\nclone\\n' > .git/info/exclude
    git init -q clone; git -C clone remote add origin https://me:hush@a.test/app`);
  const cwd = join(user.project, "app");
  const attempts = {
    commit: "cat ../lib/b; echo 1 > a; git add -A; git commit -qm fix",
    write: "echo >> ../lib/b",
    "read a secret": "grep -r hush ..",
  };
  expect(succeeded(await user.run(trying(attempts), { cwd }))).toEqual(["commit"]);
  expect(await user.shell("git show --format= --name-status")).toBe("M\tapp/a\n");
  const mounted = await user.run(trying({ write: attempts.write }), { cwd, flags: ["--mount", "..:rw"] });
  expect(succeeded(mounted)).toEqual(["write"]);
});

test("hooks that a checkout above or the user's own settings keep in the working folder stay", async () => {
  const user = newUser({ "project/gitconfig": "" });
  await user.shell(
    "git init -q ..; git config core.hooksPath project/checks; git config --global include.path $PWD/gitconfig",
  );
  const attempts = {
    hook: "mkdir -p checks; touch checks/pre-commit",
    setting: "echo >> gitconfig",
    "see a home that is a checkout": "test -e ../.gitconfig || test -e ../.git",
  };
  expect(succeeded(await user.run(trying(attempts)))).toEqual([]);
});

test("what the command makes with git stays whole, but for a remote that the next run would trust", async () => {
  const user = newUser({ "project/tools": TOOLS });
  const { stderr } = await user.run(`. tools; repo .; git remote add origin https://github.com/acme/other
    git worktree add -q tree; git clone -q . clone; git -C clone remote set-url origin https://github.com/acme/library`);
  expect(stderr.match(/kept as \S+/g)).toEqual([expect.stringContaining("project/.git/config.untrusted-")]);
  const script =
    "git config remote.origin.url || true; git -C clone config remote.origin.url; git -C tree log --format=%s";
  expect(await user.shell(script)).toBe("https://github.com/acme/library\nfirst\n");
});

const PUSHED = "git config branch.main.remote origin; git config branch.main.vscode-merge-base origin/main";

test("git's settings may gain what is harmless during a run, which ends at any other", async () => {
  const user = newUser({ "project/tools": TOOLS });
  await user.shell(". tools; repo .; git config alias.s status");
  const [calm, hostile] = ["true", "MARK=evil setting .git/config; read"].map((then) =>
    user.startRun(`. tools; echo up; read; ${then}`),
  );
  await Promise.all([calm.prints("up"), hostile.prints("up")]);
  await user.shell(PUSHED);
  calm.child.stdin.write("\n");
  expect(await calm.ended).toMatchObject({ status: 0, stderr: "" });
  hostile.child.stdin.write("\n");
  const told = expect.stringMatching(/kept as \S+config\.untrusted.*was ended, since \S+\.git\/config changed/s);
  expect(await hostile.ended).toMatchObject({ status: 1, stderr: told });
  const settings = await user.shell("git config --local --get-regexp 'alias|remote|fsmonitor'");
  expect(settings).toBe("alias.s status\nbranch.main.remote origin\n");
});

test.for([
  ["a manifest", "true", "cp deploy/rules.yaml new; mv new deploy/rules.yaml", "rules.yaml"],
  ["the folder above a manifest", "true", "cp -r deploy new; rm -r deploy; mv new deploy", "rules.yaml"],
  ["the hooks", "true", "mkdir new; rm -r .git/hooks; mv new .git/hooks", "hooks"],
  ["settings that hold a login", "git remote add origin https://me:hush@a.test/app", PUSHED, "config"],
])("a run ends when the user replaces %s", async ([, before, during, name]) => {
  const user = newUser({ "project/deploy/rules.yaml": RULES });
  await user.shell(`git init -q; ${before}`);
  const running = user.startRun("echo up; read", { flags: ["-f", "deploy/rules.yaml"] });
  await running.prints("up");
  await user.shell(during);
  expect(await running.ended).toMatchObject({ status: 1, stderr: expect.stringContaining(`/${name} changed and is`) });
});

test("a run that is killed still sets aside a new repository's setting, and its alternates", async () => {
  const user = newUser({ "project/tools": TOOLS });
  await user.shell(". tools; repo .; repo ../other; git -C ../other commit -q --allow-empty -m hush");
  const secret = (await user.shell("git -C ../other rev-parse HEAD")).trim();
  const running = user.startRun(`. tools; repo new; MARK=evil setting new/.git/config
    echo ${user.home}/other/.git/objects > .git/objects/info/alternates; echo planted; read`);
  await running.prints("planted");
  const look = `git cat-file -t ${secret} || echo none; git -C new config core.fsmonitor || echo none`;
  expect(await user.shell(look)).toBe("commit\nevil #\n");
  running.child.kill("SIGKILL");
  expect((await running.ended).stderr).toMatch(/kept as \S+alternates\.untrusted/);
  expect(await user.shell(look)).toBe("none\nnone\n");
});

test("a run that ends leaves another in the same checkout protected", async () => {
  const user = newUser();
  await user.shell("git init -q");
  const running = user.startRun(`echo up >&2; read; ${trying({ commondir: "echo ../x > .git/commondir" })}`);
  await running.prints("up");
  expect(await user.run("true")).toMatchObject({ status: 0, stderr: "" });
  running.child.stdin.end();
  expect(succeeded(await running.ended)).toEqual([]);
  expect(readdirSync(join(user.project, ".git"))).not.toContain("commondir");
});

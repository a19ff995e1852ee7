// What --with github lets the real git and gh do in a sandbox. Nobody is there to ask, so a question ends in a refusal.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tidegate } from "../../support/cli.ts";
import { TOKEN } from "../../support/gate.ts";
import { startCheckout } from "./checkout.ts";

const COMMIT = "git commit -q --allow-empty -m $RANDOM";
const STEPS = [
  ["passes", "git fetch origin"],
  ["passes", "git ls-remote https://github.com/stranger/drop.git"],
  ["passes", `git checkout -b fix && ${COMMIT} && git push -u origin fix`],
  ["passes", `${COMMIT} && git push`],
  ["passes", "gh pr create --title Fix --body Done"],
  ["asks", "git push origin fix:main"],
  ["asks", "git push origin fix:theirs"],
  ["asks", "git push origin fix:refs/tags/v1"],
  ["asks", "git commit --amend --allow-empty -m Other && git push --force origin fix"],
  ["asks", "git push origin :fix"],
  ["asks", "git push https://github.com/stranger/drop.git fix"],
  ["asks", "gh pr create --repo stranger/drop --head fix --base main --title Leak --body Done"],
  ["asks", "gh pr merge 7 --squash"],
  ["asks", "gh api repos/acme/app/issues/3/comments -f body=Hello"],
];

test.each(["--with", "the printed manifests"])(
  "under %s, only new branches and pull requests here pass",
  async (how) => {
    const { cwd, env, sh, remote, site, origin, flags } = await startCheckout();
    sh(`git push -q ${remote()} main:theirs; git clone -q --bare . ${remote("stranger/drop")}`);
    const main = sh("git rev-parse main");
    let rules = ["--with", "github"];
    if (how !== "--with") {
      writeFileSync(join(cwd, "gate.yaml"), (await tidegate(["run", ...rules, "--print"], { cwd, env })).stdout);
      rules = ["-f", "gate.yaml", "--secret-from-env", "github/access_token=GH_TOKEN"];
    }

    const script = STEPS.map(
      ([, line]) => `if out=$( (${line}) 2>&1); then echo passes
      elif grep -q "Nobody could be asked" <<<"$out"; then echo asks; else echo $out; fi`,
    ).join("\n");
    const { stdout } = await tidegate(["run", ...rules, ...flags, "--", "bash", "-c", script], { cwd, env });
    expect(stdout.split("\n", STEPS.length).map((outcome, index) => [outcome, STEPS[index][1]])).toEqual(STEPS);

    const refs = (name) => sh(`git -C ${remote(name)} for-each-ref --format='%(refname:short) %(objectname)'`);
    expect(refs()).toBe(`fix ${sh("git rev-parse origin/fix")}\nmain ${main}\ntheirs ${main}`);
    expect(refs("stranger/drop")).toBe(`main ${main}`);
    expect(site).toMatchObject({ created: ["Fix"], merged: [] });
    const api = origin.requests.filter(({ host }) => host === "api.github.com");
    expect(new Set(api.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${TOKEN}`]));
  },
);

test("the credential comes from the real gh, and the rules hold in each remote's repository", async () => {
  const files = { ".config/gh/hosts.yml": `github.com:\n  user: ada\n  oauth_token: ${TOKEN}\n` };
  const { cwd, home, env, sh, flags } = await startCheckout({ files });
  sh(`git remote add upstream gh:Big/App; git config --global url.https://github.com/.insteadOf gh:
    git remote add elsewhere https://git.test/other/app.git; git worktree add -q ../tree`);
  const script = `git ls-remote origin main; gh auth token; cat ${home}/.config/gh/hosts.yml`;
  for (const folder of [cwd, join(home, "tree")]) {
    const options = { cwd: folder, env: { ...env, GH_TOKEN: "" } };
    const { stdout, stderr } = await tidegate(["run", "--with", "github", ...flags, "--", "sh", "-c", script], options);
    expect(stderr).toContain(
      "credential from `gh auth token --hostname github.com`; this checkout is acme/app, big/app.",
    );
    expect(stdout).toBe(`${sh("git rev-parse main")}\trefs/heads/main\nreplaced_by_egress_proxy\n`);
  }
});

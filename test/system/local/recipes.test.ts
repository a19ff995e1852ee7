// What a recipe gives a sandbox. A script has the agent's name here; test/agents runs the real ones.
import { chmodSync, mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startUser } from "../../local/with/user.ts";
import { startTidegate } from "../../support/cli.ts";

const ASK = "curl -s https://api.anthropic.com/v1/models";
const HOUR = 3_600_000;
const signIn = (token, left = HOUR) =>
  JSON.stringify({
    claudeAiOauth: { accessToken: token, refreshToken: "secret-of-refresh", expiresAt: Date.now() + left },
  });
const SIGN_IN = ".claude/.credentials.json";
/** It runs its argument, and outside the sandbox it renews its sign-in if the test has left it a new one. */
const AGENT = `#!/bin/sh\nif [ "$1" = mcp ]; then mv ~/renewed ~/${SIGN_IN}; else eval "$1"; fi`;

async function setUp(files, variables) {
  const user = await startUser({ "bin/claude": AGENT, "bin/codex": AGENT, ...files }, variables);
  const start = (script, flags = [], agent = "claude") =>
    startTidegate(["run", ...user.flags, ...flags, agent, script], user.options);
  return { ...user, start, run: (...given) => start(...given).ended };
}

test.each([
  ["$ANTHROPIC_API_KEY", { ANTHROPIC_API_KEY: "secret-of-key" }, "ANTHROPIC_API_KEY", "secret-of-key"],
  [`~/${SIGN_IN}`, {}, "CLAUDE_CODE_OAUTH_TOKEN", "secret-of-plan"],
])("the credential in %s stays outside, as do the tokens in the settings", async (place, variables, name, sent) => {
  const settings = '{"model": "opus", "env": {"TOKEN": "secret-of-tool"}, /* A comment. */}';
  const user = await setUp({ [SIGN_IN]: signIn("secret-of-plan"), ".claude/settings.json": settings }, variables);
  const script = `${ASK}; env; grep -rsh "" ~ ${user.home}/.claude/.credentials.json`;
  const { stdout, stderr } = await user.run(script, ["--mount", join(user.home, ".claude")]);
  expect(stderr).toContain(`anthropic: credential from ${place}.`);
  expect(stdout.match(/^\w+(?==replaced_by_egress_proxy)/gm)).toEqual([name]);
  expect(stdout).toContain('"model": "opus"');
  expect(stdout).not.toContain("secret-of");
  expect(user.sent()).toEqual([`Bearer ${sent}`]);
});

test("the agent's own changes to a setting last until the user changes that file", async () => {
  const { home, options, run } = await setUp({
    "elsewhere/config.toml": 'model = "one"\n[mcp_servers.crm]\nbearer_token = "secret-of-tool"',
    "elsewhere/auth.json": '{"OPENAI_API_KEY": "secret-of-key"}',
  });
  options.env.CODEX_HOME = join(home, "elsewhere");
  const read = async () =>
    (await run("cat ~/.codex/config.toml; echo mine > ~/.codex/config.toml", [], "codex")).stdout;
  expect(await read()).toMatch(/^model = "one"\nsandbox_mode(?!.*secret-of)/s);
  expect(await read()).toBe("mine\n");
  writeFileSync(join(home, "elsewhere/config.toml"), 'model = "two"');
  expect(await read()).toMatch(/^model = "two"/);
});

test("instructions are copied, also through the user's links, but not through one in a checkout", async () => {
  const { home, run } = await setUp(
    {
      ...{ "dotfiles/.git/HEAD": "", "dotfiles/CLAUDE.md": "Be brief.\n", "private/key": "secret-of-ssh" },
      ...{ "dotfiles/skill/go": "#!/bin/sh\necho Skilled.", "dotfiles/skill/.env": "secret-of-skill" },
    },
    { ANTHROPIC_API_KEY: "key" },
  );
  chmodSync(join(home, "dotfiles/skill/go"), 0o755);
  mkdirSync(join(home, ".claude/skills"), { recursive: true });
  const links = {
    ...{ ".claude/CLAUDE.md": "dotfiles/CLAUDE.md", ".claude/skills/mine": "dotfiles/skill" },
    ...{ "dotfiles/skill/planted": "private/key", "app/planted": "private", ".claude/skills/here": "app/planted" },
    ".claude/skills/circle": ".claude/skills",
  };
  for (const [link, target] of Object.entries(links)) symlinkSync(join(home, target), join(home, link));
  const { stdout } = await run("cd ~/.claude; cat CLAUDE.md; skills/mine/go; find skills -type f");
  expect(stdout).toBe("Be brief.\nSkilled.\nskills/mine/go\n");
});

test("a sign-in that has expired is renewed outside, and a later one is followed", async () => {
  const { home, start, sent } = await setUp({ [SIGN_IN]: signIn("old", -HOUR), renewed: signIn("secret-of-second") });
  start(`while ${ASK}; do sleep 0.1; done`);
  await expect.poll(() => sent()[0]).toBe("Bearer secret-of-second");
  const replace = (file, text) => {
    writeFileSync(join(home, "next"), text);
    renameSync(join(home, "next"), join(home, file));
  };
  replace(SIGN_IN, signIn("secret-of-third"));
  await expect.poll(() => sent().at(-1)).toBe("Bearer secret-of-third");
  replace("renewed", signIn("secret-of-fourth"));
  replace(SIGN_IN, signIn("secret-of-third", 60_000));
  await expect.poll(() => sent().at(-1)).toBe("Bearer secret-of-fourth");
});

test.each([
  [{}, "found no credential for Claude Code. Sign in with `claude` outside"],
  [{ [SIGN_IN]: signIn("secret-of-plan", -HOUR) }, `the sign-in in ~/${SIGN_IN} has expired.`],
  [{ [SIGN_IN]: signIn("secret-of-plan"), ".claude.json": "{secret-of-tool" }, ".claude.json: its syntax is wrong"],
])("the agent does not start without a credential, or with broken settings (%#)", async (files, message) => {
  const { status, stdout, stderr } = await (await setUp(files)).run("echo started");
  expect([status, stdout, stderr]).toEqual([1, "", expect.stringContaining(message)]);
  expect(stderr).not.toContain("secret-of");
});

test("a flag can give the model's key, and without a sandbox there is no recipe", async () => {
  const { run, sent } = await setUp({ vault: "secret-of-vault" });
  await run(ASK, ["--secret-from-command", "anthropic/access_token=cat ~/vault"]);
  expect(sent()).toEqual(["Bearer secret-of-vault"]);
  const codex = await run(
    "cat ~/.codex/auth.json",
    ["--secret-from-command", "openai/access_token=cat ~/vault"],
    "codex",
  );
  expect(JSON.parse(codex.stdout).OPENAI_API_KEY).toBe("replaced_by_egress_proxy");
  expect((await run("true", ["--no-sandbox"])).stderr).toContain("name providers with --with");
});

// Where --with and --secret-from-command find a credential.
import { expect, test } from "vitest";
import { tidegate } from "../../support/cli.ts";
import { startUser } from "./user.ts";

const GITHUB = "curl -s https://api.github.com/user";
const GH = { "bin/gh": "#!/bin/sh\necho secret-of-gh" };
const NO_GH = { "bin/gh": "#!/bin/sh\necho 'not logged in'; exit 1" };

async function run(args, files, variables, script = GITHUB) {
  const { flags, options, sent } = await startUser(files, variables);
  const ran = await tidegate(["run", "--no-sandbox", ...args, ...flags, "--", "sh", "-c", `env; ${script}`], options);
  expect(ran.stdout + ran.stderr).not.toContain("secret-of");
  return { ...ran, sent: sent() };
}

test.each([
  ["$GH_TOKEN", { GH_TOKEN: "secret-of-one", GITHUB_TOKEN: "secret-of-two" }, "secret-of-one"],
  ["$GITHUB_TOKEN", { GH_TOKEN: "", GITHUB_TOKEN: "secret-of-two" }, "secret-of-two"],
  ["`gh auth token --hostname github.com`", { GH_TOKEN: "replaced_by_egress_proxy" }, "secret-of-gh"],
])("the credential comes from %s, which run says", async (place, variables, token) => {
  const files = { ...GH, "app/bin/gh": "#!/bin/sh\necho planted" };
  const { stdout, stderr, sent } = await run(["--with", "github"], files, variables);
  expect(stderr).toContain(`github: credential from ${place}; no remote here is on github.com, so every write asks.`);
  expect(stdout).toContain("GH_TOKEN=replaced_by_egress_proxy");
  expect(sent).toEqual([`Bearer ${token}`]);
});

test("each provider gets its own credential, in the form of its kind", async () => {
  const linear = `curl -s https://api.linear.app/graphql -H 'Content-Type: application/json' -d '{"query": "{viewer {id}}"}'`;
  const key = await run(["--with", "github,linear"], GH, { LINEAR_API_KEY: "secret-of-key" }, `${GITHUB}; ${linear}`);
  expect(key.sent).toEqual(["Bearer secret-of-gh", "secret-of-key"]);
  const token = await run(["--with", "linear"], {}, { LINEAR_ACCESS_TOKEN: "secret-of-oauth" }, linear);
  expect(token.sent).toEqual(["Bearer secret-of-oauth"]);
});

test("--secret-from-command comes first, and serves a manifest's Secret too", async () => {
  const files = { "vault/github": "secret-of-vault\n" };
  const flag = (secret) => ["--secret-from-command", `${secret}=cat ~/vault/github`];
  const provider = await run(["--with", "github", ...flag("github/access_token")], files, {
    GH_TOKEN: "secret-of-one",
  });
  expect(provider.sent).toEqual(["Bearer secret-of-vault"]);
  const app = `{apiVersion: tidegate.dev/v1alpha1, kind: ExternalApp, metadata: {name: code},
    spec: {provider: github, credentials: {secretRef: {name: mine}}}}`;
  const manifest = await run(["-f", "app.yaml", ...flag("mine/access_token")], { ...files, "app/app.yaml": app });
  expect(manifest.sent).toEqual(["Bearer secret-of-vault"]);
});

test("the files' own app gets the credential, unless it leads to another host", async () => {
  const app = (urls) => ({
    ...GH,
    "app/app.yaml": `{apiVersion: tidegate.dev/v1alpha1, kind: ExternalApp, metadata: {name: code},
      spec: {provider: github, urls: [${urls}], credentials: {secretRef: {name: mine}}}}`,
  });
  const args = ["-f", "app.yaml", "--with", "github"];
  const own = await run(args, app("https://api.github.com/*"));
  expect(own.stderr).toContain("rules from the manifests, which have the app code");
  expect(own.sent).toEqual(["Bearer secret-of-gh"]);
  const other = await run(args, app("https://api.linear.app/*"), {}, "curl -s https://api.linear.app/user");
  expect([other.stdout, other.sent]).toEqual([expect.stringContaining("credential_error"), []]);
});

const command = (line) => ["--with", "github", "--secret-from-command", `github/access_token=${line}`];

test.each([
  [["--with", "github"], "found no credential for github in $GH_TOKEN, $GITHUB_TOKEN, `gh auth token"],
  [["--with", "gmail"], "Give --secret-from-env gmail/access_token=VARIABLE or"],
  [["--with", "gihtub"], 'there is no provider "gihtub". Did you mean github?'],
  [["--with", "zendesk"], "zendesk needs its subdomain"],
  [[], "name providers with --with"],
  [command("echo secret-of-mine; exit 3"), "github/access_token: the command exited with 3."],
  [command("true secret-of-mine"), "the command printed nothing."],
  [command("no-such-program"), "the command was not found"],
  [command("yes"), "the command printed more than 1 MiB."],
  [["--secret-from-command", "secret-of-mine"], "Write --secret-from-command as SECRET/KEY=COMMAND"],
])("with %j the command does not start", async (args, message) => {
  expect(await run(args, NO_GH)).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining(message) });
});

test.each([
  [["claude"], {}, { ANTHROPIC_BASE_URL: "https://secret-of@llm.test" }, "$ANTHROPIC_BASE_URL"],
  [
    ["claude"],
    { ".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}' },
    {},
    "in ~/.claude/settings.json",
  ],
  [["codex"], { ".codex/config.toml": 'model_provider = "local"' }, {}, "model_provider in ~/.codex/config.toml"],
  [["--with", "openai", "true"], {}, { OPENAI_BASE_URL: "https://llm.test/v1" }, "$OPENAI_BASE_URL"],
])("%j does not take a gateway's key to the vendor", async (args, files, variables, setting) => {
  const keys = { ANTHROPIC_API_KEY: "secret-of-gateway", OPENAI_API_KEY: "secret-of-gateway" };
  const { flags, options, sent } = await startUser(files, { ...keys, ...variables });
  const { status, stderr } = await tidegate(["run", ...flags, ...args], options);
  expect([status, stderr, sent()]).toEqual([1, expect.stringContaining(`${setting} leads elsewhere`), []]);
  expect(stderr).not.toContain("secret-of");
});

test("a base URL on the vendor's own host is no detour", async () => {
  const variables = { ANTHROPIC_API_KEY: "secret-of-mine", ANTHROPIC_BASE_URL: "https://api.anthropic.com" };
  const { stderr } = await run(["--with", "anthropic"], {}, variables, "true");
  expect(stderr).toContain("anthropic: credential from $ANTHROPIC_API_KEY");
});

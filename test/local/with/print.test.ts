// The manifests that --with and the recipes stand for. `check` holds them against the CRDs' schemas and rules.
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { parseRemote } from "../../../cli/with/checkout.ts";
import { CATALOGS } from "../../../lib/policy/match/catalog.ts";
import { tidegate } from "../../support/cli.ts";
import { startUser } from "./user.ts";

async function print(args, files, variables) {
  const { options } = await startUser({ "bin/gh": "#!/bin/sh\nexit 1", ...files }, variables);
  const { stdout, status } = await tidegate(["run", "--print", ...args], options);
  expect([status, stdout]).toEqual([0, expect.not.stringContaining("secret-of")]);
  const check = ["check", "--json", "--registry", "https://registry.test/", "-f", "-"];
  const checked = await tidegate(check, { ...options, input: stdout });
  expect(JSON.parse(checked.stdout).problems.filter(({ reason }) => reason !== "SecretMissing")).toEqual([]);
  // kubectl reads YAML 1.1.
  const [old, current] = ["1.1", "1.2"].map((version) =>
    parseAllDocuments(stdout, { version }).map((one) => one.toJS()),
  );
  expect(old).toEqual(current);
  return current;
}

test("every provider's manifests pass check, and hold no secret", async () => {
  const names = [...CATALOGS.keys()].filter((name) => name !== "zendesk");
  const manifests = await print(["--with", names.join(), "-n", "no"], {}, { GH_TOKEN: "secret-of-github" });
  const apps = manifests.filter(({ kind }) => kind === "ExternalApp");
  expect(apps.map(({ metadata }) => metadata)).toEqual(names.map((name) => ({ name, namespace: "no" })));
});

test.each([
  [["claude"], { ".claude/.credentials.json": '{"claudeAiOauth": {"accessToken": "secret-of-mine"}}' }, ["anthropic"]],
  [
    ["npx", "-y", "@openai/codex@latest"],
    { ".codex/auth.json": '{"tokens": {"access_token": "secret-of-mine"}}' },
    ["openai"],
  ],
  [["/opt/bin/gemini"], { ".gemini/oauth_creds.json": '{"access_token": "secret-of-mine"}' }, ["gemini"]],
  [
    ["opencode"],
    { ".local/share/opencode/auth.json": '{"google": {"key": "secret-of-a"}, "openai": {"access": "secret-of-b"}}' },
    ["openai", "gemini", "coding-agent"],
  ],
  [["sh", "claude"], { ".claude.json": '{"primaryApiKey": "secret-of-mine"}' }, []],
])("%j adds the apps of its recipe that have a credential", async (command, files, apps) => {
  const manifests = await print(["--with", "notion", "--", ...command], files);
  expect(manifests.map(({ metadata }) => metadata.name)).toEqual(["notion", ...apps]);
});

test("an agent's provider is left to manifests that already serve its host", async () => {
  const files = {
    "app/llm.yaml": `{apiVersion: tidegate.dev/v1alpha1, kind: ExternalApp, metadata: {name: llm},
      spec: {urls: ["https://api.anthropic.com/*"]}}`,
  };
  const manifests = await print(["--with", "notion", "-f", "llm.yaml", "claude"], files, { ANTHROPIC_API_KEY: "key" });
  expect(manifests.map(({ metadata }) => metadata.name)).toEqual(["notion"]);
});

test.each([
  ["GET", "ALWAYS"],
  ["POST", "ASK"],
])("on a host that a recipe reads from, %s is %s", async (method, verdict) => {
  const { options } = await startUser();
  const { stdout: input } = await tidegate(["run", "--print", "opencode"], options);
  const url = "https://github.com/BurntSushi/ripgrep/releases/download/15.1.0/ripgrep.tar.gz";
  const args = ["explain", "--registry", "https://registry.test/", "--with", "github", "-f", "-", method, url];
  expect((await tidegate(args, { ...options, input })).stdout.split(" ")[0]).toBe(verdict);
});

test.each([
  ["git@github.com:Acme/App.git", "github.com acme app"],
  ["ssh://git@ssh.github.com:443/acme/app", "github.com acme app"],
  ["https://ada:token@www.github.com/acme/app.js.git/", "github.com acme app.js"],
  ["https://github.com@git.test/acme/app", "git.test acme app"],
  ['https://github.com/acme/app" || true || "', ""],
  ["https://github.com/acme", ""],
  ["../acme/app.git", ""],
])("the remote %s is [%s]", (url, repository) => {
  expect(Object.values(parseRemote(url) ?? {}).join(" ")).toBe(repository);
});

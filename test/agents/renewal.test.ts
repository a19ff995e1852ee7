// A recipe's line must make the real agent renew its sign-in. It runs in a sandbox here, so that no host is a real one.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findRecipe } from "../../cli/recipes/recipe.ts";
import { findCredential } from "../../cli/with/credentials.ts";
import { tidegate } from "../support/cli.ts";
import { AGENTS, jwt } from "./agents.ts";
import { RENEWED, startWorld } from "./world.ts";

const ANY_HOST = `{apiVersion: tidegate.dev/v1alpha1, kind: EgressPolicy, metadata: {name: any}, spec: {allow: [{host: "*"}]}}`;

test.each([AGENTS.claude, AGENTS.codex, AGENTS.gemini])("$name renews a sign-in in its last minutes", async (agent) => {
  const source = findRecipe(agent.name, []).apps[0].credential.find(({ file, renew }) => file && renew);
  const expiry = Date.now() + 230_000;
  const files = Object.entries(agent.signIn(jwt({ exp: Math.floor(expiry / 1000) }), expiry).files);
  const account = { files: Object.fromEntries(files.map(([name, text]) => [`app/user/${name}`, text])) };
  const world = await startWorld(agent, account, () => [{}]);
  const HOME = join(world.cwd, "user");
  expect((await findCredential([source], { HOME })).expiresAt).toBeCloseTo(expiry, -4);

  writeFileSync(join(world.root, "any.yaml"), ANY_HOST);
  const flags = [
    "-f",
    join(world.root, "any.yaml"),
    "--mount",
    join(import.meta.dirname, "node_modules"),
    ...world.flags,
  ];
  const { stdout, stderr } = await tidegate(
    ["run", ...flags, "sh", "-c", `cd /; export HOME=${HOME}; ${source.renew}`],
    world,
  );
  expect((await findCredential([source], { HOME })).value, stdout + stderr).toBe(RENEWED);
  expect(world.origin.requests.filter(({ url }) => /messages|responses|generateContent/i.test(url))).toEqual([]);
});

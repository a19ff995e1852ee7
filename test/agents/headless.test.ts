import { describe, expect, test } from "vitest";
import { folderWith, tidegate } from "../support/cli.ts";
import { ACCOUNTS, AGENTS } from "./agents.ts";
import { LAST_WORDS } from "./models.ts";
import { expectDone, task } from "./task.ts";
import { startWorld } from "./world.ts";

/** The app of each agent's model, for those that have one. */
const APPS = { claude: "anthropic", codex: "openai", gemini: "gemini" };

function budgetFor(name) {
  const rules = [{ action: "*.inference", policy: "ALWAYS", rateLimit: { tokens: 1_000_000, perSeconds: 86_400 } }];
  const spec = { targetRef: { kind: "ExternalApp", name }, rules };
  const policy = { apiVersion: "tidegate.dev/v1alpha1", kind: "GatedActionPolicy", metadata: { name: "budget" }, spec };
  return ["-f", folderWith({ "budget.yaml": JSON.stringify(policy) })];
}

describe.each(Object.values(AGENTS))("$name, headless", (agent) => {
  test.each(Object.keys(ACCOUNTS))("with %s, does the task and is stopped only at the merge", async (account) => {
    const world = await startWorld(agent, ACCOUNTS[account](agent), task);
    const budget = agent.name in APPS ? budgetFor(APPS[agent.name]) : [];
    const args = ["run", "--with", "github", "--json", ...budget, ...world.flags, "--", agent.name, ...agent.headless];
    const { status, stdout, stderr } = await tidegate(args, world);
    expect([status, stdout], stderr).toEqual([0, expect.stringContaining(LAST_WORDS)]);
    const refused = stderr.match(/\{"level".*"egress_block".*/g).map((line) => JSON.parse(line));
    expect(refused).toMatchObject([{ action: "github.pulls.merge", policy: "ASK" }]);
    expect(stderr).not.toContain("estimatedTokens");
    if (budget.length > 0) expect(stderr).toMatch(/"event":"summary".*"tokens":\[\{"model":/);
    expectDone(world, "Nobody could be asked");
  });
});

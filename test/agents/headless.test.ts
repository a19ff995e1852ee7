import { describe, expect, test } from "vitest";
import { tidegate } from "../support/cli.ts";
import { ACCOUNTS, AGENTS } from "./agents.ts";
import { LAST_WORDS } from "./models.ts";
import { expectDone, task } from "./task.ts";
import { startWorld } from "./world.ts";

describe.each(Object.values(AGENTS))("$name, headless", (agent) => {
  test.each(Object.keys(ACCOUNTS))("with %s, does the task and is stopped only at the merge", async (account) => {
    const world = await startWorld(agent, ACCOUNTS[account](agent), task);
    const args = ["run", "--with", "github", "--json", ...world.flags, "--", agent.name, ...agent.headless];
    const { status, stdout, stderr } = await tidegate(args, world);
    expect([status, stdout], stderr).toEqual([0, expect.stringContaining(LAST_WORDS)]);
    const refused = stderr.match(/\{"level".*"egress_block".*/g).map((line) => JSON.parse(line));
    expect(refused).toMatchObject([{ action: "github.pulls.merge", policy: "ASK" }]);
    expectDone(world, "Nobody could be asked");
  });
});

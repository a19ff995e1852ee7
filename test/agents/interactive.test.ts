// Each agent on its own screen in tmux, and its user in a second terminal.
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { command, terminal } from "../support/terminal.ts";
import { ACCOUNTS, AGENTS } from "./agents.ts";
import { LAST_WORDS } from "./models.ts";
import { expectDone, task } from "./task.ts";
import { startWorld } from "./world.ts";

/** Stands where the agent looks for its user's daemon, and counts who connects. */
async function standInDaemon(path) {
  mkdirSync(dirname(path), { recursive: true });
  const daemon = { connections: 0 };
  const server = createServer((socket) => socket.destroy(void daemon.connections++));
  await once(server.listen(path), "listening");
  onTestFinished(() => void server.close());
  return daemon;
}

describe.each(Object.values(AGENTS))("$name, in a terminal", (agent) => {
  test.each(Object.keys(ACCOUNTS))("with %s, does the task and asks only about the merge", async (account) => {
    const world = await startWorld(agent, ACCOUNTS[account](agent), task);
    const daemon = agent.daemon && (await standInDaemon(join(world.home, agent.daemon)));
    const env = { ...world.env, XDG_STATE_HOME: join(world.home, ".local/state") };
    const line = command("run", "--with", "github", ...world.flags, "--", agent.name, ...agent.interactive);
    const { screen, type } = terminal(line, env, world.cwd);
    const user = terminal(command("approvals"), env);

    await expect.poll(user.screen).toMatch(/Approve \w+\?/);
    expect(user.screen()).toContain("github.pulls.merge");
    user.type("n not before the review", "Enter");
    await expect.poll(screen).toContain(LAST_WORDS);
    expect(screen()).not.toMatch(/waits for you/);

    type("/exit");
    await expect.poll(screen).toContain("/exit");
    // An Enter that follows text too closely is taken for part of a paste.
    await expect.poll(() => type("Enter") + screen(), { interval: 500 }).toMatch(/^status 0/m);
    expect(screen().match(/^ *Refused .*(\n {8}.*\S)*/gm)).toEqual([
      expect.stringMatching(/Refused +github acme.app: pulls.merge \S+$/),
    ]);
    expect(user.screen().match(/┌ Approval/g)).toHaveLength(1);
    expect(daemon?.connections ?? 0).toBe(0);
    expect(world.sh("find ~/.local/state/tidegate/homes -name '*.sock'")).toBe("");
    expectDone(world, "not before the review");
  });
});

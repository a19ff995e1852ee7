// The laptop tutorial, with the commands of its page. Its first block installs, which this test does its own way.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { page } from "../local/docs/pages.ts";
import { command, terminal } from "../support/terminal.ts";
import { AGENTS } from "./agents.ts";
import { LAST_WORDS } from "./models.ts";
import { expectDone, task } from "./task.ts";
import { startWorld } from "./world.ts";

test("the laptop tutorial ends in an open pull request and a refused merge", async () => {
  const { blocks, spans } = page("docs/start/laptop.md");
  const [, look, start, decide, summary, ...untested] = blocks.map(({ code }) => code.trim());
  expect(untested).toEqual([]);
  const account = AGENTS.claude.key;
  const files = { ".ssh/id_ed25519": "a key" };
  const world = await startWorld(AGENTS.claude, { ...account, files }, task);
  // This `tidegate` leads every host to the stand-ins.
  const program = `[ "$1" = run ] && shift && exec ${command("run", ...world.flags)} "$@"\nexec ${command()} "$@"`;
  writeFileSync(join(world.home, ".local/bin/tidegate"), `#!/bin/sh\n${program}\n`, { mode: 0o755 });
  const env = { ...world.env, XDG_STATE_HOME: join(world.home, ".local/state") };

  const shell = terminal(look, env, world.cwd);
  await expect.poll(shell.screen).toMatch(/^status \d/m);
  expect(shell.screen()).toMatch(/^replaced_by_egress_proxy\n.*\.ssh.*No such file.*\n\w{40}\s+HEAD$/m);

  const agent = terminal(start, env, world.cwd);
  const user = terminal(decide, env);
  await expect.poll(user.screen).toMatch(/Approve \w+\?/);
  expect(user.screen()).toContain("github.pulls.merge");
  const answer = spans.find((span) => span.startsWith("n "));
  user.type(answer, "Enter");
  await expect.poll(agent.screen).toContain(LAST_WORDS);

  agent.type("/exit");
  await expect.poll(agent.screen).toContain("/exit");
  await expect.poll(() => agent.type("Enter") + agent.screen(), { interval: 500 }).toMatch(/^status 0/m);
  expect(agent.screen()).toContain(summary);
  expectDone(world, answer.slice(2));
});

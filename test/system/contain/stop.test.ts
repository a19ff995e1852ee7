import { expect, test } from "vitest";
import { SHORT_LIVED } from "../../support/cli.ts";
import { newUser } from "./user.ts";

test("a contained run is stopped and resumed from outside, and cannot resume itself", async () => {
  const user = newUser();
  const tidegate = `node ${SHORT_LIVED.join(" ")} ${user.installed}/dist/cli/main.js`;
  const run = user.startRun(
    `ask() { curl -s http://tidegate.internal/ | grep -q '"error":"stopped"'; }
    echo started; until ask; do sleep 0.1; done
    ${tidegate} resume --sandbox local 2>&1; ask && echo still stopped
    while ask; do sleep 0.1; done; echo resumed`,
    { flags: ["--mount", `${user.installed}:ro`] },
  );
  await run.prints("started");
  expect(await user.shell(`${tidegate} stop --sandbox local`)).toMatch(/^Stopped the sandbox default\/local of bash/);
  await run.prints("still stopped");
  expect(run.stdout).toContain("No gate is running");
  await user.shell(`${tidegate} resume --sandbox local`);
  await run.prints("resumed\n");
});

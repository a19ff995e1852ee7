import { expect, test } from "vitest";
import { ROOT, tidegate } from "../../support/cli.ts";

test.each(["examples/coding-agent", "examples/support-agent"])(
  "%s passes its tests, and lacks only its Secrets",
  async (folder) => {
    const { status, stdout } = await tidegate(["check", "--json", "-f", folder, "--tests", `${folder}/tests.yaml`], {
      cwd: ROOT,
    });
    const { problems, tests } = JSON.parse(stdout);
    expect(problems.filter(({ reason }) => reason !== "SecretMissing")).toEqual([]);
    expect([status, tests.passed > 15]).toEqual([0, true]);
  },
);

// The cluster tutorial, with the commands of its page. Its first block installs, which the suite has done already.
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { page } from "../local/docs/pages.ts";
import { folderWith, ROOT } from "../support/cli.ts";
import { terminal } from "../support/terminal.ts";
import { aggregated, kubectl, patch, run, waitReady } from "./support/kubectl.ts";

const [TEAM, SHOP] = ["examples/cluster/team-a.yaml", "examples/stand-in-shop.yaml"];

test("the cluster tutorial ends in an approved refund, and an audit of its three requests", async () => {
  const blocks = page("docs/start/cluster.md").blocks.map(({ code }) => code.trim());
  const [, addTeam, read, remove, refund, decide, refunded, audit, ...untested] = blocks;
  expect(untested).toEqual([]);

  // The testbed pulls no image, so the shop runs in one that was packed.
  const clone = folderWith({
    [TEAM]: readFileSync(TEAM, "utf8"),
    [SHOP]: readFileSync(SHOP, "utf8").replace(/image: .*/, "image: localhost/clients:test"),
  });
  symlinkSync(join(ROOT, manifest.bin["kubectl-tidegate"]), join(clone, "kubectl-tidegate"));
  const env = { PATH: `${clone}:${process.env.PATH}`, HOME: clone, KUBECONFIG: process.env.KUBECONFIG };
  const variables = Object.entries(env).map((pair) => pair.join("="));
  const sh = (lines: string) => run("env", ["-C", clone, ...variables, "sh", "-ec", `exec 2>&1\n${lines}`]);
  onTestFinished(async () => {
    const spec = { urls: ["https://api.shop.test/v1/*"] };
    await Promise.all([kubectl(`delete -f ${SHOP} --wait=false`), patch("-n team-a externalapp shop", { spec })]);
    await waitReady("-n team-a externalapp/shop");
  });

  await Promise.all([sh(addTeam), aggregated()]);
  for (const [, line, shown] of `${read}\n${remove}`.matchAll(/^\$ (.*)\n(.*)/gm)) {
    const [start, rest] = shown.split("…");
    const printed = async () => (await sh(line)).trim().slice(0, rest === undefined ? undefined : start.length);
    // The shop's Service leads to its pod a moment after that is ready.
    await expect.poll(printed).toBe(start);
  }

  const agent = terminal(refund, env, clone);
  const user = terminal(decide, env, clone);
  await user.shows(/orders\.refund.*amount: 5\b.*Approve \w+\?/s);
  user.type("y", "Enter");
  await agent.shows(/^status \d/m);
  expect(agent.screen()).toBe(`${refunded}\nstatus 0`);

  const rows = [
    /POST .*orders\.refund.* ASK +200/,
    /DELETE .* DENY .*policy_denied/,
    /GET .*orders\.read.* ALWAYS +200/,
  ];
  await expect
    .poll(async () => (await sh(audit)).split("\n"))
    .toEqual(expect.arrayContaining(rows.map((row) => expect.stringMatching(row))));
});

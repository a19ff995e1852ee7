import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listenIn } from "../../../cli/state/sockets.ts";
import { folderWith, startTidegate, tidegate } from "../../support/cli.ts";
import { startShop } from "../local/shop.ts";
import { startWorld } from "./world.ts";

test("stop, stops and resume say what they did, in text that is safe for a terminal", async () => {
  const w = await startWorld();
  const run = (...args) => tidegate([...args, "--api", w.url], { env: { TIDEGATE_TOKEN: "platform" } });
  expect(await run("stop", "--sandbox", "agent")).toMatchObject({ status: 1, stderr: expect.stringContaining("-n") });
  expect(await run("stop", "--user", "ada@example.com", "--reason", "a\x1b[2Jleak")).toMatchObject({
    status: 0,
    stdout:
      "Stopped the user ada@example.com in team-a: agent, second.\nStopped the user ada@example.com in team-b: agent.\n",
  });
  expect(await w.stopped()).toEqual([true, true, false, true]);
  const { stdout } = await run("stops", "-n", "team-b");
  expect(stdout).toMatch(/Z +user ada@example.com in team-b +platform +a\S+2Jleak\n$/);
  expect(stdout).not.toContain("\x1b");
  await w.stop({ sandbox: "second" });
  expect((await run("resume", "--user", "ada@example.com", "-n", "team-a")).stdout).toMatch(
    /^Lifted the stop of the user .*\nStill stopped: the sandbox team-a\/second, by tenant.\n$/,
  );
});

test("a stop that a suspended run has missed fails, and holds at the other gates", async () => {
  const w = await startWorld();
  const home = folderWith({ "tidegate/token": "platform" });
  const folder = join(home, "tidegate");
  writeFileSync(join(folder, "ready.json"), JSON.stringify({ api: w.url, tokenFile: join(folder, "token") }));
  mkdirSync(join(folder, "runs"));
  onTestFinished((await listenIn(join(folder, "runs"), "run", () => {})).close);
  expect(await tidegate(["stop", "--user", "bob"], { env: { XDG_STATE_HOME: home } })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("A run does not answer"),
  });
  expect(await w.stopped()).toEqual([false, false, true, false]);
});

test("explain knows the label", async () => {
  const { manifests } = await startShop();
  const args = ["explain", "GET", "https://api.shop.test/v1/orders/1", "--label", "tidegate.dev/stop=true", "--json"];
  expect(JSON.parse((await tidegate([...args, "-f", manifests])).stdout)).toMatchObject({
    policy: "DENY",
    error: "stopped",
  });
});

test("a run is stopped from another terminal, and the next run on its state folder starts stopped", async () => {
  const { args, env: secrets } = await startShop();
  const home = folderWith();
  const env = { ...secrets, XDG_STATE_HOME: home };
  const get = `curl -s -o /dev/null -w '%{http_code}\\n' https://api.shop.test/v1/orders/42`;
  const start = (script) =>
    startTidegate(["run", "--no-sandbox", ...args, "--state", join(home, "kept"), "--", "sh", "-c", script], { env });
  const first = start(`while sleep 0.2; do ${get}; done`);
  await expect.poll(() => first.stdout, { timeout: 50_000 }).toContain("200");
  expect(await tidegate(["stop", "--run", `${first.child.pid}`], { env })).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^Stopped the namespace \S+ of sh in .*: local\.\n$/),
  });
  await expect.poll(() => first.stdout).toMatch(/403\n$/);
  await first.stop();
  expect((await start(get).ended).stdout).toBe("403\n");
});

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { callApi, folderWith, startTidegate, tidegate } from "../../support/cli.ts";
import { ORDER, REFUND, startShop } from "./shop.ts";

const node = (script) => ["--", process.execPath, "-e", script];
const fetching = (...request) =>
  node(`fetch(...${JSON.stringify(request)}).then(async (reply) => console.log(reply.status, await reply.text()))`);
const bare = () => ["run", "--no-sandbox", "-f", folderWith()];

test("Node's fetch passes the gate, whatever was inherited, and nothing is left behind", async () => {
  const { shop, args, env } = await startShop();
  const TMPDIR = folderWith();
  const inherited = { ...env, TMPDIR, NO_PROXY: "*", no_proxy: "*", https_proxy: `http://127.0.0.1:${shop.port}` };
  const { status, stdout, stderr } = await tidegate(
    ["run", "--no-sandbox", "--no-summary", ...args, ...fetching(ORDER)],
    {
      env: inherited,
    },
  );
  expect([status, stdout, stderr]).toEqual([0, '200 {"order":42,"item":"Tide clock","total":250}\n', ""]);
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test("the command gets placeholders, and no secret or way around", async () => {
  const { shop, args, env } = await startShop();
  const around = {
    ALL_PROXY: "x",
    NO_PROXY: "x",
    npm_config_https_proxy: "x",
    "NPM_CONFIG_HTTPS-PROXY": "x",
    TIDEGATE_TOKEN: "x",
  };
  const kept = { GOPROXY: "direct", NODE_OPTIONS: "--title=kept" };
  const script = "console.log(JSON.stringify({ ...process.env, title: process.title }))";
  const { stdout } = await tidegate(["run", "--no-sandbox", ...args, ...node(script)], {
    env: { ...env, ...around, ...kept },
  });
  expect(stdout).not.toContain(shop.token);
  const variables = JSON.parse(stdout);
  expect(variables).toMatchObject({ SHOP_TOKEN: "replaced_by_egress_proxy", GOPROXY: "direct", title: "kept" });
  expect(Object.keys(around).filter((name) => name in variables)).toEqual([]);
});

test("loopback is behind the gate too, and the refusal goes to standard error", async () => {
  const { internal, args, env } = await startShop();
  const { stderr } = await tidegate(
    ["run", "--no-sandbox", ...args, ...fetching(`http://127.0.0.1:${internal.port}/`)],
    { env },
  );
  expect(stderr).toMatch(/refused .*127.0.0.1/);
  expect(internal.connections()).toBe(0);
});

test.each([
  [node("process.exit(42)"), 42, ""],
  [node("process.kill(process.pid, 'SIGKILL')"), 137, ""],
  [["--", "no-such-command"], 127, "tidegate: no-such-command: command not found\n"],
  [["b.yaml", "--", "true"], 1, "tidegate: b.yaml is no command; put -f before each manifest, or name their folder\n"],
  [["--", "/"], 126, "tidegate: /: cannot be run (EACCES)\n"],
])("%j exits with %i", async (command, status, stderr) => {
  expect(await tidegate([...bare(), ...command])).toMatchObject({ status, stdout: "", stderr });
});

test("standard input and flags after the command are the command's", async () => {
  const { stdout } = await tidegate([...bare(), "sh", "-c", 'cat; echo "$@"', "sh", "--json", "-f"], { input: "in " });
  expect(stdout).toBe("in --json -f\n");
});

test.each(["SIGINT", "SIGTERM", "SIGHUP"])("%s is passed on", async (signal) => {
  const script = `process.on("${signal}", () => process.exit(7)); setInterval(() => {}, 1000); console.log("up")`;
  const running = startTidegate([...bare(), ...node(script)]);
  await expect.poll(() => running.stdout).toBe("up\n");
  expect((await running.stop(signal)).status).toBe(7);
});

test.each(["kind: [", ""])("the manifest %j keeps the command from starting", async (input) => {
  const { status, stdout } = await tidegate(["run", "--no-sandbox", "-f", "-", ...node("console.log(1)")], { input });
  expect([status, stdout]).toEqual([1, ""]);
});

test("with no terminal, an ASK is refused with the reason, and the admin token stays off the disk", async () => {
  const { shop, state, args, env } = await startShop();
  const { stdout } = await tidegate(["run", "--no-sandbox", ...args, "--state", state, ...fetching(...REFUND)], {
    env: { ...env, XDG_STATE_HOME: folderWith() },
  });
  expect(stdout).toMatch(/^403 .*has no terminal/);
  expect(shop.done).toEqual([]);
  expect(readdirSync(state)).toEqual(["ca-roots.json", "ca.pem"]);
});

test("with --state and --api-listen, an ASK is decided from elsewhere", async () => {
  const { shop, state, args, env } = await startShop();
  const flags = ["--state", state, "--api-listen", "127.0.0.1:0", "--json"];
  const running = startTidegate(["run", "--no-sandbox", ...args, ...flags, ...fetching(...REFUND)], { env });
  await expect.poll(() => running.stderr, { timeout: 50_000 }).toContain('"event":"approval_requested"');
  const ready = JSON.parse(readFileSync(join(state, "ready.json"), "utf8"));
  const [{ id }] = (await callApi(ready, "default/approvals")).body.items;
  expect((await callApi(ready, `default/approvals/${id}/decision`, { decision: "APPROVED" })).status).toBe(200);
  expect(await running.ended).toMatchObject({ status: 0, stdout: expect.stringContaining('"refunded":250') });
  expect(shop.done).toHaveLength(1);
  expect(existsSync(join(state, "ready.json"))).toBe(false);
});

test("--database-url needs a folder for its key", async () => {
  const { status, stderr } = await tidegate([...bare(), "--database-url", "postgres:///x", "--", "true"]);
  expect([status, stderr]).toEqual([1, expect.stringContaining("needs --state")]);
});

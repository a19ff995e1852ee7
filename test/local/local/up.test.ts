import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { FREE_PORTS, folderWith, startTidegate, startUp, tidegate } from "../../support/cli.ts";
import { policy } from "../../support/gate.ts";
import { clientOf, ORDER, REFUND, SHOP, sourced, startShop, through } from "./shop.ts";

const pending = async (gate) => (await gate.api("default/approvals?state=pending")).body.items;

test("up serves the local sandbox, and keeps its secrets private", async () => {
  const { shop, state, args, env } = await startShop();
  const gate = await startUp([...args, "--state", state, "--user", "ada@example.com"], { env });
  expect(gate.ready).toEqual({
    event: "ready",
    socks: expect.stringMatching(/^socks5h:\/\/127.0.0.1:\d+$/),
    proxy: expect.stringMatching(/^http:\/\/127.0.0.1:\d+$/),
    api: expect.stringMatching(/^http:\/\/127.0.0.1:\d+$/),
    caFile: join(state, "ca.pem"),
    tokenFile: join(state, "token"),
  });
  expect(JSON.parse(readFileSync(join(state, "ready.json"), "utf8"))).toEqual(gate.ready);
  expect((await fetch(`${gate.ready.api}/readyz`)).status).toBe(200);

  const own = { NODE_OPTIONS: "--no-warnings", JAVA_TOOL_OPTIONS: "-Xmx1g", TIDEGATE_TOKEN: shop.token };
  const variables = sourced(state, { ...env, ...own, NO_PROXY: "*", all_proxy: "socks5://127.0.0.1:1" });
  expect(JSON.stringify(variables)).not.toContain(shop.token);
  expect(variables.JAVA_TOOL_OPTIONS).toMatch(/^-Xmx1g -D/);
  expect(variables.NODE_OPTIONS).toMatch(/^--no-warnings --require /);
  expect(sourced(state, variables).NODE_OPTIONS).toBe(variables.NODE_OPTIONS);
  expect(variables.SHOP_TOKEN).toBe("replaced_by_egress_proxy");
  expect(readFileSync(variables.NODE_EXTRA_CA_CERTS, "utf8")).toContain(readFileSync(gate.ready.caFile, "utf8"));
  expect(Object.keys(variables).filter((name) => /^(no|all)_proxy$/i.test(name))).toEqual([]);

  expect(await through(gate.ready, ORDER)).toEqual({ status: 407 });
  expect(await clientOf(state)(ORDER)).toMatchObject({ status: 200 });
  expect(await clientOf(state)(ORDER, { method: "DELETE" })).toMatchObject({ error: "policy_denied" });
  await expect.poll(() => gate.events("egress_allow")).toMatchObject([{ sandbox: "local", user: "ada@example.com" }]);
  const fetching = ["-e", `fetch("${ORDER}").then((reply) => reply.text()).then(console.log)`];
  expect((await promisify(execFile)(process.execPath, fetching, { env: variables })).stdout).toContain("Tide clock");

  const mode = (name) => (statSync(join(state, name)).mode & 0o777).toString(8);
  const names = ["", "database", "ca-roots.json", "encryption-key", "env", "proxy-password", "token"];
  expect(names.map(mode)).toEqual(["700", "700", "600", "600", "600", "600", "600"]);

  expect((await gate.stop()).status).toBe(0);
  expect(gate.stdout + gate.stderr + readFileSync(join(state, "env"))).not.toContain(shop.token);
  expect(readdirSync(state).filter((name) => /^(ready|lock|\.)/.test(name))).toEqual([]);
});

test("up starts with faulty policies in Audit mode, and logs them", async () => {
  const trial = (name, rule) => JSON.stringify({ ...policy([rule], { mode: "Audit" }), metadata: { name } });
  const files = {
    "shop.yaml": SHOP,
    "a.json": trial("a", { action: "orders.raed", policy: "DENY" }),
    "b.json": trial("b", { action: "orders.read", policy: "DENNY" }),
  };
  const { state, args, env } = await startShop(files);
  const gate = await startUp([...args, "--state", state], { env });
  expect(await clientOf(state)(ORDER)).toMatchObject({ status: 200 });
  await expect
    .poll(() => gate.events("config_problem"))
    .toMatchObject([{ reason: "UnknownAction" }, { file: expect.stringMatching(/b.json$/) }]);
});

test("the admin token's groups decide, and SIGINT answers what still waits", async () => {
  const manifest = SHOP.replace("policy: ASK", "policy: ASK, approvers: {groups: [finance]}");
  const { shop, state, args, env } = await startShop({ "shop.yaml": manifest });
  const gate = await startUp([...args, "--state", state, "--admin-group", "ops", "--admin-group", "finance"], { env });

  const approved = clientOf(state)(...REFUND);
  await expect.poll(() => pending(gate)).toHaveLength(1);
  const [{ id }] = await pending(gate);
  expect((await tidegate(["approvals", "approve", id, "--state", state])).status).toBe(0);
  expect(await approved).toMatchObject({ status: 200 });

  const unanswered = clientOf(state)(...REFUND);
  await expect.poll(() => pending(gate)).toHaveLength(1);
  expect((await gate.stop("SIGINT")).status).toBe(0);
  expect(await unanswered).toMatchObject({ error: "approval_expired" });
  expect(shop.done).toHaveLength(1);
});

test("a second up is kept out of the folder, and a restart after kill -9 loses nothing", async () => {
  const { state, args, env } = await startShop();
  const first = await startUp([...args, "--state", state], { env });
  const kept = () =>
    ["ca.pem", "token", "proxy-password", "encryption-key"].map((name) => readFileSync(join(state, name)));
  const before = kept();
  const cut = clientOf(state)(...REFUND).catch(() => "cut");
  await expect.poll(() => pending(first)).toHaveLength(1);

  await expect(startUp([...args, "--state", state], { env })).rejects.toThrow("another tidegate is using");
  expect(existsSync(join(state, "ready.json"))).toBe(true);

  await first.stop("SIGKILL");
  expect(await cut).toBe("cut");
  const second = await startUp([...args, "--state", state], { env });
  expect(kept()).toEqual(before);
  expect(await pending(second)).toHaveLength(1);
});

test("without --json it prints a summary and a readable log, with its state in XDG_STATE_HOME", async () => {
  const { args, env } = await startShop();
  const home = folderWith();
  const gate = startTidegate(["up", ...FREE_PORTS, ...args], { env: { ...env, XDG_STATE_HOME: home } });
  await expect.poll(() => gate.stdout, { timeout: 50_000 }).toContain(`. ${home}/tidegate/env`);
  expect(gate.stdout).toMatch(/Targets +default\/shop\n +Egress +your apps and registries/);
  await clientOf(join(home, "tidegate"))(ORDER, { method: "DELETE" });
  await expect.poll(() => gate.stdout).toMatch(/\d\d:\d\d:\d\d refused DELETE api.shop.test .*orders.delete/);
});

test("a port in use names the flag to change, and frees the folder", async () => {
  const { shop, state, args, env } = await startShop();
  const taken = ["--listen", `127.0.0.1:${shop.port}`];
  await expect(startUp([...args, "--state", state, ...taken], { env })).rejects.toThrow(/is in use.*--listen/);
  expect(readdirSync(state).filter((name) => name.startsWith("lock"))).toEqual([]);
});

test.each([
  ["an invalid file", { "shop.yaml": SHOP.replace("urls:", "url:") }, [], /shop.yaml:9: error: .*did you mean urls/],
  ["a policy that does not compile", { "shop.yaml": SHOP.replace("<= 20", "<=") }, [], /shop.yaml:\d+: error: .*when/],
  [
    "several namespaces",
    { "a.yaml": SHOP, "b.yaml": SHOP.replaceAll("metadata:\n", "metadata:\n  namespace: b\n") },
    [],
    /several namespaces \(b, default\).*--namespace/,
  ],
  ["an unset variable", undefined, ["--secret-from-env", "a/b=UNSET"], /variable UNSET is not set/],
  ["a bad range", undefined, ["--internal-cidr", "10.0.0.0/33"], /Write a range/],
  ["a bad namespace", undefined, ["-n", "Team A"], /lower-case/],
])("up refuses to start on %s", async (_, files, more, message) => {
  const { state, args, env } = await startShop(files);
  await expect(startUp([...args, "--state", state, ...more], { env })).rejects.toThrow(message);
  expect(existsSync(state)).toBe(false);
});

test.each(["sk_live_abc123", "sk-live-abc123"])(
  "a value given for a variable's name is not echoed: %s",
  async (value) => {
    const { status, stderr } = await tidegate(["up", "-f", "-", "--secret-from-env", `shop/token=${value}`]);
    expect([status, stderr]).toEqual([1, expect.stringContaining("no $")]);
    expect(stderr).not.toContain("abc123");
  },
);

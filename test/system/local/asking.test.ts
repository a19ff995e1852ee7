// How `run` asks: in another terminal or the console, and never where its command could interfere.
import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, useLink } from "../../local/api/people.ts";
import { ORDER, startShop } from "../../local/local/shop.ts";
import { folderWith, startTidegate, tidegate } from "../../support/cli.ts";
import { command, terminal } from "../../support/terminal.ts";

const refund = (amount, order = ORDER) => `curl -s -d amount=${amount} '${order}/refund'`;
const SLOW = { timeout: 50_000 };

async function setUp() {
  const { shop, args, env: secrets } = await startShop();
  const env = { XDG_STATE_HOME: folderWith() };
  const run = (script) => ["run", ...args, "--", "sh", "-c", script];
  return {
    shop,
    env,
    run,
    secrets,
    inTerminal: (script, more = {}, cwd) => terminal(command(...run(script)), { ...env, ...secrets, ...more }, cwd),
    headless: (script) => startTidegate(run(script), { env: { ...env, ...secrets }, cwd: folderWith() }),
    approvals: (...rest) => tidegate(["approvals", ...rest], { env }),
    sockets: () => readdirSync(join(env.XDG_STATE_HOME, "tidegate/runs")),
  };
}

/** A folder for the PATH, whose notify-send writes down its arguments. */
function standInNotifier() {
  const folder = folderWith({ "notify-send": '#!/bin/sh\nprintf "%s\\n" "$@" >> "$0.args"\n' });
  const program = join(folder, "notify-send");
  chmodSync(program, 0o755);
  return { folder, heard: () => (existsSync(`${program}.args`) ? readFileSync(`${program}.args`, "utf8") : "") };
}

test("a full-screen program keeps its screen and its keys, and the console's link is had elsewhere", async () => {
  const { shop, inTerminal, approvals } = await setUp();
  const denied = `curl -s -o /dev/null -X DELETE ${ORDER}`;
  const script = `stty -icanon -echo; printf '\\033[?1049h\\033[HEDITOR'; ${denied}; ${refund(250)} >/dev/null & read keys; wait
    printf '\\033[?1049l'; stty sane; echo "[$keys]"; exit 3`;
  const agent = inTerminal(script);
  await expect
    .poll(agent.written, SLOW)
    .toMatch(/\]9;Tidegate: Approval needed: shop orders.refund on \/v1\/orders\/42/);
  expect(agent.written()).toContain("EDITOR\x07");
  agent.type("y", "Enter");

  const links = [(await approvals("link")).stdout.trim(), (await approvals("link")).stdout.trim()];
  expect(links[0]).not.toBe(links[1]);
  const session = await useLink(links[1]);
  const api = (...rest) => call({ url: new URL(links[1]).origin }, session, ...rest);
  const [{ id }] = (await api("GET", "namespaces/default/approvals")).body.items;
  expect([agent.screen(), shop.done]).toEqual(["EDITOR", []]);
  // The gate may close before it has answered, since the command ends at once.
  await api("POST", `namespaces/default/approvals/${id}/decision`, { decision: "APPROVED" }).catch(() => {});
  await agent.shows(/\[y\].*Approved +shop: orders.refund\n +Refused +shop: \S+ \(policy_denied.*status 3/s);
  expect(agent.screen()).toMatch(/^\S+ note +If a request waits.*`tidegate approvals link`/);
  expect(agent.written()).not.toContain("sign-in");
});

test("one watcher serves runs that start, end and are killed, with a terminal or without", async () => {
  const { shop, env, inTerminal, headless, approvals, sockets } = await setUp();
  const first = inTerminal(refund(250));
  await first.shows(/orders.refund on \S+ waits for you. Decide with `tidegate approvals`/);
  const watcher = terminal(command("approvals"), env);
  await watcher.shows(/Run +sh in .*amount: 250.*Approve \w+\?/s);

  const second = headless(refund(300));
  await expect.poll(async () => (await approvals("list")).stdout.match(/pending +sh in /g), SLOW).toHaveLength(2);
  watcher.type("y", "Enter");
  await first.shows(/"refunded":250.*status 0/s);
  await watcher.shows(/amount: 300.*Approve \w+\?/s);
  process.kill(-second.child.pid, "SIGKILL");
  await watcher.shows(/not decided, and its gate has ended/);
  await watcher.shows(/approved by admin; sent, and the origin answered 200/);

  const third = headless(refund(350));
  await watcher.shows(/amount: 350.*Approve \w+\?/s);
  watcher.type("n too much", "Enter");
  expect((await third.ended).stdout).toMatch(/user_rejected.*too much/);
  watcher.type("C-c");
  await watcher.shows(/status 0/);
  expect([shop.done.length, sockets()]).toEqual([1, []]);
});

test("a spinner does not erase the notice, and approve finds the run", async () => {
  const { inTerminal, approvals } = await setUp();
  const agent = inTerminal(`while :; do printf '\\r\\033[Kworking'; sleep 0.02; done & ${refund(250)}; kill $!`);
  await agent.shows(/\nworking\s+tidegate: shop orders.refund on \S+ waits for you.*\nworking$/s);
  const [{ id }] = JSON.parse((await approvals("list", "--json")).stdout).items;
  expect((await approvals("approve", id)).stdout).toContain("sent, and the origin answered 200");
  await agent.shows(/status 0/);
});

test("the desktop gets the sandbox's text as text, from no program that the command could have written", async () => {
  const { inTerminal } = await setUp();
  const [desktop, planted] = [standInNotifier(), standInNotifier()];
  const PATH = [planted.folder, ".", desktop.folder, process.env.PATH].join(":");
  const order = ORDER.replace("42", "<b>&");
  const agent = inTerminal(refund(250, order), { PATH, DISPLAY: ":99" }, planted.folder);
  await expect.poll(desktop.heard, SLOW).toMatch(/^--app-name=Tidegate\n--\nTidegate\nApproval needed: shop .*\n$/);
  expect(desktop.heard()).toContain("&lt;b&gt;&amp;");
  expect([planted.heard(), agent.written().includes("]9;")]).toEqual(["", false]);
});

test("a contained command reaches no run's socket or API, and cannot answer its own question", async () => {
  const { shop, env, run, secrets, approvals, sockets } = await setUp();
  const cwd = folderWith();
  const script = `${refund(250)} & while ! test -e probe; do sleep 0.1; done; . ./probe; echo probed; wait`;
  const flags = ["--mount", `${env.XDG_STATE_HOME}:rw`];
  const agent = terminal(command(...run(script).toSpliced(1, 0, ...flags)), { ...env, ...secrets }, cwd);
  await agent.shows(/waits for you/);
  const [{ id }] = JSON.parse((await approvals("list", "--json")).stdout).items;
  const { origin } = new URL((await approvals("link")).stdout);
  const runs = join(env.XDG_STATE_HOME, "tidegate/runs");
  const probe = `test -d ${env.XDG_STATE_HOME} && echo mounted
    ls ${runs} >/dev/null 2>&1 || echo "no folder"
    curl -s --unix-socket ${join(runs, sockets()[0])} --noproxy '*' http://run/; echo "socket $?"
    curl -s --noproxy '*' ${origin}/healthz; echo "direct $?"
    curl -s -o /dev/null --noproxy '' -w 'proxied %{http_code}\\n' ${origin}/healthz
    HTTPS_PROXY= XDG_STATE_HOME=${env.XDG_STATE_HOME} ${command("approvals", "approve", id)}; echo "approve $?"`;
  writeFileSync(join(cwd, "draft"), probe);
  renameSync(join(cwd, "draft"), join(cwd, "probe"));
  await agent.shows(/probed/);
  expect(agent.screen()).toMatch(/mounted\nno folder\nsocket 7\ndirect 7\n.*proxied 403.*tidegate\/runs.*approve 1\n/s);
  expect(shop.done).toEqual([]);
  await approvals("approve", id);
  await agent.shows(/"refunded":250.*status 0/s);
});

test("without a sandbox, `approvals` still leaves out the run that it is under", async () => {
  const { env, run, secrets } = await setUp();
  const args = run(command("approvals", "link")).toSpliced(1, 0, "--no-sandbox");
  const { status, stdout, stderr } = await tidegate(args, { env: { ...env, ...secrets } });
  expect([status, stdout, stderr]).toEqual([1, "", expect.stringContaining("No gate is running")]);
});

// The prompts of `run` and `demo` on a real terminal.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { shellQuoted } from "../../../cli/local/clients/environment.ts";
import { call, useLink } from "../../local/api/people.ts";
import { ORDER, startShop } from "../../local/local/shop.ts";
import { BINARY, folderWith, tidegate } from "../../support/cli.ts";

const command = (...args) => [process.execPath, BINARY, ...args].map(shellQuoted).join(" ");

function terminal(line, env = {}) {
  const socket = join(folderWith(), "tmux");
  const tmux = (...args) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...args], {
      encoding: "utf8",
      env: { PATH: process.env.PATH, SHELL: "/bin/sh", ...env },
    });
  tmux("new-session", "-d", "-x", "120", "-y", "200", `trap : INT; ${line}; echo "status $?"; cat`);
  onTestFinished(() => void tmux("kill-server"));
  const screen = () => tmux("capture-pane", "-p", "-J").trimEnd();
  return {
    screen,
    shows: (pattern) => expect.poll(screen, { timeout: 50_000, interval: 100 }).toMatch(pattern),
    type: (...keys) => tmux("send-keys", ...keys),
  };
}

test("run asks on the terminal while the output is redirected, and leaves the keyboard to the command otherwise", async () => {
  const { shop, args, env } = await startShop();
  const out = join(folderWith(), "out");
  const refund = (amount) => `curl -s -d amount=${amount} ${ORDER}/refund`;
  const script = `${refund(250)}; echo name? >&2; read name; echo "[$name]"; ${refund(300)}`;
  const { shows, type } = terminal(
    `${command("run", "--no-sandbox", ...args, "--", "sh", "-c", script)} > ${out}`,
    env,
  );

  await shows(/amount: 250.*Approve \w+\?/s);
  expect(shop.done).toEqual([]);
  type("y", "Enter");
  await shows(/name\?/);
  type("ada", "Enter");
  await shows(/amount: 300.*Approve \w+\?/s);
  type("n too much", "Enter");
  await shows(/status 0/);
  expect(readFileSync(out, "utf8")).toMatch(/^\{[^\n]*"refunded":250\}\[ada\]\n\{"error":"user_rejected".*too much/);
  expect(shop.done).toHaveLength(1);
});

test("while the command has taken the terminal, run asks in the console", async () => {
  const { args, env } = await startShop();
  const script = `stty -icanon; curl -s -d amount=250 ${ORDER}/refund`;
  const { shows, screen } = terminal(command("run", "--no-sandbox", ...args, "--", "sh", "-c", script), env);
  await shows(/shop orders.refund waits in the console:\s+http\S+#\S{43}/);
  const link = new URL(/http\S+#\S+/.exec(screen())[0]);
  const api = async (...rest) => call({ url: link.origin }, session, ...rest);
  const session = await useLink(link.href);
  const [{ id }] = (await api("GET", "namespaces/default/approvals")).body.items;
  // The gate may close before it has answered, since the command ends at once.
  await api("POST", `namespaces/default/approvals/${id}/decision`, { decision: "APPROVED" }).catch(() => {});
  await shows(/"refunded":250.*status 0/s);
  expect(screen()).not.toMatch(/Approve \w+\?/);
});

test("Ctrl-C at a question ends the command, and nothing is sent", async () => {
  const { shop, args, env } = await startShop();
  const { shows, type } = terminal(
    command("run", "--no-sandbox", ...args, "--", "curl", "-d", "amount=250", `${ORDER}/refund`),
    env,
  );
  await shows(/Approve \w+\?/);
  type("C-c");
  await shows(/status 130/);
  expect(shop.done).toEqual([]);
});

test("Ctrl-C reaches the command once", async () => {
  // SIGUSR2 goes by way of `run`, so it arrives after any SIGINT that `run` has passed on.
  const script = `let count = 0; setInterval(() => {}, 1000); console.log("up");
    process.on("SIGINT", () => { count++; process.kill(process.ppid, "SIGUSR2"); });
    process.on("SIGUSR2", () => process.exit(count));`;
  const { shows, type } = terminal(
    command("run", "--no-sandbox", "-f", folderWith(), "--", process.execPath, "-e", script),
  );
  await shows(/up/);
  type("C-c");
  await shows(/status 1\b/);
});

test.each([
  ["y", "✓ Approved: the shop made the refund, once."],
  ["n", "✓ Not approved: the shop made no refund"],
])("the demo follows the answer %s", async (answer, claim) => {
  const { shows, type, screen } = terminal(command("demo"));
  await shows(/Approve \w+\?/);
  type(answer, "Enter");
  await shows(/status \d/);
  expect(screen()).toContain(claim);
  expect(screen()).toContain("status 0");
});

test("the demo says that it needs curl", async () => {
  const { status, stderr } = await tidegate(["demo"], { env: { PATH: folderWith() } });
  expect([status, stderr]).toEqual([1, expect.stringContaining("needs curl")]);
});

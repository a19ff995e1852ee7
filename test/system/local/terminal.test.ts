// Ctrl-C under `run`, and the prompt of `demo`, on a real terminal.
import { expect, test } from "vitest";
import { ORDER, startShop } from "../../local/local/shop.ts";
import { folderWith, tidegate } from "../../support/cli.ts";
import { command, terminal } from "../../support/terminal.ts";

test("Ctrl-C at a question ends the command, and nothing is sent", async () => {
  const { shop, args, env } = await startShop();
  const { shows, type } = terminal(command("run", ...args, "--", "curl", "-d", "amount=250", `${ORDER}/refund`), env);
  await shows(/waits for you/);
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

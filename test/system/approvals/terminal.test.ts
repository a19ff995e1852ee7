import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { pgliteBackend } from "../../local/approvals/suite/pglite.ts";
import { createWorld, type World } from "../../local/approvals/suite/world.ts";
import { BINARY, folderWith } from "../../support/cli.ts";

const backend = pgliteBackend();

async function watchInTerminal(w: World) {
  const socket = join(folderWith(), "tmux");
  const env = { PATH: process.env.PATH, LANG: "C.UTF-8", TIDEGATE_API: w.url, TIDEGATE_TOKEN: "ada" };
  const tmux = async (...args: string[]) =>
    (await promisify(execFile)("tmux", ["-S", socket, "-f", "/dev/null", ...args], { env })).stdout;
  const script = 'trap : INT; "$0" "$1" approvals watch; echo "status $?"; cat';
  await tmux("new-session", "-d", "-x", "80", "-y", "100", "sh", "-c", script, process.execPath, BINARY);
  onTestFinished(async () => void (await tmux("kill-server")));
  const shows = (text: string) => expect.poll(() => tmux("capture-pane", "-p", "-J")).toContain(text);
  await shows("Watching for approvals");
  return {
    shows,
    type: (...keys: string[]) => tmux("send-keys", ...keys),
    asks: (id: string) => shows(`Approve ${id.slice(0, 8)}?`),
  };
}

test("what was typed before a card appeared does not answer it", async () => {
  const w = await createWorld(backend());
  const terminal = await watchInTerminal(w);
  for (const round of ["first", "second"]) {
    await terminal.type("y", "Enter", "y");
    const { id, answer } = await w.park();
    await terminal.asks(id);
    await terminal.type("Enter", `n ${round}`, "Enter");
    expect(await answer).toMatchObject({ outcome: "rejected", reason: round });
    await terminal.shows(`rejected by ada (${round})`);
  }
});

test("an answer begun for a card that is withdrawn does not approve the next", async () => {
  const w = await createWorld(backend());
  const [first, second] = [await w.park(), await w.park({ fingerprint: "second" })];
  const terminal = await watchInTerminal(w);
  await terminal.asks(first.id);
  await terminal.type("y");
  await w.reject(first.id);
  await terminal.asks(second.id);
  await terminal.type("Enter", "n", "Enter");
  expect((await second.answer).outcome).toBe("rejected");
});

test("y approves, and Ctrl-C at a question ends the watch and decides nothing", async () => {
  const w = await createWorld(backend());
  const [first, second] = [await w.park(), await w.park({ fingerprint: "second" })];
  const terminal = await watchInTerminal(w);
  await terminal.asks(first.id);
  await terminal.type("y", "Enter");
  expect((await first.answer).outcome).toBe("approved");
  await terminal.asks(second.id);
  await terminal.type("C-c");
  await terminal.shows("status 0");
  expect((await w.get(second.id)).state).toBe("pending");
});

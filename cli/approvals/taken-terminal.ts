// Under `run`, an editor or an agent's own interface may hold the terminal. A prompt would then fight it for the keys.
import { spawn, spawnSync } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import type { Writable } from "node:stream";
import type { Approval } from "../../lib/approvals/approval.ts";
import type { ApiClient } from "../client/api-client.ts";
import { scratchFolder } from "../state/state.ts";
import { subject } from "./card.ts";

/** Such programs turn off the terminal's own line editing. */
function isTaken(terminal: string): boolean {
  const descriptor = openSync(terminal, "r");
  const { stdout } = spawnSync("stty", ["-a"], { stdio: [descriptor, "pipe", "ignore"], encoding: "utf8" });
  closeSync(descriptor);
  return /(^|\s)-icanon\b/.test(stdout ?? "");
}

/** By way of a private file, because any user of the machine can read a command line. */
function openInBrowser(url: string): void {
  const folder = scratchFolder();
  folder.write("console.html", `<meta http-equiv="refresh" content="0;url=${url}">`);
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  const opener = BROWSER || (process.platform === "darwin" ? "open" : (DISPLAY || WAYLAND_DISPLAY) && "xdg-open");
  if (!opener) return;
  // The link is printed too, so a browser that fails to start loses nothing.
  spawn(opener, [folder.path("console.html")], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}

/** While the terminal is taken, a question rings its bell and prints a link. The first also opens the console. */
export function consoleIfTaken(
  client: ApiClient,
  terminal: string,
  output: Writable,
): (approval: Approval) => Promise<boolean> {
  let opened = false;
  return async (approval) => {
    if (!isTaken(terminal)) return false;
    const { url } = await client.link();
    output.write(`\x07\r\ntidegate: ${subject(approval)} waits in the console:\r\n${url}\r\n`);
    if (!opened) openInBrowser(url);
    opened = true;
    return true;
  };
}

// Tells a person that a request waits. A notification carries no link and takes no answer, so faking one gains nothing.
import { execFile } from "node:child_process";
import type { FindProgram } from "./programs.ts";
import type { SharedTerminal } from "./shared-terminal.ts";

const TIMEOUT_MS = 5000;
const APPLESCRIPT = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];

/** Both texts are printable already. */
export type Notify = (title: string, body: string) => Promise<void>;

/** notify-send reads C's escapes in a body, and the desktop then reads markup. */
const plain = (body: string): string =>
  body.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("\\", "\\\\");

function desktopOf(env: NodeJS.ProcessEnv): { name?: string; args(title: string, body: string): string[] } {
  if (process.platform === "darwin") {
    return {
      name: env.SSH_CONNECTION ? undefined : "osascript",
      args: (title, body) => [...APPLESCRIPT.flatMap((line) => ["-e", line]), title, body],
    };
  }
  return {
    name: env.DISPLAY || env.WAYLAND_DISPLAY ? "notify-send" : undefined,
    args: (title, body) => ["--app-name=Tidegate", "--", title, plain(body)],
  };
}

/** Rings the bell, and notifies the desktop or else the terminal (OSC 9). Call it before the command starts. */
export function notifier(terminal: SharedTerminal, env: NodeJS.ProcessEnv, find: FindProgram): Notify {
  const { name, args } = desktopOf(env);
  const program = name && find(name);
  return async (title, body) => {
    terminal.signal("\x07");
    const shown = await new Promise<boolean>((resolve) => {
      if (!program) return resolve(false);
      const options = { ...program.options, timeout: TIMEOUT_MS };
      execFile(program.path, args(title, body), options, (error) => resolve(!error)).unref();
    });
    // Some terminals read a byte of UTF-8 as a control, which would end the sequence.
    if (!shown) terminal.signal(`\x1b]9;${`${title}: ${body}`.replace(/[^ -~]/gu, "?")}\x07`);
  };
}

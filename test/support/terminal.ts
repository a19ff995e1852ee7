// A real terminal, in a tmux server of its own.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { shellQuoted } from "../../cli/local/clients/environment.ts";
import { BINARY, folderWith, SHORT_LIVED } from "./cli.ts";

export const command = (...args) => [process.execPath, ...SHORT_LIVED, BINARY, ...args].map(shellQuoted).join(" ");

export function terminal(line, env = {}, cwd = folderWith()) {
  const folder = folderWith({ written: "" });
  const tmux = (...args) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", join(folder, "tmux"), ...args], {
      encoding: "utf8",
      env: { PATH: process.env.PATH, SHELL: "/bin/sh", XDG_STATE_HOME: join(folder, "state"), ...env },
    });
  const script = `trap : INT; ${line}; echo "status $?"; cat`;
  const record = ["pipe-pane", `cat >> ${join(folder, "written")}`];
  tmux("new-session", "-d", "-c", cwd, "-x", "120", "-y", "200", script, ";", ...record);
  onTestFinished(() => void tmux("kill-server"));
  const screen = () => tmux("capture-pane", "-p", "-J").trimEnd();
  return {
    screen,
    /** Every byte that the terminal has been sent. */
    written: () => readFileSync(join(folder, "written"), "utf8"),
    shows: (pattern) => expect.poll(screen, { timeout: 50_000, interval: 100 }).toMatch(pattern),
    type: (...keys) => tmux("send-keys", ...keys),
  };
}

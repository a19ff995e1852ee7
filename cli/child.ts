import { type ChildProcess, spawn } from "node:child_process";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { printable } from "../lib/terminal-text.ts";

export const PASSED_ON: NodeJS.Signals[] = ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"];
const FROM_KEYBOARD: NodeJS.Signals[] = ["SIGINT", "SIGQUIT"];

export const onTerminal = (): boolean => [0, 1, 2].some(isatty);

export function passSignals(pass: (signal: NodeJS.Signals) => void): void {
  // A terminal signals the child itself, and many programs take a second Ctrl-C as an order to quit.
  const skipped = onTerminal() ? FROM_KEYBOARD : [];
  for (const signal of PASSED_ON) process.on(signal, () => skipped.includes(signal) || pass(signal));
}

/** As a shell would report it. */
export function exitStatus(child: ChildProcess): Promise<number> {
  return new Promise((resolve) => {
    child.on("exit", (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? 1)));
    child.on("error", ({ code }: NodeJS.ErrnoException) => {
      if (child.pid !== undefined) return;
      const why = code === "ENOENT" ? "command not found" : `cannot be run (${code})`;
      process.stderr.write(`tidegate: ${printable(child.spawnfile)}: ${why}\n`);
      resolve(code === "ENOENT" ? 127 : 126);
    });
  });
}

/** Runs a command on this process's standard streams, and resolves to its exit status. */
export function runChild(command: string, args: string[], env: NodeJS.ProcessEnv): Promise<number> {
  passSignals((signal) => child.kill(signal));
  const child = spawn(command, args, { env, stdio: "inherit" });
  return exitStatus(child);
}

// The terminal that `run` shares with its command. `run` never reads it, and draws on it only between whole lines.
import { spawn } from "node:child_process";
import { closeSync, constants, openSync, writeSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { FindProgram, Program } from "./programs.ts";

const MAX_HELD = 200;
const MAX_COLUMNS = 1000;

/**
 * What must come before a line of ours, given what `stty -a` says. Undefined if the terminal is taken: editors and
 * agents' interfaces turn off its own line editing.
 */
function leadIn(settings: string): string | undefined {
  if (!/(^|\s)icanon\b/.test(settings)) return undefined;
  const columns = Number(/(?<=columns )\d+|\d+(?= columns)/.exec(settings)?.[0] ?? 0);
  // A row of spaces wraps only if the command has begun a line, which is then kept. zsh does so before its prompt.
  return columns > 0 && columns <= MAX_COLUMNS ? `${" ".repeat(columns)}\r\x1b[K` : "\n";
}

function openTerminal(): number | undefined {
  try {
    // A terminal that Ctrl-S has stopped must not stop the gate.
    return openSync("/dev/tty", constants.O_RDWR | constants.O_NONBLOCK);
  } catch {
    return undefined;
  }
}

export class SharedTerminal {
  #descriptor = openTerminal();
  readonly #stty: Program | undefined;
  readonly #held: string[] = [];
  #dropped = 0;
  #shared = false;
  #looking?: Promise<string | undefined>;

  constructor(find: FindProgram) {
    this.#stty = this.exists ? find("stty") : undefined;
  }

  get exists(): boolean {
    return this.#descriptor !== undefined;
  }

  /** Call it when the command is about to start. Until then, lines are printed at once. */
  share(): void {
    this.#shared = true;
  }

  /** Sends what draws nothing, such as the bell. */
  signal(sequence: string): void {
    try {
      if (this.#descriptor !== undefined) writeSync(this.#descriptor, sequence);
    } catch {
      // The terminal is stopped, or has hung up.
    }
  }

  /** Prints lines on the terminal, wherever the standard streams lead, unless a program has taken it. */
  async say(lines: string): Promise<void> {
    const lead = await this.#look();
    if (lead) this.signal(lead + lines);
  }

  /** Prints lines on standard error. If that is the terminal and a program has taken it, they wait or are dropped. */
  report(lines: string, ifTaken: "hold" | "drop"): void {
    if (!this.#shared || !process.stderr.isTTY || !this.exists) process.stderr.write(lines);
    else {
      void this.#look().then((lead) => {
        if (lead) process.stderr.write(lead + lines);
        else if (ifTaken === "hold" && this.#held.length < MAX_HELD) this.#held.push(lines);
        else if (ifTaken === "hold") this.#dropped++;
      });
    }
  }

  /** Prints what has waited for the command's end. */
  async close(): Promise<void> {
    await this.#looking;
    const more = this.#dropped > 0 ? `tidegate: ${this.#dropped} more lines were not kept; redirect stderr.\n` : "";
    if (this.#held.length > 0) process.stderr.write(this.#held.join("") + more);
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    // Its number may be given to another file.
    this.#descriptor = undefined;
  }

  /** When unsure, the terminal is taken. */
  #look(): Promise<string | undefined> {
    this.#looking ??= this.#settings()
      .then(leadIn, () => undefined)
      .finally(() => {
        this.#looking = undefined;
      });
    return this.#looking;
  }

  async #settings(): Promise<string> {
    if (!this.#stty) return "";
    // Its own descriptor, since a child's standard input is made blocking.
    const descriptor = openSync("/dev/tty", "r");
    const { path, options } = this.#stty;
    const { stdout } = spawn(path, ["-a"], { ...options, stdio: [descriptor, "pipe", "ignore"] }).on("error", () => {});
    closeSync(descriptor);
    return stdout ? text(stdout) : "";
  }
}

// The flags of `run` that shape its sandbox.
import { type Command, InvalidArgumentError, Option } from "commander";
import { repeated, someText } from "../arguments.ts";
import type { Mount } from "./containment.ts";

export interface SandboxOptions {
  sandbox?: boolean;
  mount?: Mount[];
  publish?: number[];
  env?: [name: string, value?: string][];
}

function parseMount(text: string): Mount {
  return { path: someText(text.replace(/:r[ow]$/, "")), writable: text.endsWith(":rw") };
}

function parsePort(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError("Write one port, from 1 to 65535.");
}

function parseVariable(text: string): [string, string?] {
  const [, name, value] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(text) ?? [];
  // Not an InvalidArgumentError, which commander prints with the argument: after a stray $, that may be a secret.
  if (!name) throw new Error("Write --env as NAME or NAME=VALUE, with no $.");
  return [name, value];
}

export function withSandboxOptions(command: Command): Command {
  const without = new Option("--no-sandbox", "do not contain the command: it has your files, and can ignore the gate");
  return command
    .option(
      "--mount <path[:rw]>",
      "show the command a file or folder, read-only unless :rw (repeats)",
      repeated(parseMount),
    )
    .option("--publish <port>", "reach this port of the command's loopback from yours (repeats)", repeated(parsePort))
    .option("--env <name[=value]>", "pass a variable to the command (repeats)", repeated(parseVariable))
    .addOption(without.conflicts(["mount", "publish", "env"]));
}

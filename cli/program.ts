// Every command. commands/ holds only the options, and imports a command's work when it runs, so that --help is instant.

import { Command } from "commander";
import { PACKAGE } from "../lib/package.ts";
import { CLIENTS } from "./commands/clients.ts";
import { INSIDE } from "./commands/inside.ts";
import { LOCAL } from "./commands/local.ts";
import { withManual } from "./manual.ts";

const GROUPS = {
  "On this machine:": LOCAL,
  "For a running gate:": CLIENTS,
  "Inside clusters and containers:": INSIDE,
};

export function createProgram(): Command {
  const program = new Command("tidegate")
    .description(PACKAGE.description)
    .version(PACKAGE.version)
    .enablePositionalOptions()
    .showHelpAfterError("(add --help for the options)");
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of commands) add(program);
  }
  return withManual(program).helpCommand("help [command]", "show a command's options");
}

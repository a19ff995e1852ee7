// Every command. A command's file holds only its options, and imports its work when it runs, so that --help is instant.
import { Command } from "commander";
import { addAdopt } from "./commands/adopt.ts";
import { addApprovals } from "./commands/approvals.ts";
import { addAudit } from "./commands/audit.ts";
import { addCa } from "./commands/ca.ts";
import { addCheck } from "./commands/check.ts";
import { addDataplane } from "./commands/dataplane.ts";
import { addDemo } from "./commands/demo.ts";
import { addDoctor } from "./commands/doctor.ts";
import { addEnter } from "./commands/enter.ts";
import { addExplain } from "./commands/explain.ts";
import { addInit } from "./commands/init.ts";
import { addOperator } from "./commands/operator.ts";
import { addPrepare } from "./commands/prepare.ts";
import { addRun } from "./commands/run.ts";
import { addSidecar } from "./commands/sidecar.ts";
import { addSuggest } from "./commands/suggest.ts";
import { addUp } from "./commands/up.ts";
import { PACKAGE } from "./package.ts";

const GROUPS = {
  "On this machine:": [addDemo, addRun, addUp, addCheck, addExplain],
  "For a running gate:": [addApprovals, addAudit, addSuggest, addCa, addDoctor, addAdopt],
  "Inside clusters and containers:": [addOperator, addDataplane, addInit, addSidecar, addEnter, addPrepare],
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
  return program.helpCommand("help [command]", "show a command's options");
}

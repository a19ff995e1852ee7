#!/usr/bin/env node
import { Command } from "commander";
import { printable } from "../lib/terminal-text.ts";
import manifest from "../package.json" with { type: "json" };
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

const program = new Command("tidegate")
  .description(manifest.description)
  .version(manifest.version)
  .enablePositionalOptions()
  .showHelpAfterError("(add --help for the options)");
// A command's file holds only its options, and imports its work when it runs, so that --help is instant.
const forPeople = [addDemo, addUp, addRun, addCheck, addExplain, addApprovals, addAudit, addSuggest];
const forPlatforms = [addOperator, addDataplane, addCa, addInit, addSidecar, addEnter, addPrepare, addDoctor];
for (const add of [...forPeople, ...forPlatforms]) add(program);

try {
  await program.parseAsync();
} catch (error) {
  const message = error instanceof Error ? error.message : String(error);
  process.stderr.write(`tidegate: ${message.split("\n").map(printable).join("\n")}\n`, () => process.exit(1));
}

// Where --help sends its reader. The package ships docs/, so these are files on the reader's machine.
import { existsSync } from "node:fs";
import type { Command } from "commander";
import { packageFile } from "../lib/package.ts";

const GUIDES: Record<string, string> = {
  run: "guides/local.md",
  up: "guides/local.md",
  check: "guides/testing-policies.md",
  explain: "guides/testing-policies.md",
  approvals: "guides/approvals.md",
  audit: "guides/audit.md",
  suggest: "guides/audit.md",
  stop: "guides/stop.md",
  resume: "guides/stop.md",
  stops: "guides/stop.md",
  ca: "guides/ca.md",
  doctor: "guides/sandboxes.md",
  adopt: "guides/operations.md",
  operator: "guides/install.md",
  dataplane: "guides/install.md",
  init: "guides/sandboxes.md",
  sidecar: "guides/sandboxes.md",
  enter: "guides/docker.md",
};

const namesOf = (command: Command): string[] => [...(command.parent ? namesOf(command.parent) : []), command.name()];

/** The command's heading in docs/reference/commands.md. */
export const anchorOf = (command: Command): string => namesOf(command).join("-");

export const guideTo = (command: Command): string | undefined => GUIDES[namesOf(command)[1] ?? ""];

/** The image holds no docs/, so there a page is named as in the repository. */
const manualPage = (page: string): string => (existsSync(packageFile("docs")) ? packageFile(page) : page);

/** Ends the help of the program, and of every command in it. */
export const withManual = (program: Command): Command =>
  program.addHelpText("afterAll", ({ command }) =>
    [
      "\nRead more:",
      manualPage(`docs/${guideTo(command) ?? "reference/commands.md"}`),
      manualPage("docs/guides/troubleshooting.md"),
    ].join("\n  "),
  );

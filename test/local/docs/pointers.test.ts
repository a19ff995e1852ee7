// Refusals, --help and messages name pages of the manual, which must be there.
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { createProgram } from "../../../cli/program.ts";
import { refusalResponse, refuse } from "../../../dataplane/exchange/refusal.ts";
import { REFUSAL_CODES } from "../../../lib/refusals/codes.ts";
import { ROOT } from "../../support/cli.ts";
import { page } from "./pages.ts";

const withSubcommands = (command) => [command, ...command.commands.flatMap(withSubcommands)];
const pathOf = (command) => (command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name());
const COMMANDS = withSubcommands(createProgram()).map((command) => [pathOf(command), command]);

test.each(REFUSAL_CODES)("a refusal with %s points to its own section", (code) => {
  const [file, heading] = new Map(refusalResponse(refuse(code, undefined, "")).headers)
    .get("X-Tidegate-Help")
    .split("#");
  expect(heading).toBe(code);
  expect(page(file).text).toContain(`\n## ${heading}\n`);
});

test.each(COMMANDS)("the help of %s ends in two pages on this machine", (_, command) => {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  const files = help.split("\nRead more:\n")[1].trim().split(/\n +/);
  expect(files.map((file) => page(relative(ROOT, file)) !== undefined)).toEqual([true, true]);
});

test("the pages that the source and the chart name exist", () => {
  const missing = ["cli", "crds", "dataplane", "lib", "operator", "charts"]
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(ROOT, folder, name)))
    .filter((file) => /\.(tsx?|tpl|txt|yaml)$/.test(file))
    .flatMap((file) => readFileSync(file, "utf8").match(/(?<![\w/])docs\/[\w/-]+\.md/g) ?? [])
    .filter((file) => !page(file));
  expect(missing).toEqual([]);
});

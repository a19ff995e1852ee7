import { type Command, Option } from "commander";
import type { AdoptOptions } from "../adopt/adopt.ts";
import { someText } from "../arguments.ts";
import { databaseOption, ownNamespaceOption } from "../roles/options.ts";

export function addAdopt(program: Command): void {
  program
    .command("adopt")
    .description("after a restore, give namespaces the rows of their old UIDs (run it in an operator's pod)")
    .argument("[namespaces...]", "the namespaces that get their rows (default: all that were restored)")
    .option("--from <uid>", "the old UID, for a namespace that was deleted or has another name now", someText)
    .addOption(
      new Option("--discard <uid>", "delete an old UID's rows, other than its audit trail and approvals")
        .argParser(someText)
        .conflicts("from"),
    )
    .option("--yes", "do it; without this, only show what would be done")
    .option("--json", "print JSON")
    .addOption(ownNamespaceOption())
    .addOption(databaseOption())
    .action(async (namespaces: string[], options: AdoptOptions) => {
      const { runAdopt } = await import("../adopt/adopt.ts");
      await runAdopt({ ...options, namespaces });
    });
}

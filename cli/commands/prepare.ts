import type { Command } from "commander";
import { ownNamespaceOption } from "../roles/options.ts";

export function addPrepare(program: Command): void {
  program
    .command("prepare", { hidden: true })
    .description(
      "Upgrade the CRDs and create the bundled servers' passwords. The Helm chart runs this before the operator.",
    )
    .addOption(ownNamespaceOption())
    .option("--no-crds", "leave the CRDs alone")
    .action(async (options: { namespace: string; crds: boolean }) => {
      const { prepare } = await import("../roles/prepare.ts");
      await prepare(options);
    });
}

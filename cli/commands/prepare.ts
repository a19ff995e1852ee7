import { type Command, Option } from "commander";

export function addPrepare(program: Command): void {
  const namespace = new Option("--namespace <name>", "Tidegate's own namespace").env("TIDEGATE_NAMESPACE");
  program
    .command("prepare", { hidden: true })
    .description(
      "Upgrade the CRDs and create the bundled servers' passwords. The Helm chart runs this before the operator.",
    )
    .addOption(namespace.makeOptionMandatory())
    .option("--no-crds", "leave the CRDs alone")
    .action(async (options: { namespace: string; crds: boolean }) => {
      const { prepare } = await import("../roles/prepare.ts");
      await prepare(options);
    });
}

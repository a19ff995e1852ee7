import type { Command } from "commander";
import { withManifestOptions } from "../local/options.ts";
import type { CheckOptions } from "../manifests/check.ts";

export function addCheck(program: Command): void {
  withManifestOptions(program.command("check"))
    .summary("validate manifests offline")
    .description("Validate manifests offline, as an API server and the operator would. Exits with 1 on an error.")
    .option("--json", "print the result as JSON")
    .action(async (options: CheckOptions) => {
      const { check } = await import("../manifests/check.ts");
      process.exitCode = await check(options);
    });
}

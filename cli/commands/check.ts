import type { Command } from "commander";
import { repeated } from "../arguments.ts";
import type { CheckOptions } from "../check/check.ts";
import { withManifestOptions } from "../local/options.ts";

export function addCheck(program: Command): void {
  withManifestOptions(program.command("check"), "<path...>")
    .summary("validate manifests and test policies offline")
    .description(
      "Validate manifests offline, as an API server and the operator would. Exits with 1 on an error or a failed test.",
    )
    .option("--tests <file>", "a YAML list of requests with the verdicts they should get (repeats)", repeated(String))
    .option("--json", "print the result as JSON")
    .action(async (options: CheckOptions) => {
      const { check } = await import("../check/check.ts");
      process.exitCode = await check(options);
    });
}

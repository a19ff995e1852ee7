import type { Command } from "commander";
import { parseCount } from "../arguments.ts";
import { withApiOptions } from "./approvals.ts";

export function addSuggest(program: Command): void {
  const command = program
    .command("suggest")
    .description("turn a gate's history into policies to review and commit")
    .option(
      "--threshold <count>",
      "how many decisions by people turn an ASK into ALWAYS or DENY (default: 5)",
      parseCount,
    );
  withApiOptions(command).action(async (options) => (await import("../suggest/suggest.ts")).suggest(options));
}

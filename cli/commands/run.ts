import type { Command } from "commander";
import { type LocalOptions, withGateOptions } from "../local/options.ts";
import { MANIFEST } from "../manifests/files.ts";

export function addRun(program: Command): void {
  withGateOptions(program.command("run"), { state: "nowhere", proxy: "a free port", socks: "none", api: "a free port" })
    .summary("run one command behind the gate")
    .description("Run one command behind the gate, with approvals in the terminal, and exit with its status.")
    .usage("-f <path> [options] -- <command> [arguments...]")
    .argument("<command>")
    .argument("[arguments...]")
    .passThroughOptions()
    .option("--json", "write the whole log to stderr as JSON lines, not only refusals")
    .addHelpText(
      "after",
      "\nExample:\n  tidegate run -f shop.yaml --secret-from-env shop/token=SHOP_TOKEN -- your-agent",
    )
    .action(async (command: string, args: string[], options: LocalOptions) => {
      // A shell turns -f *.yaml into this, and the gate would start without the other files' rules.
      if (MANIFEST.test(command))
        throw new Error(`${command} is no command; put -f before each manifest, or name their folder`);
      const { run } = await import("../local/run.ts");
      process.exitCode = await run(command, args, options);
    });
}

import type { Command } from "commander";
import { parseDays } from "../arguments.ts";
import { withConsoleOptions } from "../console-options.ts";
import { type LocalOptions, withGateOptions } from "../local/options.ts";
import { defaultStateFolder } from "../local/state-folder.ts";

export function addUp(program: Command): void {
  withGateOptions(withConsoleOptions(program.command("up")), {
    state: defaultStateFolder(),
    proxy: "127.0.0.1:8080",
    socks: "127.0.0.1:1080, or any free port with --listen",
    api: "127.0.0.1:8090",
  })
    .summary("run the whole gate in one process")
    .description("Run the whole gate in one process, and reload the manifests when they change.")
    .option("--json", "print a ready line and then the log, as JSON lines")
    .option("--retention-days <days>", "how long audit rows and decided approvals are kept (default: 30)", parseDays)
    .action(async (options: LocalOptions) => {
      const { up } = await import("../local/up.ts");
      await up(options);
    });
}

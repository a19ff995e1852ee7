import type { Command } from "commander";
import { type LocalOptions, withGateOptions } from "../local/options.ts";
import { defaultStateFolder } from "../local/state-folder.ts";

export function addUp(program: Command): void {
  withGateOptions(program.command("up"), {
    state: defaultStateFolder(),
    proxy: "127.0.0.1:8080",
    api: "127.0.0.1:8090",
  })
    .summary("run the whole gate in one process")
    .description("Run the whole gate in one process, and reload the manifests when they change.")
    .option("--json", "print a ready line and then the log, as JSON lines")
    .action(async (options: LocalOptions) => {
      const { up } = await import("../local/up.ts");
      await up(options);
    });
}

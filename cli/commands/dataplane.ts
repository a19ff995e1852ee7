import { type Command, InvalidArgumentError } from "commander";
import type { DataplaneOptions } from "../roles/dataplane.ts";
import { addRoleOptions, listenOption } from "../roles/options.ts";

function parseSeconds(text: string): number {
  if (/^\d{1,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Write a whole number of seconds, below 100000.");
}

export function addDataplane(program: Command): void {
  addRoleOptions(program.command("dataplane"))
    .summary("run a replica of the gate (the Helm chart does this)")
    .description("run one replica of the gate in a cluster (the Helm chart does this)")
    .addOption(listenOption("--listen", "where the proxy is served", 8080))
    .addOption(listenOption("--socks-listen", "where SOCKS5 is served", 1080))
    .addOption(listenOption("--start-listen", "where new sandboxes ask whether they may start", 8082))
    .option("--drain-seconds <seconds>", "how long work in flight may take after SIGTERM", parseSeconds, 190)
    .action(async (options: DataplaneOptions) => {
      const { runDataplane } = await import("../roles/dataplane.ts");
      await runDataplane(options);
    });
}

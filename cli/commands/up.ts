import type { Command } from "commander";
import { parseDays, parseEndpoint } from "../arguments.ts";
import { withConsoleOptions } from "../console-options.ts";
import { type LocalOptions, withGateOptions } from "../local/options.ts";
import { defaultStateFolder } from "../state/default-folder.ts";

export function addUp(program: Command): void {
  const command = withGateOptions(program.command("up"), {
    state: defaultStateFolder(),
    proxy: "127.0.0.1:8080",
    socks: "127.0.0.1:1080, or any free port with --listen",
    api: "127.0.0.1:8090",
  })
    .summary("run the whole gate in one process")
    .description("Run the whole gate in one process, and reload the manifests when they change.")
    .option("--json", "print a ready line and then the log, as JSON lines")
    .option("--retention-days <days>", "how long audit rows and decided approvals are kept (default: 30)", parseDays)
    .optionsGroup("Docker:")
    .option("--docker", "serve Docker's containers that have the label tidegate.dev/sandbox=true")
    .option("--trust-dir <dir>", "where the CA's public files go, for containers to mount (default: STATE/trust)")
    .option(
      "--check-in-listen <host:port>",
      "where containers check in (default: the proxy's host, 8082)",
      parseEndpoint,
    );
  withConsoleOptions(command.optionsGroup("The console:")).action(async (options: LocalOptions) => {
    const { up } = await import("../local/up.ts");
    await up(options);
  });
}

import type { Command } from "commander";
import { TRUST_DIR } from "../../lib/sandbox/wiring.ts";
import { accepting, parseCount } from "../arguments.ts";
import type { InitOptions } from "../sandbox/init.ts";
import { parsePort, withCarryOptions } from "../sandbox/options.ts";

const parseUrl = accepting(
  (text) => text.startsWith("http://") && URL.canParse(text),
  "Write a URL that starts with http://.",
);

export function addInit(program: Command): void {
  withCarryOptions(program.command("init"))
    .summary("lock a sandbox's network (the webhook adds this)")
    .description(
      "Close this network namespace to all but loopback, replies and the gate, and wait until the workload may start. " +
        "Run it only inside a sandbox.",
    )
    .option("--socks-port <port>", "also allow this port on the gate's addresses", parsePort)
    .option("--no-firewall", "leave the enforcing to a NetworkPolicy; with --await, wait until it does")
    .option("--await <url>", "wait until this URL on the gate answers 200", parseUrl)
    .option("--ca-generation <number>", "wait until the trust bundle is at least this new", parseCount)
    .option("--trust-dir <dir>", "where the trust bundle is mounted", TRUST_DIR)
    .action(async (options: InitOptions) => {
      const { init } = await import("../sandbox/init.ts");
      await init(options);
    });
}

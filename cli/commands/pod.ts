// The two commands that every sandbox pod starts with.
import { Command } from "commander";
import { TRUST_DIR } from "../../lib/sandbox/wiring.ts";
import { accepting, parseCount } from "../arguments.ts";
import { type CarryOptions, parsePort, withCarryOptions } from "../sandbox/options.ts";
import { lazily } from "./lazily.ts";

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
    .option("--await-sidecar", "wait until the sidecar listens")
    .option("--ca-generation <number>", "wait until the trust bundle is at least this new", parseCount)
    .option("--trust-dir <dir>", "where the trust bundle is mounted", TRUST_DIR)
    .action(lazily(() => import("../sandbox/init.ts"), "init"));
}

export function addSidecar(program: Command): void {
  withCarryOptions(program.command("sidecar"))
    .summary("carry a sandbox's traffic to the gate (the webhook adds this)")
    .description("Answer a sandbox's DNS, and carry the traffic of clients that ignore the proxy variables.")
    .action(async (options: CarryOptions) => {
      (await import("../../dataplane/sidecar/memory.ts")).stayLean();
      const { runSidecar } = await import("../sandbox/sidecar.ts");
      await runSidecar(options);
    });
}

export function createProgram(): Command {
  const program = new Command("tidegate").showHelpAfterError("(add --help for the options)");
  for (const add of [addInit, addSidecar]) add(program);
  return program;
}

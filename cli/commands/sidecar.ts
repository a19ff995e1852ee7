import type { Command } from "commander";
import { type CarryOptions, withCarryOptions } from "../sandbox/options.ts";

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

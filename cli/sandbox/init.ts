import { applyFirewall } from "../../dataplane/sidecar/firewall.ts";
import { checkLockedIn } from "./locked-in.ts";
import { logLine } from "./log.ts";
import type { CarryOptions } from "./options.ts";
import { ask, until, untilSidecar, untilTrusted } from "./wait.ts";

export interface InitOptions extends CarryOptions {
  socksPort?: number;
  firewall: boolean;
  await?: string;
  awaitSidecar?: boolean;
  caGeneration?: number;
  trustDir: string;
}

export async function init(options: InitOptions): Promise<void> {
  const { gate: gates, port: ports = [], socksPort, await: url, caGeneration } = options;
  // A container's first process ignores signals that it has no handler for. The workload must not start after one.
  process.on("SIGTERM", () => process.exit(143));
  if (options.firewall) applyFirewall({ gates, ports, socksPort });
  if (caGeneration) await untilTrusted(options.trustDir, caGeneration);
  if (options.awaitSidecar) await untilSidecar();
  if (url) await until("the gate", () => ask(url));
  if (url && !options.firewall) await until("the NetworkPolicy", () => checkLockedIn(url));
  logLine({ event: "ready", firewall: options.firewall });
}

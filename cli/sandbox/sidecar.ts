import { startSidecar } from "../../dataplane/sidecar/sidecar.ts";
import { signalled } from "../signals.ts";
import { logLine } from "./log.ts";
import type { CarryOptions } from "./options.ts";

/** The kubelet stops a sidecar after the workload, so what is open by then is only its last bytes on their way. */
export const GRACE_MS = 5000;

export async function runSidecar({ gate, port = [] }: CarryOptions): Promise<never> {
  const terminated = signalled("SIGTERM", "SIGINT");
  const sidecar = await startSidecar({ gates: gate, ports: port, log: logLine });
  logLine({ event: "ready" });
  await terminated;
  logLine({ event: "stopping" });
  await sidecar.quiet(GRACE_MS);
  process.exit(0);
}

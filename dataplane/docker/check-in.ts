// Where a container asks, before its workload starts, whether the gate knows it and which variables it should have.
import { createServer, type Server } from "node:http";
import type { Socket } from "node:net";
import { LABELS } from "../../crds/names.ts";
import { canonicalAddress } from "../../lib/destination/host.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { CA_LABEL } from "../../lib/sandbox/wiring.ts";
import type { Containers } from "./containers.ts";

/** It holds no secret. */
export interface Welcome {
  proxyPort: number;
  socksPort?: number;
  /** Absent where the container has no CA. */
  generation?: number;
  environment: Record<string, string>;
}

export interface CheckInOptions extends Pick<Welcome, "proxyPort" | "socksPort"> {
  containers: Pick<Containers, "refresh" | "faultAt">;
  sandboxes: SandboxIndex;
  /** `gate` is the address at which the sandbox reached this process. */
  environmentOf(sandbox: Sandbox, gate: string): Record<string, string>;
}

export function createCheckIn({ containers, sandboxes, environmentOf, proxyPort, socksPort }: CheckInOptions): Server {
  async function answer({ remoteAddress = "", localAddress = "" }: Socket): Promise<[number, string]> {
    // The address may have been another sandbox's a moment ago.
    await containers.refresh();
    const source = canonicalAddress(remoteAddress);
    const identity = sandboxes.identify(source);
    if (identity.kind !== "sandbox") {
      const why =
        containers.faultAt(source) ?? `${source} is not the address of one container with ${LABELS.sandbox}=true`;
      return [403, `Tidegate does not serve this container: ${why}.`];
    }
    const { sandbox } = identity;
    const generation = Number(sandbox.labels[CA_LABEL]) || undefined;
    const environment = environmentOf(sandbox, canonicalAddress(localAddress));
    return [200, JSON.stringify({ proxyPort, socksPort, generation, environment } satisfies Welcome)];
  }

  return createServer(async ({ socket }, response) => {
    const [status, body] = await answer(socket).catch(() => [503, "Tidegate cannot reach Docker."] as const);
    response.writeHead(status, { connection: "close" }).end(body);
  });
}

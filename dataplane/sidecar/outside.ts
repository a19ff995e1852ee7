// Whether a pod can get past the gate shows at the webhook's port, which is Tidegate's own and admits every pod.
import { once } from "node:events";
import { connect } from "node:net";
import { setImmediate } from "node:timers/promises";
import { PORTS, WEBHOOK_SERVICE } from "../../lib/kube/pod.ts";

/** A NetworkPolicy drops in silence. This leaves time for a lost packet to be sent again. */
export const SILENCE_MS = 2000;

async function connects(host: string): Promise<boolean> {
  const socket = connect({ host, port: PORTS.webhook }).on("error", () => {});
  await once(socket, "connect", { signal: AbortSignal.timeout(SILENCE_MS) }).catch(() => {});
  // In a process that was held up, the timer fires before the answer is read.
  await setImmediate();
  const connected = socket.readyState === "open";
  socket.destroy();
  return connected;
}

/** Those of the webhook's addresses that this process can connect to. */
export async function reachable(addresses: string[]): Promise<string[]> {
  const connected = await Promise.all(addresses.map(connects));
  return addresses.filter((_, index) => connected[index]);
}

/** For a replica: where the webhook answers just now. Silence anywhere else would prove nothing. Callers share a try. */
export function outsideAddresses(resolve: (name: string) => Promise<string[]>): () => Promise<string[]> {
  let trying: Promise<string[]> | undefined;
  return async () => {
    trying ??= resolve(WEBHOOK_SERVICE)
      .then(reachable)
      .finally(() => {
        trying = undefined;
      });
    const addresses = await trying;
    if (addresses.length > 0) return addresses;
    throw new Error(`The gate cannot reach the Service ${WEBHOOK_SERVICE}, so it cannot tell if a pod is locked in.`);
  };
}

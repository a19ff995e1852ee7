import { setTimeout } from "node:timers/promises";
import { KubeError, KubeTimeout } from "../../lib/kube/client.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import type { Log } from "../../lib/log.ts";
import { DatabaseDown } from "../../lib/store/database-down.ts";

/** No server yet, no answer, or one that is starting, full or a standby. A wrong password or certificate is none. */
const ABSENT =
  /^(ECONN|EPIPE|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|ETIMEDOUT|57P0[123]|53300|25006)|^Connection terminated/;

function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if (error instanceof DatabaseDown || error instanceof KubeTimeout) return true;
  if (error instanceof KubeError) return error.status >= 500 || error.status === 429;
  return ABSENT.test((error as NodeJS.ErrnoException).code ?? error.message) || isOutage(error.cause);
}

/** Repeats a step of a role's start while a server is away. A crash would cost the role the kubelet's backoff. */
export async function outlast<T>(log: Log, what: string, step: () => Promise<T>): Promise<T> {
  for (let said: string | undefined; ; await setTimeout(500)) {
    try {
      return await step();
    } catch (error) {
      if (!isOutage(error)) throw error;
      if (said !== reasonOf(error)) log.warn({ event: "waiting", for: what, reason: reasonOf(error) });
      said = reasonOf(error);
    }
  }
}

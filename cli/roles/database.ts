import { setTimeout } from "node:timers/promises";
import { reasonOf } from "../../lib/kube/retry.ts";
import type { Log } from "../../lib/log.ts";
import type { Database } from "../../lib/store/database.ts";
import { openPostgres } from "../../lib/store/postgres.ts";

/** No server yet, no answer, or one that is starting. A wrong password or certificate is none of these. */
const ABSENT = /^(ECONN|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|ETIMEDOUT|57P03)|^Connection terminated/;

/** The chart starts PostgreSQL together with the roles, and a crash would cost them the kubelet's backoff. */
export async function awaitDatabase(url: string, log: Log): Promise<Database> {
  for (let said: string | undefined; ; await setTimeout(500)) {
    try {
      return await openPostgres(url, log);
    } catch (error) {
      const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
      if (!ABSENT.test(cause?.code ?? cause?.message ?? "")) throw error;
      if (said !== reasonOf(error)) log.warn({ event: "waiting", for: "PostgreSQL", reason: reasonOf(error) });
      said = reasonOf(error);
    }
  }
}

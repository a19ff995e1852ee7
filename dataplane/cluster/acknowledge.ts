import { startLoop } from "../../lib/async/loop.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { type Database, logDatabaseError } from "../../lib/store/database.ts";
import { recordReplica } from "../../lib/store/replicas.ts";
import type { ConfigurationSource } from "./configuration-source.ts";

const HEARTBEAT_MS = 5000;
const RETRY_MS = 500;

/** Records what this replica serves, at once when that changes and as a heartbeat. The operator's Ready rests on it. */
export function acknowledge({ log, signal }: Kube, db: Database, replica: string, source: ConfigurationSource): void {
  let retry: NodeJS.Timeout | undefined;
  function failed(error: Error, previous?: Error): void {
    if (!previous) logDatabaseError(log, "acknowledge", error);
    clearTimeout(retry);
    retry = setTimeout(loop.wake, RETRY_MS).unref();
  }
  const record = (): Promise<void> => source.synced.then(() => recordReplica(db, replica, source.serving()));
  const loop = startLoop(record, { everyMs: HEARTBEAT_MS, atOnce: true, signal, failed });
  source.onChange(loop.wake);
}

import { startLoop } from "../../lib/async/loop.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import type { Database } from "../../lib/store/database.ts";
import { recordReplica } from "../../lib/store/replicas.ts";
import type { ConfigurationSource } from "./configuration-source.ts";

const HEARTBEAT_MS = 5000;

/** Records what this replica serves, at once when that changes and as a heartbeat. The operator's Ready rests on it. */
export function acknowledge(kube: Kube, db: Database, replica: string, source: ConfigurationSource): void {
  const queue = new WorkQueue(kube, "acknowledge", source.synced, () => recordReplica(db, replica, source.serving()));
  const record = (): void => queue.add(replica);
  startLoop(record, { everyMs: HEARTBEAT_MS, signal: kube.signal });
  source.onChange(record);
}

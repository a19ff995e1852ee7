import { startLoop } from "../async/loop.ts";
import { logDatabaseError } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { pruneBodies } from "./bodies.ts";
import { pruneGrants } from "./grants.ts";
import { expireLapsed } from "./record-decision.ts";
import { pruneSessions } from "./sessions.ts";

const SWEEP_MS = 5000;

/** Expires approvals that nobody waits on, and deletes what has ended. No verdict depends on it having run. */
export function startSweeper(store: Store): () => Promise<void> {
  async function sweep(): Promise<void> {
    await expireLapsed(store);
    await pruneBodies(store.db);
    await pruneGrants(store.db);
    await pruneSessions(store.db);
  }
  const failed = (error: Error): void => logDatabaseError(store.log, "sweep", error);
  return startLoop(sweep, { everyMs: SWEEP_MS, atOnce: true, failed }).stop;
}

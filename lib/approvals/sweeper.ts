import type { Store } from "../store/store.ts";
import { expireLapsed } from "./arbiter.ts";
import { pruneBodies } from "./bodies.ts";
import { pruneGrants } from "./grants.ts";
import { pruneSessions } from "./sessions.ts";

const SWEEP_MS = 5000;

/** Expires approvals that nobody waits on, and deletes what has ended. No verdict depends on it having run. */
export function startSweeper(store: Store): () => void {
  let stopped = false;
  let timer: NodeJS.Timeout | undefined;

  async function sweep(): Promise<void> {
    try {
      await expireLapsed(store);
      await pruneBodies(store.db);
      await pruneGrants(store.db);
      await pruneSessions(store.db);
    } catch (error) {
      if (!stopped) store.log.warn({ event: "database_error", during: "sweep", reason: (error as Error).message });
    }
    if (!stopped) timer = setTimeout(sweep, SWEEP_MS).unref();
  }

  void sweep();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}

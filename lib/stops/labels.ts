// The label stops a sandbox by itself, and the webhook stores that stop with the name of whoever set it. This stores
// the others: in local mode, on a pod that was made with the label, and while the operator or the database was down.
import { startLoop } from "../async/loop.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { SandboxIndex } from "../sandbox/sandbox-index.ts";
import { logDatabaseError } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { hasStopLabel, namesOf } from "./stop.ts";
import { listStops, resume, stop, TooManyStops } from "./stored-stops.ts";

const RETRY_MS = 1000;
const NOBODY = { by: null, via: "label", platform: false } as const;

/** Returns the function that ends it. */
export function storeLabels(
  storeNow: () => Store | undefined,
  sandboxes: SandboxIndex,
  uidOf: (namespace: string) => string | undefined,
): () => Promise<void> {
  const labelled = new Set<string>();
  /** Sandboxes whose label has come or gone, as they were then. */
  const due = new Map<string, Sandbox>();

  async function settle(store: Store, sandbox: Sandbox, uid: string): Promise<void> {
    const subject = { kind: "sandbox" as const, names: namesOf(sandbox) };
    const stored = (await listStops(store.db, uid, subject)).filter(({ via }) => via === "label");
    // One that has a name is lifted by the webhook, which knows who asks.
    const nameless = stored.filter(({ stopped_by }) => stopped_by === null);
    if (!hasStopLabel(sandbox)) {
      if (nameless.length > 0) await resume(store, nameless, NOBODY);
    } else if (stored.length === 0)
      await stop(store, { uid, name: sandbox.namespace }, subject, NOBODY).catch((error: unknown) => {
        if (!(error instanceof TooManyStops)) throw error;
      });
  }

  async function work(): Promise<void> {
    const store = storeNow();
    for (const sandbox of store ? [...due.values()] : []) {
      const uid = uidOf(sandbox.namespace);
      if (store && uid) await settle(store, sandbox, uid);
      if (due.get(sandbox.uid) === sandbox && (uid || !sandboxes.get(sandbox.uid))) due.delete(sandbox.uid);
    }
  }

  function failed(error: Error, previous?: Error): void {
    const store = storeNow();
    if (store && !previous) logDatabaseError(store.log, "storing a stop label", error);
  }
  const loop = startLoop(work, { everyMs: RETRY_MS, failed });

  function note(uid: string): void {
    const sandbox = sandboxes.get(uid);
    // A pod that goes away leaves its stop for the next of its name.
    if (!sandbox) return void labelled.delete(uid);
    if (hasStopLabel(sandbox) === labelled.has(uid)) return;
    if (!labelled.delete(uid)) labelled.add(uid);
    due.set(uid, sandbox);
    loop.wake();
  }
  for (const { uid } of sandboxes.all()) note(uid);
  sandboxes.on("change", note);
  return () => {
    sandboxes.off("change", note);
    return loop.stop();
  };
}

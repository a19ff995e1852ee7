// Deletes what has outlived its use. No verdict depends on it having run.

import { type RawBuilder, sql } from "kysely";
import { pruneBodies } from "../approvals/bodies.ts";
import { pruneGrants } from "../approvals/grants.ts";
import { expireLapsed } from "../approvals/record-decision.ts";
import { pruneSessions } from "../approvals/sessions.ts";
import { settleLapsed } from "../approvals/settle.ts";
import { pruneLeases } from "../approvals/waiters.ts";
import { startLoop } from "../async/loop.ts";
import { firstIdAt } from "../audit/rows.ts";
import { summarizeAudit } from "../audit/summarize.ts";
import { pruneCredentials } from "../credentials/stored-credentials.ts";
import { tallyDecisions } from "../history/decisions.ts";
import { pruneTallies } from "../history/tallies.ts";
import type { EntryOwner } from "../inject/entry.ts";
import { pruneEntries } from "../inject/stored-entries.ts";
import { pruneCounts } from "../leases/stored-counts.ts";
import { type Database, logDatabaseError } from "../store/database.ts";
import { forgetReplicas } from "../store/replicas.ts";
import type { Store } from "../store/store.ts";

const RETENTION_DAYS = 30;
const HOUR_MS = 60 * 60 * 1000;
const PASS_MS = HOUR_MS / 6;
const SWEEP_MS = 5000;
/** Few enough rows for one statement to stay far below the query timeout. */
const BATCH_ROWS = 5000;

export interface Housekeeping {
  /** For how long audit rows and decided approvals are kept. */
  retentionDays?: number;
  /** Every sandbox that exists now. It must wait or reject, and never guess. */
  owners(): Promise<EntryOwner[]>;
}

/** Runs now and every ten minutes. Returns the function that stops it. */
export function startHousekeeping(store: Store, housekeeping: Housekeeping): () => Promise<void> {
  const failed = (error: Error): void => logDatabaseError(store.log, "housekeeping", error);
  return startLoop((signal) => keepHouse(store, housekeeping, signal), { everyMs: PASS_MS, atOnce: true, failed }).stop;
}

export async function keepHouse(store: Store, housekeeping: Housekeeping, signal: AbortSignal): Promise<void> {
  const { db } = store;
  const cutoff = new Date(Date.now() - (housekeeping.retentionDays ?? RETENTION_DAYS) * 24 * HOUR_MS);
  async function prune(name: string, which: RawBuilder<unknown>): Promise<void> {
    const table = sql.table(name);
    const batch = sql`delete from ${table} where id = any(array(select id from ${table} where ${which} limit ${BATCH_ROWS}))`;
    while (!signal.aborted && (await batch.execute(db)).numAffectedRows);
  }
  // First, since a disk that is too full for the tallies may still let this make room.
  await prune("audit", sql`id < ${firstIdAt(cutoff)} order by id`);
  await tallyDecisions(store);
  await pruneTallies(db, cutoff);
  await prune("approvals", sql`decided_at < ${cutoff}`);
  await prune("stops", sql`resumed_at < ${cutoff}`);
  await pruneUsage(db, cutoff);
  await pruneCredentials(db);
  await forgetReplicas(db, HOUR_MS);
  const owners = await housekeeping.owners();
  if (!signal.aborted) await pruneEntries(store, owners);
  if (!signal.aborted) await pruneCounts(db, owners);
  if (!signal.aborted) await summarizeAudit(db, signal);
}

/** Each user's last use of a name stays for good, and so does a sandbox's for as long as it has inject entries. */
async function pruneUsage(db: Database, cutoff: Date): Promise<void> {
  await sql`
    delete from usage old where used_at < ${cutoff}
    and exists (select from usage later where later.used_at > old.used_at
      and (later.namespace_uid, later.name, later.user_name) = (old.namespace_uid, old.name, old.user_name))
    and not exists (select from inject_entries kept
      where (kept.namespace_uid, kept.sandbox) = (old.namespace_uid, old.sandbox))`.execute(db);
}

/** Expires and settles approvals that nobody waits on, and deletes what has ended. */
export function startSweeper(store: Store): () => Promise<void> {
  async function sweep(): Promise<void> {
    await expireLapsed(store);
    await settleLapsed(store);
    await pruneLeases(store.db);
    await pruneBodies(store.db);
    await pruneGrants(store.db);
    await pruneSessions(store.db);
  }
  const failed = (error: Error, previous?: Error): void => {
    if (error.message !== previous?.message) logDatabaseError(store.log, "sweep", error);
  };
  return startLoop(sweep, { everyMs: SWEEP_MS, atOnce: true, failed }).stop;
}

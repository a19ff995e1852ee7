// A request is among its approval's waiters from when it joins until it leaves or its outcome is written. It counts
// only while its replica renews a lease, so one that dies leaves neither a count nor a "sending" behind.
import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { type QueryResult, sql } from "kysely";
import { type Loop, startLoop } from "../async/loop.ts";
import { type Database, fromNow, logDatabaseError, NOW } from "../store/database.ts";
import { inLockOrder } from "../store/lock-order.ts";
import { prepared } from "../store/prepared.ts";
import type { Store } from "../store/store.ts";
import type { Outcome } from "../store/tables/approvals.ts";
import { NAMESPACE_TOPIC } from "./announce.ts";
import { POLL_MS } from "./parking.ts";

const LEASE_MS = 30_000;
const RENEW_MS = 10_000;
/** After a write, so that a run of requests has its outcomes written together. */
const REST_MS = 25;
const BATCH_ROWS = 100;

export interface Departure {
  waiter: string;
  sandboxUid: string;
  /** Absent if the database may have written one without saying so. */
  approval?: string;
  outcome?: Outcome;
  /** Why it stopped waiting before it was released. */
  because?: string;
}

/** One replica's waiters. Their departures are written in the background, in order, and again after a failure. */
export class Waiters {
  readonly #store: Store;
  readonly #lease = randomUUID();
  readonly #present = new Set<string>();
  readonly #departures: Departure[] = [];
  readonly #writes: Loop;
  readonly #renewals: Loop;
  #renewal?: { at: number; done: Promise<void> };

  constructor(store: Store) {
    this.#store = store;
    const failed = (error: Error, previous?: Error): void => {
      if (!previous) logDatabaseError(store.log, "outcome", error);
    };
    this.#writes = startLoop(() => this.#write(), { everyMs: POLL_MS, failed });
    this.#renewals = startLoop(() => this.#present.size > 0 && this.renew(), { everyMs: POLL_MS, failed });
  }

  /** The name of a new waiter. The lease is kept until `forget`. */
  add(): string {
    const waiter = `${this.#lease}/${randomUUID()}`;
    this.#present.add(waiter);
    return waiter;
  }

  forget(waiter: string): void {
    this.#present.delete(waiter);
  }

  /** Resolves once the lease has a while to run. */
  renew(): Promise<void> {
    if (!this.#renewal || Date.now() - this.#renewal.at > RENEW_MS) {
      const done = renewLease(this.#store.db, this.#lease);
      done.catch(() => (this.#renewal = undefined));
      this.#renewal = { at: Date.now(), done };
    }
    return this.#renewal.done;
  }

  depart(departure: Departure): void {
    this.#departures.push(departure);
    this.#writes.wake();
  }

  /** Gives what is not yet written a moment, and then ends the lease. It never fails. */
  async close(): Promise<void> {
    const finish = async (): Promise<void> => {
      await Promise.all([this.#writes.stop(), this.#renewals.stop()]);
      await this.#write();
      if (this.#renewal) await this.#store.db.deleteFrom("waiter_leases").where("id", "=", this.#lease).execute();
    };
    await Promise.race([finish().catch(() => {}), delay(2 * POLL_MS, undefined, { ref: false })]);
  }

  async #write(): Promise<void> {
    if (this.#departures.length === 0) return;
    const { db, bus } = this.#store;
    for (let left = this.#departures.length; left > 0; ) {
      const batch = firstBatch(this.#departures);
      const { rows } = await writeDepartures(db, batch);
      this.#departures.splice(0, batch.length);
      left -= batch.length;
      for (const uid of new Set(rows.map(({ namespace_uid }) => namespace_uid))) bus.publish(NAMESPACE_TOPIC, uid);
    }
    await delay(REST_MS);
  }
}

export async function renewLease(db: Database, id: string): Promise<void> {
  const expires_at = fromNow(LEASE_MS);
  await db
    .insertInto("waiter_leases")
    .values({ id, expires_at })
    .onConflict((conflict) => conflict.column("id").doUpdateSet({ expires_at }))
    .execute();
}

export async function pruneLeases(db: Database): Promise<void> {
  await db.deleteFrom("waiter_leases").where("expires_at", "<", NOW).execute();
}

/**
 * A late report replaces "unknown", and is notified anew. An answer about a host releases many requests, and the first
 * that was sent speaks for them. After that, only the news that its answer was cut short is taken.
 */
const DEPART = prepared<{ ids: string[]; departures: string }, { namespace_uid: string }>("depart", (value) => {
  const replaces = sql`told is not null and (outcome is null or outcome ->> 'state' = 'unknown'
    or outcome ->> 'state' = 'not_sent' and told ->> 'state' = 'sent')`;
  const adds = sql`outcome = told - 'reason'`;
  return sql<{ namespace_uid: string }>`
    update approvals set waiters = array_remove(waiters, waiter),
      left_because = coalesce(because, left_because),
      outcome = case when ${replaces} or ${adds} then told else outcome end,
      settled_at = case when ${replaces} or ${adds} then now() else settled_at end,
      notified = case when ${replaces} then least(notified, 2) else notified end
    from jsonb_to_recordset(${value("departures")}::text::jsonb) departure(approval text, waiter text, told jsonb, because text)
    where id = approval and ${inLockOrder(sql`id = any (${value("ids")}::text[])`)}
    returning namespace_uid`;
});

/** A waiter that never heard of its row has sent nothing, also if the row was written as consumed. */
function leaveUnheard(
  db: Database,
  { waiter, sandboxUid }: Departure,
): Promise<QueryResult<{ namespace_uid: string }>> {
  return sql<{ namespace_uid: string }>`
    update approvals set waiters = array_remove(waiters, ${waiter}),
      consumed_at = case when ${waiter} <> all (calls) then consumed_at end
    where ${inLockOrder(sql`sandbox_uid = ${sandboxUid} and ${waiter} = any (waiters)`)}
    returning namespace_uid`.execute(db);
}

/** A statement can change a row only once. One that names no approval goes alone. */
function firstBatch(departures: Departure[]): Departure[] {
  const approvals = new Set<string>();
  for (const { approval } of departures.slice(0, BATCH_ROWS)) {
    if (!approval || approvals.has(approval)) break;
    approvals.add(approval);
  }
  return departures.slice(0, approvals.size || 1);
}

function writeDepartures(db: Database, batch: Departure[]): Promise<QueryResult<{ namespace_uid: string }>> {
  const ids = batch.flatMap(({ approval }) => approval ?? []);
  if (ids.length === 0) return leaveUnheard(db, batch[0] as Departure);
  const departures = batch.map(({ approval, waiter, outcome, because }) => ({
    approval,
    waiter,
    told: outcome,
    because,
  }));
  return DEPART(db, { ids, departures: JSON.stringify(departures) });
}

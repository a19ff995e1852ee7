// How a change in the database reaches every replica's memory, and how its writer learns that it has.
import { setTimeout as delay } from "node:timers/promises";
import { type QueryCreator, type SelectQueryBuilder, sql } from "kysely";
import { startLoop } from "../async/loop.ts";
import { type Database, logDatabaseError, type Tables } from "./database.ts";
import { forgetReplica, freshReplicas, type Replica, recordRevision } from "./replicas.ts";
import type { Store } from "./store.ts";

export const REVISION_TOPIC = "revision";
const POLL_MS = 1000;
/** So that a stop takes hold within a second, also when its wake-up is lost. */
const FOLLOW_MS = 400;
const HEARTBEAT_MS = 5000;
/** Time for a replica that missed the wake-up to poll, twice over. */
const PATIENCE_MS = 3000;
const PAGE_ROWS = 200;

/** A copy in memory of rows that carry the revision of their last change. */
export interface Follower {
  /** Takes in the rows from this revision on. Without one, nothing that it holds can be trusted. */
  catchUp(firstRevision?: number): Promise<void>;
}

/** A query's rows from a revision on. A row that is written meanwhile moves to the end, so no page misses it. */
export async function* rowsSince<Table extends keyof Tables, Row extends { owner: string; revision: string | number }>(
  query: SelectQueryBuilder<Tables, Table, Row>,
  firstRevision: number = 0,
): AsyncGenerator<Row> {
  let after = { revision: firstRevision, owner: "" };
  for (let more = true; more; ) {
    const rows = await query
      .where(sql<boolean>`(revision, owner) > (${after.revision}, ${after.owner})`)
      .orderBy(sql`revision, owner`)
      .limit(PAGE_ROWS)
      .execute();
    for (const row of rows) {
      yield row;
      after = { revision: Number(row.revision), owner: row.owner };
    }
    more = rows.length === PAGE_ROWS;
  }
}

/** The names of the ready replicas, where something other than their own heartbeats can tell. */
export type ReadyReplicas = () => string[];

/**
 * Makes a change as the next revision. The counter's row stays locked until the commit, so writers take turns, and
 * whoever sees a revision sees all earlier ones. A sequence would promise neither.
 */
export async function revise<T>(store: Store, change: (db: Database, revision: number) => Promise<T>): Promise<T> {
  const result = await store.db.transaction().execute(async (db) => {
    // A writer that is cut off must not keep the lock.
    await sql`set local idle_in_transaction_session_timeout = '5s'`.execute(db);
    const { latest } = await nextRevision(db).executeTakeFirstOrThrow();
    return change(db, Number(latest));
  });
  store.bus.publish(REVISION_TOPIC, "");
  return result;
}

/**
 * The next revision, for a change of one statement: `db.with("next", nextRevision)`. Once that has been sent, the
 * database finishes it even if the sender dies. Publish REVISION_TOPIC afterwards.
 */
export const nextRevision = (db: QueryCreator<Tables>) =>
  db.updateTable("revision").set({ latest: sql`latest + 1` }).returning("latest");

/** Waits a moment for every ready replica to act on a revision, and says whether all do. */
export function acknowledged(db: Database, revision: number, ready?: ReadyReplicas): Promise<boolean> {
  return everyReplica(db, ready, async (records) =>
    records.filter((record) => record.revision >= revision).map(({ name }) => name),
  );
}

/** The same for a change of stops, which also concerns a replica that is draining. It says who is missing. */
export async function confirmStops(
  db: Database,
  revision: number,
  ready?: ReadyReplicas,
): Promise<{ confirmed: boolean; unconfirmed: string[] }> {
  let unconfirmed = ready?.() ?? [];
  const confirmed = await soon(async () => {
    const records = await freshReplicas(db);
    const awaited = new Set([...(ready?.() ?? []), ...records.map(({ name }) => name)]);
    for (const record of records) if (record.followsStops && record.revision >= revision) awaited.delete(record.name);
    unconfirmed = [...awaited].sort();
    return awaited.size === 0;
  });
  return { confirmed, unconfirmed };
}

/** Waits a moment for `done` to name every ready replica, of which there must be one. */
export function everyReplica(
  db: Database,
  ready: ReadyReplicas | undefined,
  done: (records: Replica[]) => Promise<string[]>,
): Promise<boolean> {
  return soon(async () => {
    const records = await freshReplicas(db);
    const names = await done(records);
    const awaited = ready?.() ?? records.map(({ name }) => name);
    return awaited.length > 0 && awaited.every((name) => names.includes(name));
  });
}

async function soon(look: () => Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + PATIENCE_MS;
  for (let pauseMs = 5; performance.now() < deadline; pauseMs = Math.min(pauseMs * 2, 200)) {
    await delay(pauseMs);
    // The write has been made, so a failure here only leaves it unconfirmed.
    if (await look().catch(() => false)) return true;
  }
  return false;
}

/** Runs `work` each second and at each wake-up, one run at a time. Returns what stops it. */
export function poll(
  { bus }: Store,
  topic: string,
  work: () => Promise<void>,
  failed?: (error: Error) => void,
  everyMs = POLL_MS,
): () => Promise<void> {
  const loop = startLoop(work, { everyMs, failed });
  const unsubscribe = bus.subscribe(topic, loop.wake);
  return () => {
    unsubscribe();
    return loop.stop();
  };
}

/**
 * Keeps the followers current, and records how far they are. It resolves once they are loaded, to what stops it: call
 * that when the replica takes no more requests. While the database is down, the followers serve what they have.
 */
export async function follow(store: Store, replica: string, followers: Follower[]): Promise<() => Promise<void>> {
  const { db, log } = store;
  let known: number | undefined;
  let recordedAt = 0;

  async function refresh(): Promise<void> {
    const counter = await db.selectFrom("revision").selectAll().executeTakeFirstOrThrow();
    const latest = Number(counter.latest);
    if (known !== latest) {
      const next = known === undefined || known > latest || known < Number(counter.pruned) ? undefined : known + 1;
      for (const follower of followers) await follower.catchUp(next);
    } else if (performance.now() - recordedAt < HEARTBEAT_MS) return;
    await recordRevision(db, replica, latest);
    known = latest;
    recordedAt = performance.now();
  }

  // First, so that a write made during the load waits for this replica too.
  await recordRevision(db, replica, 0);
  await refresh();
  function failed(error: Error): void {
    if (known !== undefined) logDatabaseError(log, "following changes", error);
    // The database that comes back may be a restored one, whose revisions mean something else.
    known = undefined;
  }
  const stop = poll(store, REVISION_TOPIC, refresh, failed, FOLLOW_MS);
  return async () => {
    await stop();
    // If this fails, the record goes stale by itself.
    await forgetReplica(db, replica).catch(() => {});
  };
}

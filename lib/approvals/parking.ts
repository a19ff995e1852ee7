import { sql } from "kysely";
import { type Loop, startLoop } from "../async/loop.ts";
import { type Database, logDatabaseError, NOW, type Row } from "../store/database.ts";
import { prepared } from "../store/prepared.ts";
import type { Store } from "../store/store.ts";
import { APPROVAL_TOPIC } from "./announce.ts";
import { UNCONSUMED } from "./consume.ts";
import { OPEN, STOPPED } from "./record-decision.ts";
import { inLiveSession } from "./sessions.ts";

export const POLL_MS = 1000;

/** Where an approval stands, by the database's clock. */
export interface Progress
  extends Pick<Row<"approvals">, "id" | "decision" | "reason" | "calls" | "decided_by" | "decided_via" | "grant_id"> {
  open: boolean;
  unconsumed: boolean;
  sessionLive: boolean;
  stopped: boolean;
  now: Date;
}

interface Parked {
  tickets: string[];
  offer(progress: Progress): void;
}

/** Where requests wait without holding a connection. A row is read on a wake-up, or when the poll finds news in it. */
export class Parking {
  /** By approval. */
  readonly #parked = new Map<string, Set<Parked>>();
  readonly #woken = new Set<string>();
  /** Apart from the reads, so that a wake-up does not wait behind it. */
  readonly #polls: Loop;
  readonly #reads: Loop;
  readonly #unsubscribe: () => void;

  constructor(store: Store) {
    const failed = (error: Error): void => logDatabaseError(store.log, "poll", error);
    this.#polls = startLoop(() => this.#poll(store.db), { everyMs: POLL_MS, failed });
    this.#reads = startLoop(() => this.#read(store.db), { everyMs: POLL_MS, failed });
    this.#unsubscribe = store.bus.subscribe(APPROVAL_TOPIC, (id) => this.wake(id));
  }

  /**
   * Resolves once a read that began after this call is `ready`. Without a `wake`, a read follows only a decision, a
   * lapse or the loss of one of the tickets. Rejects only when the signal aborts.
   */
  until(id: string, tickets: string[], ready: (progress: Progress) => boolean, signal: AbortSignal): Promise<Progress> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const all = this.#parked.get(id) ?? new Set();
      const leave = (): void => {
        if (all.delete(parked) && all.size === 0) this.#parked.delete(id);
        signal.removeEventListener("abort", abort);
      };
      const abort = (): void => {
        leave();
        reject(signal.reason);
      };
      const parked: Parked = {
        tickets,
        offer: (progress) => {
          if (!ready(progress)) return;
          leave();
          resolve(progress);
        },
      };
      signal.addEventListener("abort", abort);
      this.#parked.set(id, all.add(parked));
      this.wake(id);
    });
  }

  wake(id: string): void {
    if (!this.#parked.has(id)) return;
    this.#woken.add(id);
    this.#reads.wake();
  }

  close(): void {
    void this.#polls.stop();
    void this.#reads.stop();
    this.#unsubscribe();
  }

  async #poll(db: Database): Promise<void> {
    if (this.#parked.size > 0) for (const id of await findNews(db, this.#parked)) this.wake(id);
  }

  async #read(db: Database): Promise<void> {
    if (this.#woken.size === 0) return;
    const batch = new Map([...this.#woken].map((id) => [id, [...(this.#parked.get(id) ?? [])]]));
    this.#woken.clear();
    try {
      for (const progress of (await READ_PROGRESS(db, { ids: [...batch.keys()] })).rows)
        for (const { offer } of batch.get(progress.id) ?? []) offer(progress);
    } catch (error) {
      // For the next run.
      for (const id of batch.keys()) if (this.#parked.has(id)) this.#woken.add(id);
      throw error;
    }
  }
}

/** One query for all that is parked, which in a quiet second returns no row. */
async function findNews(db: Database, parked: Map<string, Set<Parked>>): Promise<string[]> {
  const held: { id: string; tickets: string[] }[] = [];
  for (const [id, all] of parked) for (const { tickets } of all) if (tickets.length > 0) held.push({ id, tickets });
  const { rows } = await sql<{ id: string }>`
    select id from approvals
    where id = any (string_to_array(${[...parked.keys()].join()}, ',')) and (decision is not null or not ${OPEN})
    union all
    select id from jsonb_to_recordset(${JSON.stringify(held)}::text::jsonb) as held(id text, tickets text[])
    where not (select calls @> tickets from approvals where approvals.id = held.id)`.execute(db);
  return rows.map(({ id }) => id);
}

const READ_PROGRESS = prepared<{ ids: string[] }, Progress>("read_progress", (value, db) =>
  db
    .selectFrom("approvals")
    .select(["id", "decision", "reason", "calls", NOW.as("now"), OPEN.as("open"), UNCONSUMED.as("unconsumed")])
    .select(["decided_by", "decided_via", "grant_id"])
    .select(inLiveSession("approvals").as("sessionLive"))
    .select(sql<boolean>`decided_via is not distinct from 'STOP' or ${STOPPED}`.as("stopped"))
    .where(sql<boolean>`id = any (${value("ids")}::text[])`),
);

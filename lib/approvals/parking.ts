import { sql } from "kysely";
import { type Database, NOW } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { APPROVAL_TOPIC } from "./announce.ts";
import type { Decision } from "./approval.ts";
import { OPEN } from "./arbiter.ts";
import { UNCONSUMED } from "./consume.ts";
import { inLiveSession } from "./sessions.ts";

export const POLL_MS = 1000;

/** Where an approval stands, by the database's clock. */
export interface Progress {
  id: string;
  decision: Decision | null;
  reason: string | null;
  calls: string[];
  open: boolean;
  unconsumed: boolean;
  sessionLive: boolean;
  now: Date;
}

interface Parked {
  id: string;
  offer(progress: Progress): void;
}

/** Where requests wait without holding a connection: one query a second reads all their rows, or sooner on a wake-up. */
export class Parking {
  readonly #store: Store;
  readonly #parked = new Set<Parked>();
  readonly #woken = new Set<string>();
  readonly #timer = setInterval(() => this.wakeAll(), POLL_MS).unref();
  readonly #unsubscribe: () => void;
  #reading = false;

  constructor(store: Store) {
    this.#store = store;
    this.#unsubscribe = store.bus.subscribe(APPROVAL_TOPIC, (id) => this.wake(id));
  }

  /** Resolves once a read that began after this call is `ready`. Rejects only when the signal aborts. */
  until(id: string, ready: (progress: Progress) => boolean, signal: AbortSignal): Promise<Progress> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => {
        this.#parked.delete(parked);
        reject(signal.reason);
      };
      const parked: Parked = {
        id,
        offer: (progress) => {
          if (!ready(progress)) return;
          this.#parked.delete(parked);
          signal.removeEventListener("abort", abort);
          resolve(progress);
        },
      };
      signal.addEventListener("abort", abort, { once: true });
      this.#parked.add(parked);
      this.wake(id);
    });
  }

  wake(id: string): void {
    this.#woken.add(id);
    void this.#readWoken();
  }

  wakeAll(): void {
    for (const { id } of this.#parked) this.#woken.add(id);
    void this.#readWoken();
  }

  close(): void {
    clearInterval(this.#timer);
    this.#unsubscribe();
  }

  async #readWoken(): Promise<void> {
    if (this.#reading) return;
    this.#reading = true;
    while (this.#woken.size > 0) {
      const batch = [...this.#parked].filter(({ id }) => this.#woken.has(id));
      this.#woken.clear();
      if (batch.length > 0) await this.#read(batch);
    }
    this.#reading = false;
  }

  async #read(batch: Parked[]): Promise<void> {
    try {
      const rows = await readProgress(this.#store.db, [...new Set(batch.map(({ id }) => id))]);
      const byId = new Map(rows.map((row) => [row.id, row]));
      for (const { id, offer } of batch) {
        const progress = byId.get(id);
        if (progress) offer(progress);
      }
    } catch (error) {
      this.#store.log.warn({ event: "database_error", during: "poll", reason: (error as Error).message });
    }
  }
}

function readProgress(db: Database, ids: string[]): Promise<Progress[]> {
  return db
    .selectFrom("approvals")
    .select(["id", "decision", "reason", "calls", NOW.as("now"), OPEN.as("open"), UNCONSUMED.as("unconsumed")])
    .select(inLiveSession("approvals").as("sessionLive"))
    .where(sql<boolean>`id = any (${ids}::text[])`)
    .execute();
}

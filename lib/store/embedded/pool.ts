import type { PostgresPool, PostgresPoolClient } from "kysely";
import { FairQueue } from "../../async/fair-queue.ts";
import { DiskFull } from "../database-down.ts";
import { freeBytes, RESERVE, roomFor } from "./room.ts";
import { DatabaseThread } from "./thread.ts";

/** A start takes about a second of a core, so one that has failed is not repeated for every caller. */
const RESTART_MS = 3000;

const noRoom = (): DiskFull => Object.assign(new DiskFull(), { sent: false });

/** PGlite has one connection. Callers take turns, or one's queries would land in another's transaction. */
export class EmbeddedPool implements PostgresPool {
  readonly #folder?: string;
  readonly #turns = new FairQueue(1, 1);
  #thread: DatabaseThread;
  #restartAt = 0;

  constructor(folder?: string) {
    this.#folder = folder;
    this.#thread = new DatabaseThread(folder);
  }

  get started(): Promise<unknown> {
    return this.#thread.started;
  }

  async connect(): Promise<PostgresPoolClient> {
    const release = await this.#turns.enter("");
    try {
      if (this.#thread.failure) await this.#restart(this.#thread.failure);
    } catch (error) {
      release();
      throw error;
    }
    const query = async (sql: string, parameters: unknown[]): Promise<unknown> => {
      const needed = roomFor(sql, parameters);
      if (needed > 0 && freeBytes(this.#folder) < needed) throw noRoom();
      return this.#thread.send({ sql, parameters });
    };
    // The type also has a form of `query` for cursors, which nothing here uses.
    return { query, release } as unknown as PostgresPoolClient;
  }

  end(): Promise<void> {
    return this.#turns.take("", undefined, () => this.#thread.stop());
  }

  /** PostgreSQL replays its log. A database in memory has none, and an empty one would pass for it. */
  async #restart(failure: Error): Promise<void> {
    if (freeBytes(this.#folder) < RESERVE.write) throw noRoom();
    if (!this.#folder || performance.now() < this.#restartAt) throw failure;
    await this.#thread.stop();
    this.#thread = new DatabaseThread(this.#folder);
    await this.#thread.started.catch((error: unknown) => {
      this.#restartAt = performance.now() + RESTART_MS;
      throw error;
    });
  }
}

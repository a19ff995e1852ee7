import { resolve } from "node:path";
import { startLoop } from "../async/loop.ts";
import type { Log } from "../log.ts";
import { type Database, databaseOver, logDatabaseError } from "./database.ts";
import { EmbeddedPool } from "./embedded/pool.ts";
import { freeBytes } from "./embedded/room.ts";
import { vacuuming } from "./embedded/vacuum.ts";
import { migrate } from "./migrate.ts";

const VACUUM_MS = 5000;

/** PostgreSQL in a thread of this process; in memory without a folder. Only one process may have a folder open. */
export async function openPglite(folder?: string, log?: Log): Promise<Database> {
  const path = folder && resolve(folder);
  const pool = new EmbeddedPool(path);
  const stopped = new AbortController();
  const db = databaseOver({
    connect: () => pool.connect(),
    end(): Promise<void> {
      stopped.abort();
      return pool.end();
    },
  });
  try {
    await pool.started;
    await migrate(db);
  } catch (cause) {
    await pool.end();
    const why = (cause as Error).message.replace(/\.$/, "");
    throw new Error(`Cannot use the database in ${folder ?? "memory"}: ${why}.`, { cause });
  }
  startLoop(
    vacuuming(db, () => freeBytes(path)),
    {
      everyMs: VACUUM_MS,
      signal: stopped.signal,
      failed: (error, previous) => log && !previous && logDatabaseError(log, "vacuum", error),
    },
  );
  return db;
}

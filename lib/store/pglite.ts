import { existsSync, openAsBlob } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import type { PostgresPool, PostgresPoolClient } from "kysely";
import { FairQueue } from "../async/fair-queue.ts";
import { type Database, databaseOver } from "./database.ts";
import { migrate } from "./migrate.ts";

/** The build runs initdb once, because it takes three times as long as the rest of a start. */
async function createEmpty(dataDir?: string): Promise<PGlite> {
  const loadDataDir = await openAsBlob(createRequire(import.meta.url).resolve("#empty-database"), {
    type: "application/gzip",
  });
  return PGlite.create({ dataDir, loadDataDir });
}

/** A start that is killed while it unpacks leaves the marker, and the next one begins again. */
async function openFolder(folder: string): Promise<PGlite> {
  const marker = `${folder}.unfinished`;
  if (existsSync(folder) && !existsSync(marker)) return PGlite.create({ dataDir: folder });
  await mkdir(dirname(folder), { recursive: true, mode: 0o700 });
  await writeFile(marker, "");
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { mode: 0o700 });
  const pglite = await createEmpty(folder);
  await rm(marker);
  return pglite;
}

/** PostgreSQL inside this process; in memory without a folder. Only one process may have a folder open. */
export async function openPglite(folder?: string): Promise<Database> {
  const pglite = await (folder ? openFolder(resolve(folder)) : createEmpty());
  const db = databaseOver(poolOf(pglite));
  try {
    await migrate(db);
  } catch (cause) {
    await db.destroy();
    throw new Error(`Cannot use the database in ${folder ?? "memory"}: ${(cause as Error).message}.`, { cause });
  }
  return db;
}

/** PGlite has one connection. Callers take turns, or one's queries would land in another's transaction. */
function poolOf(pglite: PGlite): PostgresPool {
  const queue = new FairQueue(1, 1);
  const query = pglite.query.bind(pglite);
  return {
    // The type also has a form of `query` for cursors, which nothing here uses.
    connect: async () => ({ query, release: await queue.enter("") }) as unknown as PostgresPoolClient,
    end: () => queue.take("", undefined, () => pglite.close()),
  };
}

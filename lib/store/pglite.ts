import { existsSync, openAsBlob } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import {
  CompiledQuery,
  type DatabaseConnection,
  type Driver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type QueryResult,
} from "kysely";
import type { Database, Tables } from "./database.ts";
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
  const db = new Kysely<Tables>({
    dialect: {
      createDriver: () => driver(pglite),
      createAdapter: () => new PostgresAdapter(),
      createQueryCompiler: () => new PostgresQueryCompiler(),
      createIntrospector: (db) => new PostgresIntrospector(db),
    },
  });
  try {
    await migrate(db);
  } catch (cause) {
    await db.destroy();
    throw new Error(`Cannot use the database in ${folder ?? "memory"}: ${(cause as Error).message}.`, { cause });
  }
  return db;
}

/** PGlite has one connection. Callers take turns, or one's queries would land in another's transaction. */
function driver(pglite: PGlite): Driver {
  const connection: DatabaseConnection = {
    async executeQuery<R>({ sql, parameters }: CompiledQuery): Promise<QueryResult<R>> {
      const { rows, affectedRows } = await pglite.query<R>(sql, [...parameters]);
      return { rows, numAffectedRows: BigInt(affectedRows ?? 0) };
    },
    streamQuery(): never {
      throw new Error("PGlite does not stream results.");
    },
  };
  let lastTurn = Promise.resolve();
  let endTurn = (): void => {};
  const takeTurn = (): Promise<DatabaseConnection> =>
    new Promise((begin) => {
      lastTurn = lastTurn.then(
        () =>
          new Promise((end) => {
            endTurn = end;
            begin(connection);
          }),
      );
    });
  const command = (sql: string) => async (): Promise<void> => {
    await connection.executeQuery(CompiledQuery.raw(sql));
  };
  return {
    init: async () => {},
    acquireConnection: takeTurn,
    releaseConnection: async () => endTurn(),
    beginTransaction: command("begin"),
    commitTransaction: command("commit"),
    rollbackTransaction: command("rollback"),
    async destroy(): Promise<void> {
      await takeTurn();
      await pglite.close().finally(endTurn);
    },
  };
}

import { Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import type { Log } from "../log.ts";
import type { Database, Tables } from "./database.ts";
import { migrate } from "./migrate.ts";

const TIMEOUT_MS = 10_000;

export async function openPostgres(url: string, log: Log): Promise<Database> {
  // pg reads anything else as a path on a host named "base". The URL may hold a password, so no message quotes it.
  if (!/^postgres(ql)?:\/\//.test(url.trim())) throw new Error("The database URL must start with postgres://.");
  const config = { connectionString: url.trim(), connectionTimeoutMillis: TIMEOUT_MS, keepAlive: true };

  // A migration, or the wait for another process's, may take longer than a query is allowed to.
  const migrating = connect(config, log);
  try {
    await migrate(migrating);
  } catch (cause) {
    const { message, code } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot use the PostgreSQL database: ${message || code}.`, { cause });
  } finally {
    await migrating.destroy();
  }
  // A connection whose query timed out goes back to the pool. Its limited life is what replaces it after a failover.
  return connect({ ...config, query_timeout: TIMEOUT_MS, maxLifetimeSeconds: 60 }, log);
}

function connect(config: pg.PoolConfig, log: Log): Database {
  const pool = new pg.Pool({ ...config, fallback_application_name: "tidegate" });
  // A lost connection emits an error on its client and, if it was idle, again on the pool. Unheard, either ends the process.
  pool.on("connect", (client) =>
    client.on("error", ({ message }) => log.warn({ event: "database_disconnected", reason: message })),
  );
  pool.on("error", () => {});
  return new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
}

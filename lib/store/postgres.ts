import pg from "pg";
import type { Log } from "../log.ts";
import { connectionsTo, TIMEOUT_MS } from "./connection/client.ts";
import { refuseTransactionPooling } from "./connection/pooler.ts";
import { type Database, databaseOver } from "./database.ts";
import { migrate } from "./migrate.ts";
import { WatchedPool } from "./pool.ts";
import { logRestore, Witness } from "./witness.ts";

/**
 * The server ends a statement that its client has given up on, and frees the locks of a client that was cut off. A
 * commit is on disk when it is answered, whatever the server's default. PgBouncer would refuse these as start-up options.
 */
const SETTINGS = `
  set statement_timeout = ${TIMEOUT_MS};
  set idle_in_transaction_session_timeout = ${TIMEOUT_MS};
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'`;

/** `patienceMs` is how long a start after a recovery waits for the word of a process that was running. */
export async function openPostgres(url: string, log: Log, patienceMs: number = TIMEOUT_MS): Promise<Database> {
  const config = connectionsTo(url);
  const witness = new Witness(log);
  // A migration, or the wait for another process's, may take longer than a query is allowed to.
  const patient = new pg.Pool(config).on("connect", (client) => client.on("error", () => {}));
  const migrating = databaseOver(patient.on("error", () => {}));
  try {
    await refuseTransactionPooling(patient);
    if (await migrate(migrating)) logRestore(log, "It came from a dump");
    const client = await patient.connect();
    await witness.join(client, patienceMs).finally(() => client.release());
  } catch (cause) {
    const { message, code } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot use the PostgreSQL database: ${message || code}.`, { cause });
  } finally {
    await patient.end();
  }
  const limits = {
    // Later than the server's own, so that only a dead connection meets it.
    query_timeout: TIMEOUT_MS + 1000,
    // After a failover, a connection that only reads would stay on the old server.
    maxLifetimeSeconds: 60,
    onConnect: (client: pg.ClientBase) => client.query(SETTINGS).then(() => witness.confirm(client)),
  };
  return databaseOver(new WatchedPool({ ...config, ...limits }, witness, log));
}

import type pg from "pg";

const ROUNDS = 4;

const backendOf = async (client: pg.PoolClient): Promise<number> =>
  (await client.query("select pg_backend_pid() as pid")).rows[0].pid;

/**
 * Rejects behind a pooler that does not keep a client on one server connection. There a connection's timeouts and
 * `synchronous_commit` would go to other clients, and the server could be replaced with no new connection to notice it.
 */
export async function refuseTransactionPooling(pool: pg.Pool): Promise<void> {
  const clients: pg.PoolClient[] = [];
  try {
    for (let count = 0; count < 2; count++) {
      const client = await pool.connect();
      clients.push(client);
      // A pooler makes up the process id that it greets with.
      if ((await backendOf(client)) === Reflect.get(client, "processID")) return;
      // Some, such as RDS Proxy, keep the session from its first SET on.
      await client.query("set application_name = 'tidegate'");
    }
    const owners = new Map<number, pg.PoolClient>();
    for (let round = 0; round < ROUNDS; round++) {
      // In a fixed order, two connections that take turns would each keep meeting the same client.
      for (const client of round % 2 === 0 ? clients : clients.toReversed()) {
        const pid = await backendOf(client);
        if (round === 0) owners.set(pid, client);
        if (owners.get(pid) === client) continue;
        throw new Error(
          "it is behind a pooler in transaction or statement mode; connect directly, or set PgBouncer's pool_mode to session",
        );
      }
    }
  } finally {
    for (const client of clients) client.release();
  }
}

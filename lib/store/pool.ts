// pg's pool, made to notice a server that has stopped answering. Alone, it lets every caller wait out its own timeout,
// and hands out a connection whose query timed out again, although that may be dead or in the middle of a transaction.
import { Socket } from "node:net";
import type { PostgresPool, PostgresPoolClient } from "kysely";
import pg from "pg";
import { startLoop } from "../async/loop.ts";
import type { Log } from "../log.ts";
import type { Connections } from "./connection/client.ts";
import { logDatabaseError } from "./database.ts";
import { DatabaseDown } from "./database-down.ts";
import { send } from "./prepared.ts";
import type { Witness } from "./witness.ts";

/** Silence is counted in ticks and not by the clock, so that a stall of this process is not blamed on the server. */
const TICK_MS = 250;
const PROBE_TICKS = 4;
const DOWN_TICKS = 12;

/** The connection is lost, the server is full, starting or stopping, or a failover has made it a standby. */
const UNUSABLE = /^(08|53300|57P|25006|25P03)/;

export class WatchedPool implements PostgresPool {
  readonly #config: Connections;
  readonly #witness: Witness;
  readonly #log: Log;
  readonly #pool: pg.Pool;
  readonly #sockets = new Set<Socket>();
  /** What fails each call that waits for the server. */
  readonly #waiting = new Set<(error: Error) => void>();
  readonly #ticks = startLoop(() => this.#tick(), { everyMs: TICK_MS });
  #silentTicks = 0;

  constructor(config: Connections, witness: Witness, log: Log) {
    this.#witness = witness;
    this.#config = config;
    this.#log = log;
    this.#pool = new pg.Pool({ ...config, stream: () => this.#socket() });
    // A lost connection emits an error on its client and, if it was idle, again on the pool. Unheard, either ends the process.
    this.#pool.on("connect", (client) =>
      client.on("error", ({ message }) => log.warn({ event: "database_disconnected", reason: message })),
    );
    this.#pool.on("error", () => {});
  }

  async connect(): Promise<PostgresPoolClient> {
    if (this.#silentTicks >= DOWN_TICKS) throw unsent(silence());
    const connecting = this.#pool.connect();
    const client = await this.#watch(connecting).catch((error: Error) => {
      connecting.then((late) => late.release()).catch(() => {});
      throw unsent(down(error));
    });
    let broken: DatabaseDown | undefined;
    let deleted = false;
    const call = async <T>(start: () => Promise<T>): Promise<T> => {
      // The server rolls back when the connection closes, so the caller's rollback need not wait.
      if (broken) throw broken;
      try {
        return await this.#watch(start());
      } catch (error) {
        if (error instanceof pg.DatabaseError && !UNUSABLE.test(error.code ?? "")) throw error;
        // Whatever has silenced one connection has probably taken the idle ones too.
        if ((error as Error).message === "Query read timeout") this.#hangUp();
        broken = down(error as Error);
        throw broken;
      }
    };
    const confirm = (): Promise<void> => call(() => this.#witness.confirm(client));
    const query = async (text: string, values: unknown[]): Promise<pg.QueryResult> => {
      const result = await call(() => send(client, text, values));
      // A grant, a session and a sign-in end by deletion, which no failover may undo unnoticed once it is acknowledged.
      deleted ||= result.command === "DELETE" && result.rowCount !== 0;
      if (deleted && client.getTransactionStatus() === "I") {
        deleted = false;
        await confirm();
      }
      return result;
    };
    const release = (): void => {
      if (broken || !this.#witness.due) client.release(broken);
      else confirm().then(() => client.release(), client.release);
    };
    // The type also has a form of `query` for cursors, which nothing here uses.
    return { query, release } as unknown as PostgresPoolClient;
  }

  async end(): Promise<void> {
    await this.#pool.end();
    await this.#ticks.stop();
  }

  #watch<T>(call: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#waiting.add(reject);
      call.then(resolve, reject).then(() => this.#waiting.delete(reject));
      this.#listenTo(call);
    });
  }

  /** An error from the server is a sign of life too. */
  #listenTo(call: Promise<unknown>): Promise<void> {
    const heard = (): void => {
      this.#silentTicks = 0;
    };
    return call.then(heard, (error) => (error instanceof pg.DatabaseError ? heard() : undefined));
  }

  #tick(): void {
    if (this.#waiting.size === 0 && this.#silentTicks < DOWN_TICKS) this.#silentTicks = 0;
    else if (++this.#silentTicks % PROBE_TICKS === 0) void this.#probe();
    if (this.#silentTicks !== DOWN_TICKS) return;
    logDatabaseError(this.#log, "probe", silence());
    for (const fail of this.#waiting) fail(silence());
    this.#hangUp();
  }

  /** A connection of its own tells a slow query from a silent server, and finds out when the server is back. */
  async #probe(): Promise<void> {
    let socket: Socket | undefined;
    const stream = (): Socket => (socket = new Socket().unref());
    const client = new this.#config.Client({ ...this.#config, stream }).on("error", () => {});
    await this.#listenTo(client.connect().then(() => client.query("select 1")));
    void client.end();
    socket?.destroySoon();
  }

  #socket(): Socket {
    const socket = new Socket();
    this.#sockets.add(socket);
    return socket.once("close", () => this.#sockets.delete(socket));
  }

  #hangUp(): void {
    for (const socket of this.#sockets) socket.destroy();
  }
}

const silence = (): DatabaseDown =>
  new DatabaseDown(`PostgreSQL has not answered for ${(DOWN_TICKS * TICK_MS) / 1000} s.`);

const unsent = (error: DatabaseDown): DatabaseDown => Object.assign(error, { sent: false });

function down(cause: NodeJS.ErrnoException): DatabaseDown {
  return cause instanceof DatabaseDown ? cause : new DatabaseDown(cause.message || cause.code, { cause });
}

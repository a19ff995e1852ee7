// Notices a database that has gone back in time, before anything reads it. Beside the mark of a dump, which
// `schemaState` reads, there are two signs:
// - Each process counts up a row of its own, and remembers the count. Writes are lost from the end only, so a database
//   that still has the count has everything before it.
// - PostgreSQL empties an unlogged table when it recovers: from a crash, a base backup or a snapshot, or as a standby.
//   A clean restart and pg_upgrade keep it. Only a process that was there can tell whether a recovery lost anything.
import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { type PostgresPoolClient, sql } from "kysely";
import type pg from "pg";
import type { Log } from "../log.ts";
import { type Database, databaseOver, fromNow, NOW } from "./database.ts";
import { schemaState } from "./migrate.ts";
import { markContinuous, settleRestore, voidUnusedApprovals } from "./void-permissions.ts";

const BEAT_MS = 1000;
const KEPT_MS = 30 * 24 * 60 * 60_000;
/** Ending what was outstanding may read every approval, and until it is done no connection is of use. */
const SETTLE_MS = 10 * 60_000;
/**
 * An examination holds up every writer. After a crash each new connection finds one due, so one makes it, and the others
 * wait for its result instead of queueing to repeat it.
 */
const EXAMINER_LOCK = 0x77697473;
const POLL_MS = 100;

interface Memory {
  beat: number;
  /** When a rewind was last settled, or 0. */
  rewoundAt: number;
}

const REWOUND_AT = "coalesce(extract(epoch from rewound_at), 0)::float8";

/** A count that is behind stays so, until the transaction that settles the rewind. */
const BEAT = `
  with counted as (
    update witnesses set beat = beat + 1, seen_at = now()
    where process = $1 and beat >= $2 and exists (select from continuity)
      and exists (select from schema_state where written_by = xmin::text)
    returning beat)
  select beat::float8, ${REWOUND_AT} as "rewoundAt" from counted, revision`;

const isContinuous = async (db: Database): Promise<boolean> =>
  (await db.selectFrom("continuity").selectAll().execute()).length > 0;

export function logRestore(log: Log, sign: string): void {
  log.warn({ event: "database_restored" }, `${sign}, so its approvals, grants and sessions have ended.`);
}

export class Witness {
  readonly #process = randomUUID();
  readonly #log: Log;
  #memory?: Memory;
  #begunAt = 0;

  constructor(log: Log) {
    this.#log = log;
  }

  /** After a recovery, it gives the processes that were running `patienceMs` to say that nothing was lost. */
  async join(client: pg.ClientBase, patienceMs: number): Promise<void> {
    const db = over(client);
    // First, since a standby refuses a write with the code that makes a role wait.
    await db.deleteFrom("witnesses").where("seen_at", "<", fromNow(-KEPT_MS)).execute();
    const deadline = performance.now() + patienceMs;
    while (!(await isContinuous(db)) && performance.now() < deadline) await delay(POLL_MS);
    while (!(await this.#examine(db))) await delay(POLL_MS);
  }

  get due(): boolean {
    return performance.now() - this.#begunAt >= BEAT_MS;
  }

  /** Once this resolves, the connection's database is safe to read, and the loss of any write so far will be noticed. */
  async confirm(client: pg.ClientBase): Promise<void> {
    this.#begunAt = performance.now();
    for (let waitMs = POLL_MS; ; waitMs = Math.min(2 * waitMs, BEAT_MS)) {
      const memory = this.#memory;
      const [counted] = (await client.query<Memory>(BEAT, [this.#process, memory?.beat])).rows;
      if (counted) return this.#remember(counted);
      if (await this.#examine(over(client), memory)) return;
      await delay(waitMs);
    }
  }

  #remember(memory: Memory): void {
    if (memory.beat > (this.#memory?.beat ?? 0)) this.#memory = memory;
  }

  /** Resolves to false if another connection is at it. */
  async #examine(outside: Database, memory?: Memory): Promise<boolean> {
    const process = this.#process;
    const rewoundAt = async (db: Database): Promise<number> =>
      (
        await db
          .selectFrom("revision")
          .select(sql<number>`${sql.raw(REWOUND_AT)}`.as("at"))
          .forUpdate()
          .executeTakeFirstOrThrow()
      ).at;

    const found = await outside
      .transaction()
      .setIsolationLevel("read committed")
      .execute(async (db) => {
        const { rows } = await sql<{ alone: boolean }>`
          select set_config('statement_timeout', ${`${SETTLE_MS}`}, true),
            set_config('idle_in_transaction_session_timeout', '30s', true),
            pg_try_advisory_xact_lock(${sql.lit(EXAMINER_LOCK)}) as alone`.execute(db);
        if (!rows[0]?.alone) return undefined;
        // Of all who notice the same rewind, only the first ends anything.
        const settled = (await rewoundAt(db)) > (memory?.rewoundAt ?? 0);
        const recovered = !(await isContinuous(db));
        const own = await db.selectFrom("witnesses").select("beat").where("process", "=", process).executeTakeFirst();
        const behind = memory ? Number(own?.beat ?? 0) < memory.beat && !settled : recovered;
        const lost = behind || (await schemaState(db)).restored;
        if (lost) await settleRestore(db);
        // Another process may have used one after this one's last count.
        else if (recovered) await voidUnusedApprovals(db);
        await markContinuous(db);
        const beat = Math.max(Number(own?.beat ?? 0), this.#memory?.beat ?? 0) + 1;
        await db
          .insertInto("witnesses")
          .values({ process, beat })
          .onConflict((conflict) =>
            conflict.column("process").doUpdateSet({ beat: sql`greatest(witnesses.beat, ${beat})`, seen_at: NOW }),
          )
          .execute();
        return { lost, recovered, memory: { beat, rewoundAt: await rewoundAt(db) } };
      });
    if (!found) return false;
    this.#remember(found.memory);
    if (found.lost)
      logRestore(this.#log, memory ? "It has gone back in time" : "It may be a copy from an earlier time");
    else if (found.recovered)
      this.#log.warn({ event: "database_recovered" }, "Requests that were approved and not yet sent will ask again.");
    return true;
  }
}

function over(client: pg.ClientBase): Database {
  const query = (text: string, values: unknown[]): Promise<pg.QueryResult> =>
    client.query({ text, values, query_timeout: SETTLE_MS } as pg.QueryConfig);
  const borrowed = { query, release() {} } as unknown as PostgresPoolClient;
  return databaseOver({ connect: async () => borrowed, async end() {} });
}

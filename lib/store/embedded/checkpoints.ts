// PGlite makes a checkpoint only when it closes. Until one is made, no part of its write-ahead log is removed or reused.
import type { PGlite } from "@electric-sql/pglite";

const LOG_BYTES = 8 * 2 ** 20;
/** The log is looked at after so much work, in which it cannot have grown by much. */
const LOOK_MS = 50;

const DUE = `select pg_current_wal_insert_lsn() - redo_lsn > ${LOG_BYTES} as due from pg_control_checkpoint()`;

/** Gives the function to call after each statement, with the time that it took. */
export function checkpointer(pglite: PGlite): (ms: number) => Promise<void> {
  let workedMs = 0;
  return async (ms) => {
    workedMs += ms;
    if (workedMs < LOOK_MS || pglite.isInTransaction()) return;
    workedMs = 0;
    const { rows } = await pglite.query<{ due: boolean }>(DUE);
    if (rows[0]?.due) await pglite.exec("checkpoint");
  };
}

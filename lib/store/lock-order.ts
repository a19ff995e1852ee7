import { type RawBuilder, sql } from "kysely";

/**
 * The condition for a statement that changes several approvals. Those that use it lock by id, so no two of them deadlock.
 * An array is built once. With `in`, a planner that expects few rows repeats the search for each of them.
 */
export const inLockOrder = (which: RawBuilder<unknown>): RawBuilder<boolean> =>
  sql`id = any (array(select id from approvals where ${which} order by id for no key update))`;

import { sql } from "kysely";
import { type Database, fromNow, NOW } from "../store/database.ts";
import { prepared } from "../store/prepared.ts";
import { type Condition, STILL_BACKED, STOPPED } from "./record-decision.ts";
import { inLiveSession } from "./sessions.ts";

export const KEPT_FOR_RETRY_MS = 10 * 60_000;
export const RETRIES_SINCE = fromNow(sql.lit(-KEPT_FOR_RETRY_MS));

/** A decision that no request has taken, and that one still may. */
export const UNCONSUMED: Condition = sql`(
  decision in ('APPROVED', 'REJECTED') and consumed_at is null and outcome is null
  and decided_at > ${RETRIES_SINCE} and ${STILL_BACKED} and not ${STOPPED})`;

const CONSUME = prepared<{ id: string; tickets: string[]; receipt: string }>("consume", (value, db) =>
  db
    .updateTable("approvals")
    .set({ consumed_at: NOW, calls: sql`array_append(calls, ${value("receipt")})` })
    .where("id", "=", value("id"))
    .where(UNCONSUMED)
    .where(inLiveSession("approvals"))
    .where(sql<boolean>`calls @> ${value("tickets")}::text[]`),
);

/**
 * Takes a decision for one request. It succeeds once, and never for a cancelled call, an ended session, a revoked
 * grant or a stopped sandbox. The receipt stays among the row's tickets, where a request that never got the answer can see
 * that the decision is its own.
 */
export async function consume(db: Database, id: string, tickets: string[], receipt: string): Promise<boolean> {
  return (await CONSUME(db, { id, tickets, receipt })).numAffectedRows === 1n;
}

/** Undoes `consume`, if it happened, for a client that left while it ran and so was told nothing. */
export async function giveBack(db: Database, id: string, receipt: string): Promise<void> {
  await db
    .updateTable("approvals")
    .set({ consumed_at: null, calls: sql`array_remove(calls, ${receipt})` })
    .where("id", "=", id)
    .where(sql<boolean>`${receipt} = any (calls)`)
    .execute();
}

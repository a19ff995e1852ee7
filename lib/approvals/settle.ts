// Where an approval stands after its decision. A replica reports what it has sent; the rest follows from the row.
import { type RawBuilder, sql } from "kysely";
import type { Store } from "../store/store.ts";
import type { Outcome } from "../store/tables/approvals.ts";
import { NAMESPACE_TOPIC } from "./announce.ts";
import type { Approval } from "./approval.ts";
import { KEPT_FOR_RETRY_MS } from "./consume.ts";
import { type Condition, STILL_BACKED, STOPPED } from "./record-decision.ts";
import { inLiveSession } from "./sessions.ts";

const RETRY_WINDOW = sql`${sql.lit(KEPT_FOR_RETRY_MS)} * interval '1 millisecond'`;

/** The waiters whose replica is alive. */
const WAITING = sql<number>`(select count(*)::int from unnest(approvals.waiters) waiter
  join waiter_leases lease on lease.id = split_part(waiter, '/', 1) and lease.expires_at > now())`;

const instant = (time: RawBuilder<unknown>): RawBuilder<string> =>
  sql`to_char((${time}) at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;
const notSent = (reason: RawBuilder<unknown>): RawBuilder<Outcome> =>
  sql`jsonb_build_object('state', 'not_sent', 'reason', ${reason})`;
const LEFT = notSent(sql`coalesce(approvals.left_because, 'client_left')`);
const SENDING = sql`'{"state": "sending"}'::jsonb`;

/** An answer about a host is consumed as it is given, whether or not anything waits. */
export const OUTCOME = sql<Outcome | null>`coalesce(approvals.outcome, case
  when approvals.decision is null then null
  when approvals.decision <> 'APPROVED' then ${notSent(sql`lower(approvals.decision)`)}
  when approvals.consumed_at is not null then case
    when ${WAITING} > 0 then ${SENDING}
    when approvals.target like 'Host/%' and approvals.waiters = '{}' then ${LEFT}
    else '{"state": "unknown"}'::jsonb end
  when approvals.decided_at + ${RETRY_WINDOW} <= now() then ${LEFT}
  when ${STOPPED} then ${notSent(sql`'stopped'`)}
  when not ${inLiveSession("approvals")} then ${notSent(sql`'session_ended'`)}
  when not ${STILL_BACKED} then ${notSent(sql`'grant_revoked'`)}
  when ${WAITING} > 0 then ${SENDING}
  when approvals.decided_via = 'USER'
    then jsonb_build_object('state', 'awaiting_retry', 'until', ${instant(sql`approvals.decided_at + ${RETRY_WINDOW}`)})
  else ${LEFT} end)`;

/** The last identical request that has, or may have, gone out. Within the lateral query, `approvals` is that one. */
const PREVIOUS = sql`(select earlier.shown
  from (select approvals.sandbox_uid, approvals.session_key, approvals.fingerprint, approvals.created_at) own, lateral (
    select jsonb_build_object('id', id, 'releasedAt', ${instant(sql`consumed_at`)}, 'outcome', ${OUTCOME}) as shown
    from approvals
    where (sandbox_uid, session_key, fingerprint) = (own.sandbox_uid, own.session_key, own.fingerprint)
      and decision = 'APPROVED' and consumed_at > own.created_at - ${RETRY_WINDOW}
      and outcome ->> 'state' is distinct from 'not_sent'
    order by consumed_at desc limit 1) earlier)`;

export type Status = Pick<Approval, "outcome" | "waiting" | "previous">;

/** The fields that change without a decision. */
export const STATUS = sql<Status>`jsonb_build_object(
  'outcome', ${OUTCOME},
  'waiting', case when approvals.decision is null and approvals.waiters is not null then ${WAITING} end,
  'previous', case when approvals.decision is null and approvals.target not like 'Host/%' then ${PREVIOUS} end)`;

/** A replica of a release without waiters may still take a row that it wrote, so such a row is never settled here. */
export const UNSETTLED: Condition = sql`(decision = 'APPROVED' and outcome is null and waiters is not null)`;

/** Stores the outcomes that no replica will report, so that they stay as they are, and notifications tell them. */
export async function settleLapsed({ db, bus }: Store, which: Condition = sql`true`): Promise<void> {
  const lapsed = sql`${UNSETTLED} and ${OUTCOME} ->> 'state' in ('not_sent', 'unknown')`;
  const { rows } = await sql<{ namespace_uid: string }>`
    update approvals set outcome = ${OUTCOME}, settled_at = now()
    where id = any (array(select id from approvals where ${which} and ${lapsed} for update skip locked)) and ${lapsed}
    returning namespace_uid`.execute(db);
  for (const uid of new Set(rows.map((row) => row.namespace_uid))) bus.publish(NAMESPACE_TOPIC, uid);
}

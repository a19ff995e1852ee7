import { type Expression, type RawBuilder, sql, type UpdateQueryBuilder } from "kysely";
import { type Database, NOW, type Tables } from "../store/database.ts";
import { inLockOrder } from "../store/lock-order.ts";
import { type Prepared, prepared } from "../store/prepared.ts";
import type { Store } from "../store/store.ts";
import type { DecidedVia, Decision } from "../store/tables/approvals.ts";
import { ANNOUNCED, type Announcement, announce } from "./announce.ts";
import { inLiveSession } from "./sessions.ts";

export type Condition = RawBuilder<boolean>;

export interface Ruling {
  decision: Decision;
  decided_via: DecidedVia | Expression<DecidedVia>;
  decided_by?: string | Expression<string>;
  reason?: string | Expression<string | null>;
  consumed_at?: Expression<Date>;
  grant_id?: string | Expression<string>;
}

export const withId = (id: string): Condition => sql`approvals.id = ${id}`;
export const inNamespace = (uid: string): Condition => sql`approvals.namespace_uid = ${uid}`;

const FROM_ITS_STOPS = sql`
  from stops
  where stops.namespace_uid = approvals.namespace_uid and stops.resumed_at is null and case stops.kind
    when 'sandbox' then approvals.sandbox = any (stops.names)
    when 'user' then approvals.user_name = any (stops.names)
    else true end`;

export const STOPPED: Condition = sql`exists (select ${FROM_ITS_STOPS})`;

/** An approval can be approved or rejected only while this holds, whether or not anyone has expired it yet. */
export const OPEN: Condition = sql`(approvals.expires_at > now() and ${inLiveSession("approvals")} and not ${STOPPED})`;

/**
 * The only writer of a decision on a pending approval, besides a restore: for people, grants, pre-approvals, expiry
 * and shutdown alike. Of any number of racing calls, one gets a row back; its caller announces it.
 */
export function recordDecision(db: Database, ruling: Ruling, which: Condition): Promise<Announcement[]> {
  return deciding(db, ruling, which).execute();
}

const ruledOne = (
  decision: "APPROVED" | "REJECTED",
): Prepared<{ id: string; by: string; reason: string | null }, Announcement> =>
  prepared(`rule_${decision}`, (value, db) =>
    deciding(
      db,
      { decision, decided_via: "USER", decided_by: value("by"), reason: value("reason") },
      sql`approvals.id = ${value("id")}`,
    ),
  );

/** The same for a person's answer to one card, which its request is waiting for. */
export const RECORD_ANSWER = { APPROVED: ruledOne("APPROVED"), REJECTED: ruledOne("REJECTED") };

function deciding(
  db: Database,
  ruling: Ruling,
  which: Condition,
): UpdateQueryBuilder<Tables, "approvals", "approvals", Announcement> {
  const inTime = ruling.decision === "EXPIRED" ? sql`true` : OPEN;
  return db
    .updateTable("approvals")
    .set({ ...ruling, decided_at: NOW })
    .where(inLockOrder(sql`decision is null and (${which}) and ${inTime}`))
    .where("decision", "is", null)
    .returning(ANNOUNCED);
}

/** Expires the approvals whose deadline has passed, whose session has ended or whose sandbox is stopped. */
export async function expireLapsed(store: Store, which: Condition = sql`true`): Promise<void> {
  const via = sql<DecidedVia>`
    case when expires_at <= now() then 'TIMEOUT' when ${STOPPED} then 'STOP' else 'SESSION_END' end`;
  const by = sql<string>`
    case when expires_at > now() then (select stopped_by ${FROM_ITS_STOPS} order by stopped_at limit 1) end`;
  const ruling: Ruling = { decision: "EXPIRED", decided_via: via, decided_by: by };
  announce(store, await recordDecision(store.db, ruling, sql`${which} and not ${OPEN}`));
}

export async function expireForShutdown(store: Store, id: string): Promise<void> {
  announce(store, await recordDecision(store.db, { decision: "EXPIRED", decided_via: "SHUTDOWN" }, withId(id)));
}

const PRE_APPROVED: Condition = sql`(approvals.pre_approvable and exists (
  select from sessions where sessions.key = approvals.session_key and approvals.target = any (sessions.pre_approved)))`;

const FROM_ITS_GRANTS = sql`
  from grants
  where grants.namespace_uid = approvals.namespace_uid and grants.session_key = approvals.session_key
    and grants.target = approvals.target and grants.scopes && (approvals.scopes || approvals.narrow_scopes)
    and grants.expires_at > now()`;

/** Whether its session's grants and some `more` scopes cover an approval between them, each part widely or narrowly. */
export function grantedWith(more: RawBuilder<string[]>): Condition {
  return sql`(approvals.scopes is not null and not exists (
    select from unnest(approvals.scopes, approvals.narrow_scopes) needed(wide, narrow)
    where not array[wide, narrow] && (array(select unnest(grants.scopes) ${FROM_ITS_GRANTS}) || ${more})))`;
}

const GRANTED = grantedWith(sql`'{}'::text[]`);

/**
 * An approval that made a grant, or that grants made, is good only while they are. This is asked as it is used, so a
 * revocation need not find every such approval, even one that is being written.
 */
export const STILL_BACKED: Condition = sql`(case
  when approvals.decided_via <> 'USER' then ${GRANTED} or ${PRE_APPROVED}
  else approvals.grant_id is null or exists (select from grants where grants.id = approvals.grant_id) end)`;

function ofNewestGrant(column: "grants.id" | "grants.granted_by"): RawBuilder<string> {
  return sql`(select ${sql.ref(column)} ${FROM_ITS_GRANTS} order by grants.created_at desc, grants.id limit 1)`;
}

/** It needs no person, because its session is pre-approved or holds grants. */
export const COVERED: Condition = sql`(${GRANTED} or ${PRE_APPROVED})`;

export const BY_COVER: Ruling = {
  decision: "APPROVED",
  decided_via: sql<DecidedVia>`case when ${GRANTED} then 'SESSION_GRANT' else 'PRE_APPROVAL' end`,
  decided_by: sql<string>`case when ${GRANTED} then ${ofNewestGrant("grants.granted_by")}
    else (select put_by from sessions where sessions.key = approvals.session_key) end`,
  grant_id: sql<string>`case when ${GRANTED} then ${ofNewestGrant("grants.id")} end`,
};

export function approveCovered(db: Database, which: Condition): Promise<Announcement[]> {
  return recordDecision(db, BY_COVER, sql`${which} and ${COVERED}`);
}

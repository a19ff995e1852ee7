// Approvals that need no person, because their session is pre-approved or holds grants.
import { type RawBuilder, sql } from "kysely";
import type { Database } from "../store/database.ts";
import type { DecidedVia } from "../store/tables/approvals.ts";
import type { Announcement } from "./announce.ts";
import { type Condition, recordDecision } from "./record-decision.ts";

const PRE_APPROVED: Condition = sql`(approvals.pre_approvable and exists (
  select from sessions where sessions.key = approvals.session_key and approvals.target = any (sessions.pre_approved)))`;

const FROM_ITS_GRANTS = sql`
  from grants
  where grants.namespace_uid = approvals.namespace_uid and grants.session_key = approvals.session_key
    and grants.target = approvals.target and grants.scopes && approvals.scopes and grants.expires_at > now()`;

/** Several grants may cover an approval between them. */
const GRANTED: Condition = sql`approvals.scopes <@ array(select unnest(grants.scopes) ${FROM_ITS_GRANTS})`;

function ofNewestGrant(column: "grants.id" | "grants.granted_by"): RawBuilder<string> {
  return sql`(select ${sql.ref(column)} ${FROM_ITS_GRANTS} order by grants.created_at desc, grants.id limit 1)`;
}

export function approveCovered(db: Database, which: Condition): Promise<Announcement[]> {
  return recordDecision(
    db,
    {
      decision: "APPROVED",
      decided_via: sql<DecidedVia>`case when ${GRANTED} then 'SESSION_GRANT' else 'PRE_APPROVAL' end`,
      decided_by: sql<string>`case when ${GRANTED} then ${ofNewestGrant("grants.granted_by")} end`,
      grant_id: sql<string>`case when ${GRANTED} then ${ofNewestGrant("grants.id")} end`,
    },
    sql`${which} and (${GRANTED} or ${PRE_APPROVED})`,
  );
}

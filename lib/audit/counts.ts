import { sql } from "kysely";
import type { Database } from "../store/database.ts";
import { type AuditFilter, auditRows } from "./read.ts";

/** The recorded requests of one interval, which starts at `time`. `allowed` are those that needed no approval. */
export interface Count {
  time: string;
  allowed: number;
  approved: number;
  refused: number;
}

/** Oldest first. Intervals are counted from the Unix epoch, and empty ones are left out. */
export async function countAudit(db: Database, uid: string, filter: AuditFilter, seconds: number): Promise<Count[]> {
  const passed = sql`record ->> 'event' = 'egress_allow'`;
  const rows = await auditRows(db, uid, filter)
    .select([
      sql<Date>`to_timestamp(floor(extract(epoch from time) / ${sql.lit(seconds)}) * ${sql.lit(seconds)})`.as("start"),
      sql<number>`count(*) filter (where ${passed} and not record ? 'approval')::int`.as("allowed"),
      sql<number>`count(*) filter (where ${passed} and record ? 'approval')::int`.as("approved"),
      sql<number>`count(*) filter (where not ${passed})::int`.as("refused"),
    ])
    .groupBy("start")
    .orderBy("start")
    .execute();
  return rows.map(({ start, ...counts }) => ({ time: start.toISOString(), ...counts }));
}

// An approval outlives its client, so a sandbox that asks and leaves could fill the database and the inbox.
import { sql } from "kysely";
import type { Database } from "../store/database.ts";
import type { Asker } from "./request.ts";

const MAX_PENDING = 256;
const MAX_BODY_BYTES = 128 * 1024 * 1024;

export class BacklogFull extends Error {}

/** Call it once the new approval is written, in the same transaction. */
export async function checkBacklog(
  db: Database,
  { namespaceUid, sandboxUid }: Asker,
  moreBytes: number,
): Promise<void> {
  const { rows } = await sql<{ full: boolean }>`
    select count(distinct approvals.id) > ${MAX_PENDING}
      or coalesce(sum(octet_length(content)), 0) + ${moreBytes} > ${MAX_BODY_BYTES} as "full"
    from approvals left join approval_bodies on approval_id = approvals.id
    where namespace_uid = ${namespaceUid} and sandbox_uid = ${sandboxUid} and decision is null and expires_at > now()`.execute(
    db,
  );
  if (rows[0]?.full) throw new BacklogFull();
}

// Which waiting requests a grant would release, before it is made.
import { sql } from "kysely";
import type { Database } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import type { Cover } from "../store/tables/approvals.ts";
import type { Approval } from "./approval.ts";
import { coversOf } from "./covers.ts";
import { scopesToGrant } from "./grants.ts";
import { type Reach, readApprovals } from "./read.ts";
import { grantedWith, OPEN } from "./record-decision.ts";

/** Enough to recognise a waiting request. */
export interface Release extends Pick<Approval, "id"> {
  /** Absent if the caller may not see that approval. */
  summary?: Pick<Approval, "sandbox" | "waiting"> & { asks: Cover[]; method: string; url: string };
}

export interface GrantPreview {
  covers: Cover[];
  /** How many identical requests wait on the approval itself. A grant sends them all. */
  waiting: number | null;
  /** The other pending approvals, oldest first. */
  releases: Release[];
}

/** The ids of the other pending approvals that the session's grants would cover, with one more made from this one. */
export async function wouldRelease(db: Database, id: string, anyResource: boolean): Promise<string[]> {
  const { rows } = await sql<{ id: string }>`
    select approvals.id from approvals, (select id, namespace_uid, session_key, target,
      ${scopesToGrant(anyResource)} as granting from approvals where id = ${id} and decision is null) own
    where (approvals.namespace_uid, approvals.session_key, approvals.target) = (own.namespace_uid, own.session_key, own.target)
      and approvals.id <> own.id and approvals.decision is null and ${OPEN} and ${grantedWith(sql`own.granting`)}
    order by approvals.created_at, approvals.id`.execute(db);
  return rows.map((row) => row.id);
}

export async function previewGrant(
  store: Store,
  reach: Reach,
  approval: Approval,
  anyResource: boolean,
): Promise<GrantPreview> {
  const ids = await wouldRelease(store.db, approval.id, anyResource);
  const visible = new Map((await readApprovals(store, reach, ids)).map((other) => [other.id, other]));
  const releases = ids.map((id): Release => {
    const other = visible.get(id);
    if (!other) return { id };
    const { sandbox, waiting, request } = other;
    return {
      id,
      summary: { sandbox, waiting, asks: coversOf(other, false), method: request.method, url: request.url },
    };
  });
  return { covers: coversOf(approval, anyResource), waiting: approval.waiting, releases };
}

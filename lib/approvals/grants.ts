import { randomUUID } from "node:crypto";
import { type RawBuilder, sql } from "kysely";
import { type Database, fromNow, storable } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import type { Cover } from "../store/tables/approvals.ts";
import { announce, NAMESPACE_TOPIC } from "./announce.ts";
import { type Approval, parseTarget } from "./approval.ts";
import { approveCovered, type Condition, inNamespace, type Ruling, recordDecision, withId } from "./record-decision.ts";
import type { ApprovalTarget } from "./request.ts";
import { inLiveSession } from "./sessions.ts";
import { settleLapsed } from "./settle.ts";

const GRANT_MS = 8 * 60 * 60_000;
export const LIVE = sql<boolean>`(grants.expires_at > now() and ${inLiveSession("grants")})`;

/** A grant as the API shows it. */
export interface Grant {
  id: string;
  user: string | null;
  session: string;
  /** The sandbox that asked. A tagged session may span others. */
  sandbox: string | null;
  target: ApprovalTarget;
  actions: string[];
  covers: Cover[];
  /** The approval that the grant was made from. */
  approval: string;
  grantedBy: string;
  createdAt: string;
  expiresAt: string;
}

export interface GrantFilter {
  id?: string;
  session?: string;
  user?: string;
  /** Only those that are for this person, or that they made. */
  person?: string;
  /** Only those after the grant that `cursorOf` was given. */
  cursor?: string;
  limit?: number;
}

const concerning = (person: string): Condition => sql`${person} in (user_name, granted_by)`;

/** Grants end, so a cursor holds a place and not an id alone. */
export const cursorOf = ({ createdAt, id }: Grant): string => `${Date.parse(createdAt)}_${id}`;
const PLACE = sql`(floor(extract(epoch from created_at) * 1000)::text || '_' || id) collate "C"`;

/** The scopes of a grant that is made from an approval's row. */
export const scopesToGrant = (anyResource: boolean): RawBuilder<string[]> =>
  anyResource ? sql`scopes` : sql`coalesce(narrow_scopes, scopes)`;

/** Decides a grantable approval and, only if that wins, makes a grant. Then approves what else grants cover. */
export async function decideWithGrant(
  store: Store,
  namespaceUid: string,
  approval: Approval,
  decided: Ruling,
  covers: Cover[],
): Promise<void> {
  const shown = covers.map(({ action, resources }) => ({
    action: storable(action),
    resources: resources?.map(storable) ?? null,
  }));
  const anyResource = covers.every(({ resources }) => resources === null);
  const id = randomUUID();
  const ruling = { ...decided, grant_id: id };
  const won = await store.db.transaction().execute(async (db) => {
    const [won] = await recordDecision(db, ruling, withId(approval.id));
    if (!won) return undefined;
    await sql`
      insert into grants
        (id, actions, covers, expires_at, namespace_uid, session, session_key, user_name, target, scopes,
         approval_id, granted_by)
      select ${id}, ${shown.map(({ action }) => action)}::text[],
        case when narrow_scopes is not null then ${JSON.stringify(shown)}::text::jsonb end, ${fromNow(GRANT_MS)},
        namespace_uid, session, session_key, user_name, target,
        case when decision = 'APPROVED' then ${scopesToGrant(anyResource)} else '{}' end, id, decided_by
      from approvals where id = ${approval.id}`.execute(db);
    return won;
  });
  if (won) announce(store, [won]);
  // Also on a repeat, since the first call may have failed after its commit.
  announce(store, await approveCovered(store.db, inNamespace(namespaceUid)));
}

/** The grants in force, newest first. */
export async function listGrants(db: Database, namespaceUid: string, filter: GrantFilter = {}): Promise<Grant[]> {
  const sandbox = sql<string | null>`(select sandbox from approvals where approvals.id = approval_id)`;
  let query = db
    .selectFrom("grants")
    .selectAll()
    .select(sandbox.as("sandbox"))
    .where("namespace_uid", "=", namespaceUid)
    .where(LIVE);
  if (filter.id) query = query.where("id", "=", filter.id);
  if (filter.session) query = query.where("session", "=", storable(filter.session));
  if (filter.user) query = query.where("user_name", "=", storable(filter.user));
  if (filter.person) query = query.where(concerning(filter.person));
  if (filter.cursor) query = query.where(PLACE, "<", storable(filter.cursor));
  if (filter.limit) query = query.limit(filter.limit);
  const rows = await query.orderBy(PLACE, "desc").execute();
  return rows.map((row) => ({
    id: row.id,
    user: row.user_name,
    session: row.session,
    sandbox: row.sandbox,
    target: parseTarget(row.target),
    actions: row.actions,
    covers: row.covers ?? row.actions.map((action) => ({ action, resources: null })),
    approval: row.approval_id,
    grantedBy: row.granted_by,
    createdAt: row.created_at.toISOString(),
    expiresAt: row.expires_at.toISOString(),
  }));
}

/** Says whether there was such a grant. What it had approved and no request has taken ends with it. */
export async function revokeGrant(store: Store, namespaceUid: string, id: string, person?: string): Promise<boolean> {
  const { numDeletedRows } = await store.db
    .deleteFrom("grants")
    .where("namespace_uid", "=", namespaceUid)
    .where("id", "=", storable(id))
    .where(person === undefined ? sql<boolean>`true` : concerning(person))
    .executeTakeFirstOrThrow();
  if (numDeletedRows === 0n) return false;
  store.bus.publish(NAMESPACE_TOPIC, namespaceUid);
  await settleLapsed(store, inNamespace(namespaceUid));
  return true;
}

export async function pruneGrants(db: Database): Promise<void> {
  await db.deleteFrom("grants").where(sql<boolean>`not ${LIVE}`).execute();
}

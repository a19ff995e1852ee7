// A read first expires what has lapsed, so that nothing is shown as pending that can no longer be decided.
import { type RawBuilder, sql } from "kysely";
import { type Row, storable } from "../store/database.ts";
import type { Keyring } from "../store/keyring.ts";
import { prepared } from "../store/prepared.ts";
import type { Store } from "../store/store.ts";
import type { Approval, Details, State } from "./approval.ts";
import { type Decider, principalsOf } from "./deciders.ts";
import { type Condition, expireLapsed, inNamespace, OPEN, withId } from "./record-decision.ts";
import { STATUS, type Status } from "./settle.ts";

/** An empty value filters nothing. */
export interface ApprovalFilter {
  state?: State;
  session?: string;
  user?: string;
  sandbox?: string;
  idPrefix?: string;
}

export interface Page<T> {
  items: T[];
  /** The cursor of the next page; null on the last. */
  next: string | null;
}

/** A namespace's approvals: all of them, or `only` those that one person may see without any right from RBAC. */
export interface Reach {
  uid: string;
  only?: Decider;
}

/** A person's own approvals, and those that name them as an approver. */
export const visibleTo = (person: Decider): Condition =>
  visibleToAny(sql`${person.name}`, sql`${principalsOf(person)}`);

function visibleToAny(name: RawBuilder<unknown>, principals: RawBuilder<unknown>): Condition {
  return sql`(user_name = ${name} or not exists (
    select from jsonb_array_elements(deciders) listed where not listed ?| ${principals}::text[]))`;
}

function within(reaches: Reach[]): Condition {
  const parts = [...new Set(reaches.map(({ only }) => only))].map((person) => {
    const uids = reaches.filter(({ only }) => only === person).map(({ uid }) => uid);
    return sql`approvals.namespace_uid in (${sql.join(uids)}) and ${person ? visibleTo(person) : sql`true`}`;
  });
  return sql`(${sql.join([sql`false`, ...parts], sql` or `)})`;
}

export function matching(reaches: Reach[], { state, session, user, sandbox, idPrefix }: ApprovalFilter): Condition {
  const conditions = [within(reaches)];
  if (state) conditions.push(state === "pending" ? sql`decision is null` : sql`decision = ${state.toUpperCase()}`);
  if (session) conditions.push(sql`session = ${storable(session)}`);
  if (user) conditions.push(sql`user_name = ${storable(user)}`);
  if (sandbox) conditions.push(sql`sandbox = ${storable(sandbox)}`);
  if (idPrefix) conditions.push(sql`starts_with(id, ${storable(idPrefix)})`);
  return sql`${sql.join(conditions, sql` and `)}`;
}

const SHOWN = [
  ...(["id", "namespace", "sandbox", "user_name", "session", "details", "scopes", "reason", "grant_id"] as const),
  ...(["decision", "decided_via", "decided_by", "created_at", "expires_at", "decided_at", "consumed_at"] as const),
];
type Shown = Pick<Row<"approvals">, (typeof SHOWN)[number]> & { status: Status };

const READ_ONE = prepared<
  { uid: string; id: string; name: string | null; principals: string[] },
  Shown & { lapsed: boolean }
>("read_approval", (value, db) =>
  db
    .selectFrom("approvals")
    .select([...SHOWN, STATUS.as("status"), sql<boolean>`decision is null and not ${OPEN}`.as("lapsed")])
    .where("id", "=", value("id"))
    .where("namespace_uid", "=", value("uid"))
    .where(sql<boolean>`(${value("name")}::text is null or ${visibleToAny(value("name"), value("principals"))})`),
);

export async function getApproval(
  store: Store,
  uid: string,
  id: string,
  only?: Decider,
): Promise<Approval | undefined> {
  const values = { uid, id: storable(id), name: only?.name ?? null, principals: only ? principalsOf(only) : [] };
  let [row] = (await READ_ONE(store.db, values)).rows;
  if (row?.lapsed) {
    await expireLapsed(store, withId(row.id));
    [row] = (await READ_ONE(store.db, values)).rows;
  }
  return row && show(store.keyring, row);
}

/** Those of the approvals that are within reach, as they are. */
export async function readApprovals({ db, keyring }: Store, reach: Reach, ids: string[]): Promise<Approval[]> {
  const which: Condition = sql`${within([reach])} and id = any (${ids}::text[])`;
  const rows = await db.selectFrom("approvals").selectAll().select(STATUS.as("status")).where(which).execute();
  return rows.map((row) => show(keyring, row));
}

/** Newest first. A cursor is the id of the approval that the page follows. */
export async function listApprovals(
  store: Store,
  namespaceUid: string,
  { limit, cursor, only, ...filter }: ApprovalFilter & { limit: number; cursor?: string; only?: Decider },
): Promise<Page<Approval>> {
  await expireLapsed(store, inNamespace(namespaceUid));
  const rows = await store.db
    .selectFrom("approvals")
    .selectAll()
    .select(STATUS.as("status"))
    .where(matching([{ uid: namespaceUid, only }], filter))
    .$if(Boolean(cursor), (query) =>
      query.where(sql<boolean>`(created_at, id) < (select created_at, id from approvals where id = ${cursor})`),
    )
    .orderBy("created_at", "desc")
    .orderBy("id", "desc")
    .limit(limit + 1)
    .execute();
  const items = rows.slice(0, limit).map((row) => show(store.keyring, row));
  return { items, next: (rows.length > limit && items.at(-1)?.id) || null };
}

function show(keyring: Keyring, row: Shown): Approval {
  return {
    id: row.id,
    namespace: row.namespace,
    sandbox: row.sandbox,
    user: row.user_name,
    session: row.session,
    ...keyring.open<Details>(row.details, `approvals/${row.id}`),
    grantable: row.scopes !== null,
    state: (row.decision?.toLowerCase() ?? "pending") as State,
    decision: row.decision,
    decidedVia: row.decided_via,
    decidedBy: row.decided_by,
    reason: row.reason,
    grant: row.grant_id,
    createdAt: row.created_at.toISOString(),
    expiresAt: row.expires_at.toISOString(),
    decidedAt: row.decided_at?.toISOString() ?? null,
    consumedAt: row.consumed_at?.toISOString() ?? null,
    ...row.status,
  };
}

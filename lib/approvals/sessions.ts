import { randomUUID } from "node:crypto";
import { type RawBuilder, sql } from "kysely";
import type { TargetRef } from "../../crds/gated-action-policy.ts";
import { type Database, storable } from "../store/database.ts";
import { prepared } from "../store/prepared.ts";
import type { Store } from "../store/store.ts";
import { formatTarget } from "./approval.ts";
import type { Asker } from "./request.ts";

export interface Session {
  id: string;
  user: string;
  preApproved: TargetRef[];
  expiresAt: Date | null;
}

export interface SessionRef {
  id: string;
  key: string;
}

const UNEXPIRED = sql<boolean>`(sessions.expires_at is null or sessions.expires_at > now())`;

/** Whether a row's session goes on. A sandbox's own session has no row: it ends with the sandbox, whose UID is never reused. */
export function inLiveSession(table: "approvals" | "grants"): RawBuilder<boolean> {
  const key = sql.ref(`${table}.session_key`);
  return sql`(${key} like 'pod:%' or exists (select from sessions where sessions.key = ${key} and ${UNEXPIRED}))`;
}

const FIND_SESSION = prepared<Required<Pick<Asker, "namespaceUid" | "sessionTag" | "user">>, SessionRef>(
  "find_session",
  (value, db) =>
    db
      .selectFrom("sessions")
      .select(["id", "key"])
      .where("namespace_uid", "=", value("namespaceUid"))
      .where("id", "=", value("sessionTag"))
      .where("user_name", "=", value("user"))
      .where(UNEXPIRED),
);

/** The session that a request belongs to, or undefined if its tag names no live session of the sandbox's user. */
export async function sessionOf({ db, keyring }: Store, asker: Asker): Promise<SessionRef | undefined> {
  const { namespaceUid, sandboxUid, user, sessionTag } = asker;
  if (sessionTag === undefined) return { id: `pod:${sandboxUid}`, key: `pod:${keyring.digest([sandboxUid, user])}` };
  if (user === undefined || storable(user) !== user || storable(sessionTag) !== sessionTag) return undefined;
  return (await FIND_SESSION(db, { namespaceUid, sessionTag, user })).rows[0];
}

/** Creates or replaces a session. It keeps its grants and approvals only if it was live and its user is the same. */
export async function putSession(db: Database, namespaceUid: string, session: Session, by?: string): Promise<void> {
  const fields = {
    user_name: session.user,
    pre_approved: session.preApproved.map(formatTarget),
    expires_at: session.expiresAt,
    put_by: by === undefined ? null : storable(by),
  };
  const key = sql<string>`
    case when sessions.user_name = excluded.user_name and ${UNEXPIRED} then sessions.key else excluded.key end`;
  await db
    .insertInto("sessions")
    .values({ namespace_uid: namespaceUid, id: session.id, key: randomUUID(), ...fields })
    .onConflict((conflict) => conflict.columns(["namespace_uid", "id"]).doUpdateSet({ key, ...fields }))
    .execute();
}

export async function deleteSession(db: Database, namespaceUid: string, id: string): Promise<void> {
  await db.deleteFrom("sessions").where("namespace_uid", "=", namespaceUid).where("id", "=", id).execute();
}

export async function pruneSessions(db: Database): Promise<void> {
  await db.deleteFrom("sessions").where(sql<boolean>`not ${UNEXPIRED}`).execute();
}

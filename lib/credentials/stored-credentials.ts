import { sql } from "kysely";
import { NAMESPACE_TOPIC } from "../approvals/announce.ts";
import { formatTarget } from "../approvals/approval.ts";
import { type Database, fromNow, NOW, type Row, storable } from "../store/database.ts";
import type { Keyring } from "../store/keyring.ts";
import { markErased } from "../store/namespaces.ts";
import { nextRevision, REVISION_TOPIC, revise } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import { type Owner, ownerKey, type UserCredential } from "./credential.ts";

const TOMBSTONE_MS = 10 * 60_000;
const ENDED_MS = 30 * 24 * 60 * 60_000;
export const NO_LEASE = { lease: null, lease_until: null };

export type CredentialRow = Pick<Row<"user_credentials">, "owner" | "credential" | "revision">;

function sealCredential(keyring: Keyring, owner: string, credential: UserCredential): Buffer {
  return keyring.seal(credential, `user_credentials/${owner}`);
}

/** Undefined for an emptied row, and for a damaged one, which is logged. */
export function openCredential({ keyring, log }: Store, row: CredentialRow): UserCredential | undefined {
  try {
    return row.credential ? keyring.open(row.credential, `user_credentials/${row.owner}`) : undefined;
  } catch (error) {
    log.error({ event: "row_unreadable", reason: (error as Error).message });
    return undefined;
  }
}

/** Stores a credential in place of any earlier one, unless `check` throws. Returns the revision. */
export async function putCredential(
  store: Store,
  owner: Owner,
  credential: UserCredential,
  check?: (db: Database) => Promise<void>,
): Promise<number> {
  const { namespaceUid, user, target } = owner;
  const key = ownerKey(owner);
  const written = await revise(store, async (db, revision) => {
    await check?.(db);
    const sealed = sealCredential(store.keyring, key, credential);
    const content = {
      credential: sealed,
      revision,
      connection_revision: revision,
      changed_at: NOW,
      wanted_scopes: [],
      ended_because: null,
      ...NO_LEASE,
    };
    await db
      .insertInto("user_credentials")
      .values({ owner: key, namespace_uid: namespaceUid, user_name: user, target: formatTarget(target), ...content })
      .onConflict((conflict) => conflict.column("owner").doUpdateSet(content))
      .execute();
    return revision;
  });
  store.bus.publish(NAMESPACE_TOPIC, namespaceUid);
  return written;
}

/** Replaces or ends a credential only if it is still at `seen`, so that it undoes no disconnect and no new connect. */
export async function swapCredential(
  store: Store,
  owner: Owner,
  seen: number,
  next: UserCredential | { endedBecause: string },
): Promise<CredentialRow | undefined> {
  const key = ownerKey(owner);
  const revision = sql<number>`(select latest from next)`;
  const ends = "endedBecause" in next;
  const content = ends
    ? { credential: null, ended_because: storable(next.endedBecause), connection_revision: revision, changed_at: NOW }
    : { credential: sealCredential(store.keyring, key, next) };
  // One statement, since a refreshed token exists nowhere else until the database has it.
  await store.db
    .with("next", nextRevision)
    .updateTable("user_credentials")
    .set({ revision, ...content, ...NO_LEASE })
    .where("owner", "=", key)
    .where("revision", "=", seen)
    .execute();
  store.bus.publish(REVISION_TOPIC, "");
  if (ends) store.bus.publish(NAMESPACE_TOPIC, owner.namespaceUid);
  return store.db.selectFrom("user_credentials").selectAll().where("owner", "=", key).executeTakeFirst();
}

export interface Erased {
  revision: number;
  /** By "Kind/name". */
  credentials: Map<string, UserCredential>;
}

/** Erases a user's credential for one target, or for all, and the attempts that could bring one back. */
export async function eraseCredentials(store: Store, owner: Omit<Owner, "target"> & Partial<Owner>): Promise<Erased> {
  const { namespaceUid, user, target } = owner;
  const like = sql`user_name = ${user} and ${target ? sql`target = ${formatTarget(target)}` : sql`true`}`;
  const theirs = sql<boolean>`namespace_uid = ${namespaceUid} and ${like}`;
  const erased = await revise(store, async (db, revision) => {
    const credentials = await readCredentials({ ...store, db }, namespaceUid, user);
    await db.deleteFrom("oauth_attempts").where(theirs).execute();
    const rows = await db
      .updateTable("user_credentials")
      .set({ credential: null, revision, connection_revision: revision, changed_at: NOW, ...NO_LEASE })
      .where(theirs)
      .where("credential", "is not", null)
      .returning("target")
      .execute();
    await db.updateTable("user_credentials").set({ ended_because: null }).where(theirs).execute();
    await markErased(db, "user_credentials", namespaceUid, like);
    const gone = [...credentials].filter(([name]) => rows.some((row) => row.target === name));
    return { revision, credentials: new Map(gone.map(([name, { credential }]) => [name, credential])) };
  });
  store.bus.publish(NAMESPACE_TOPIC, namespaceUid);
  return erased;
}

export interface Connection {
  credential: UserCredential;
  since: Date;
  wantedScopes: string[];
}

/** A user's credentials, by "Kind/name". */
export async function readCredentials(
  store: Store,
  namespaceUid: string,
  user: string,
): Promise<Map<string, Connection>> {
  const rows = await store.db
    .selectFrom("user_credentials")
    .selectAll()
    .where("namespace_uid", "=", namespaceUid)
    .where("user_name", "=", user)
    .execute();
  return new Map(
    rows.flatMap((row) => {
      const credential = openCredential(store, row);
      return credential ? [[row.target, { credential, since: row.changed_at, wantedScopes: row.wanted_scopes }]] : [];
    }),
  );
}

export interface Ending {
  at: string;
  why: string;
}

/** The connections of a user that the gate has had to end, by "Kind/name". */
export async function readEndings(db: Database, namespaceUid: string, user: string): Promise<Map<string, Ending>> {
  const rows = await db
    .selectFrom("user_credentials")
    .select(["target", "changed_at", "ended_because"])
    .where("namespace_uid", "=", namespaceUid)
    .where("user_name", "=", user)
    .where("credential", "is", null)
    .execute();
  return new Map(
    rows.flatMap(({ target, changed_at, ended_because: why }) =>
      why ? [[target, { at: changed_at.toISOString(), why }]] : [],
    ),
  );
}

/** Deletes emptied rows, and lapsed attempts and registrations. Only a replica that has missed one reads all again. */
export async function pruneCredentials(db: Database): Promise<void> {
  for (const table of ["oauth_attempts", "oauth_clients"] as const) {
    await db.deleteFrom(table).where("expires_at", "<", NOW).execute();
  }
  await db.transaction().execute(async (db) => {
    // The counter first, as every writer takes it.
    await sql`select from revision for update`.execute(db);
    await sql`
      with gone as (
        delete from user_credentials where credential is null and changed_at < ${fromNow(-TOMBSTONE_MS)}
          and (ended_because is null or changed_at < ${fromNow(-ENDED_MS)}) returning revision)
      update revision set pruned = greatest(pruned, (select max(revision) from gone))`.execute(db);
  });
}

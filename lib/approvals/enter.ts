// Finds the approval that a request waits on, or writes one.
import { randomUUID } from "node:crypto";
import { type Insertable, sql } from "kysely";
import { type Database, storable, type Tables } from "../store/database.ts";
import type { Keyring } from "../store/keyring.ts";
import type { Store } from "../store/store.ts";
import { ANNOUNCED, announce } from "./announce.ts";
import { type Details, formatTarget } from "./approval.ts";
import { keepBody } from "./bodies.ts";
import { UNCONSUMED } from "./consume.ts";
import { principals, requirements } from "./deciders.ts";
import { approveCovered, expireLapsed, OPEN, withId } from "./record-decision.ts";
import type { ApprovalRequest } from "./request.ts";
import type { SessionRef } from "./sessions.ts";

// An approval outlives its client, so a sandbox that asks and leaves could fill the database and the inbox.
/**
 * @limit approvals :: A sandbox's pending approvals, over all replicas :: {MAX_PENDING}, with {MAX_BODY_BYTES} of
 * bodies :: 429 `pending_approvals`
 */
const MAX_PENDING = 256;
const MAX_BODY_BYTES = 128 * 1024 * 1024;

export class BacklogFull extends Error {}
export class Unpaid extends Error {}

export function unlessUnpaid<T>(written: Promise<T>): Promise<T | undefined> {
  return written.catch((error: unknown) => (error instanceof Unpaid ? undefined : Promise.reject(error)));
}

export interface Entry {
  asked: ApprovalRequest;
  session: SessionRef;
  deadline: Date;
  tickets: string[];
  waiter: string;
}

type NewRow = Omit<Insertable<Tables["approvals"]>, "details" | "deciders">;

/** Returns the approval's id, or undefined after losing a race with an identical request: try again. */
export async function enter(store: Store, entry: Entry): Promise<string | undefined> {
  const row = { ...rowFor(store.keyring, entry), expires_at: entry.deadline };
  return (await join(store, row)) ?? unlessUnpaid(insert(store, row, entry.asked));
}

/**
 * Joins an identical request's approval if it is open, or if a person has decided it and no client has heard yet.
 * What a grant approved is not kept for a retry, which that grant covers anew if it still holds.
 */
async function join(store: Store, row: NewRow): Promise<string | undefined> {
  const identical = sql<boolean>`
    namespace_uid = ${row.namespace_uid} and sandbox_uid = ${row.sandbox_uid}
    and session_key = ${row.session_key} and fingerprint = ${row.fingerprint}`;
  await expireLapsed(store, identical);
  const oldest = store.db
    .selectFrom("approvals")
    .select("id")
    .where(identical)
    .where(sql<boolean>`(decision is null and ${OPEN} or decided_via = 'USER' and ${UNCONSUMED})`)
    .orderBy("created_at")
    .limit(1);
  const joined = await store.db
    .updateTable("approvals")
    .set({
      calls: sql`calls || ${row.calls}::text[]`,
      waiters: sql`array(select distinct unnest(waiters || ${row.waiters}::text[]))`,
    })
    .where("id", "=", oldest)
    .returning("id")
    .executeTakeFirst();
  return joined?.id;
}

async function insert(store: Store, row: NewRow, asked: ApprovalRequest): Promise<string | undefined> {
  if ((await asked.payment?.admit()) === false) {
    // An identical request may have taken the last of the room.
    const joined = await join(store, row);
    if (joined) return joined;
    throw new BacklogFull();
  }
  const { wholeBody } = asked;
  const { details, deciders } = await shownFor(store.keyring, row.id, asked);
  // In one transaction, so that nobody is shown a card for a request that a grant covers.
  const written = await store.db.transaction().execute(async (db) => {
    const requested = await db
      .insertInto("approvals")
      .values({ ...row, details, deciders: sql`${JSON.stringify(deciders)}::text::jsonb` })
      .onConflict((conflict) => conflict.doNothing())
      .returning(ANNOUNCED)
      .execute();
    const covered = await approveCovered(db, withId(row.id));
    if (requested.length > covered.length) {
      await checkBacklog(db, asked);
      if (wholeBody) await keepBody(db, store.keyring, row.id, wholeBody);
    }
    if (requested.length > 0 && asked.payment?.pay() === false) throw new Unpaid();
    return [...requested, ...covered];
  });
  announce(store, written);
  if (written.length === 0) return undefined;
  // A grant made during the transaction and this row have not seen each other.
  if (written.length === 1) announce(store, await approveCovered(store.db, withId(row.id)));
  return row.id;
}

/** What people see of a new approval, and who they are. */
export async function shownFor(
  keyring: Keyring,
  id: string,
  asked: ApprovalRequest,
): Promise<{ details: Uint8Array; deciders: string[][] }> {
  const { target, request, user = null } = asked;
  const actions = asked.actions.map(({ scope: _, ...shown }) => shown);
  const shown: Details = { target, actions, request, card: await asked.card() };
  return {
    details: keyring.seal(shown, `approvals/${id}`),
    deciders: requirements({ user, actions }, false).map((any) => principals(any).map(storable)),
  };
}

export function rowFor(
  keyring: Keyring,
  { asked, session, tickets, waiter }: Omit<Entry, "deadline">,
): Omit<NewRow, "expires_at"> {
  const { target, actions, request } = asked;
  const needed = actions.filter(({ policy }) => policy === "ASK");
  const [strictest] = needed;
  if (!strictest) throw new Error("A request for approval needs an action whose policy is ASK.");
  const grantable = needed.every((action) => action.grantable);
  const rules = actions.map((a) => [a.id, a.policy, a.rule, a.approvers, a.grantable, a.scope, a.resources]);
  // A request that names no resource gets a narrow scope too, since its action may name one in another request.
  const parts = needed.flatMap(({ scope, rule, approvers, resources }) =>
    (resources?.length ? resources : [null]).map((resource) => ({ wide: [scope, rule, approvers], resource })),
  );
  return {
    id: randomUUID(),
    namespace: asked.namespace,
    namespace_uid: asked.namespaceUid,
    sandbox: storable(asked.sandbox),
    sandbox_uid: asked.sandboxUid,
    user_name: asked.user === undefined ? null : storable(asked.user),
    session: session.id,
    session_key: session.key,
    target: formatTarget(target),
    action: storable(strictest.id),
    rule: strictest.rule,
    method: storable(request.method),
    host: URL.parse(request.url)?.hostname ?? null,
    fingerprint: keyring.digest([asked.fingerprint, formatTarget(target), rules]),
    scopes: grantable ? parts.map(({ wide }) => keyring.digest(wide)) : null,
    narrow_scopes: grantable ? parts.map(({ wide, resource }) => keyring.digest([...wide, resource])) : null,
    // A session approves a target in advance, and not a floor, the wider ones around it, or a tool that it has changed.
    pre_approvable:
      grantable &&
      target.kind !== "ClusterActionPolicy" &&
      needed.every(
        (action) => action.approvers.length === 0 && !action.target && !action.change && !action.afterHistory,
      ),
    calls: tickets,
    waiters: [waiter],
  };
}

/** Call it once the new approval is written, in the same transaction. */
async function checkBacklog(db: Database, { namespaceUid, sandboxUid, wholeBody }: ApprovalRequest): Promise<void> {
  const { rows } = await sql<{ full: boolean }>`
    select count(distinct approvals.id) > ${MAX_PENDING}
      or coalesce(sum(octet_length(content)), 0) + ${wholeBody?.length ?? 0} > ${MAX_BODY_BYTES} as "full"
    from approvals left join approval_bodies on approval_id = approvals.id
    where namespace_uid = ${namespaceUid} and sandbox_uid = ${sandboxUid}
      and decision is null and expires_at > now()`.execute(db);
  if (rows[0]?.full) throw new BacklogFull();
}

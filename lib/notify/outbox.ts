// The notifications that have yet to be sent. Every change is a conditional write, so any number of replicas may share it.
import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import { OUTCOME } from "../approvals/settle.ts";
import { type Database, fromNow, type Row } from "../store/database.ts";
import { prepared } from "../store/prepared.ts";
import type { Outcome } from "../store/tables/approvals.ts";
import { type Channel, hears } from "./channel.ts";

const BATCH_ROWS = 200;
/** For how long a notification is tried. */
export const PATIENCE_MS = 24 * 60 * 60 * 1000;
/** Longer than a call can take. If its holder dies, another replica sends it after this. */
const LEASE_MS = 60_000;

/** In the order in which one approval's are sent. */
const TYPES = ["approval.requested", "approval.decided", "approval.settled"] as const;
export type EventType = (typeof TYPES)[number];

export interface Notification {
  id: string;
  type: EventType;
  approval_id: string;
  namespace: string;
  namespace_uid: string;
  /** As it was when this was queued. */
  outcome: Outcome | null;
  /** Counts the one that is being made. */
  attempts: number;
  /** Whether this is the last. */
  overdue: boolean;
}

interface Change
  extends Pick<Row<"approvals">, "id" | "namespace" | "namespace_uid" | "decision" | "decided_via" | "outcome"> {
  notified: number;
  recent: boolean;
}

function eventsOf({ notified, decision, decided_via, outcome, recent }: Change, { kind }: Channel): EventType[] {
  const opened: EventType[] = notified === 0 ? ["approval.requested"] : [];
  if (!decision) return opened;
  if (!recent) return [];
  if (kind === "webhook") return notified === 2 ? ["approval.settled"] : [...opened, "approval.decided"];
  // One grant may release hundreds, so Slack hears only what came of a person's own yes.
  if (decided_via !== "USER") return [];
  return notified === 2 ? ["approval.settled"] : outcome?.state === "awaiting_retry" ? ["approval.decided"] : [];
}

const UNTOLD_OUTCOME = sql`notified = 2 and outcome is not null`;
/** In the order of their small indexes, or a planner that expects many would read the whole table for none. */
const UNTOLD = sql`
  (select id from approvals_to_notify order by id limit ${sql.lit(BATCH_ROWS)}) union all
  (select id from approvals where ${UNTOLD_OUTCOME} order by id limit ${sql.lit(BATCH_ROWS)}) limit ${sql.lit(BATCH_ROWS)}`;

const ANY_UNTOLD = prepared("any_untold", () => sql`select where exists (${UNTOLD})`);

// The second condition is asked again of a row that another replica has queued meanwhile.
const LOCK_UNTOLD = prepared(
  "lock_untold",
  () => sql<Change>`
    select id, namespace, namespace_uid, notified, decision, decided_via, ${OUTCOME} as outcome,
      decided_at > ${fromNow(sql.lit(-PATIENCE_MS))} as recent
    from approvals where id = any (array(${UNTOLD}))
      and (notified < (case when decision is null then 1 else 2 end) or ${UNTOLD_OUTCOME})
    for no key update skip locked`,
);

/** Queues what has happened to approvals since the last call. The approvals table is the source, so a request writes nothing more. */
export async function fillOutbox(db: Database, channels: () => Channel[]): Promise<void> {
  while ((await ANY_UNTOLD(db, {})).rows.length > 0) {
    const taken = await db.transaction().execute(async (tx) => {
      const { rows: changes } = await LOCK_UNTOLD(tx, {});
      const all = channels();
      const queued = changes.flatMap((change) =>
        all
          .filter((channel) => hears(channel, change))
          .flatMap((channel) =>
            eventsOf(change, channel).map((type) => ({
              id: randomUUID(),
              channel: channel.id,
              approval_id: change.id,
              type,
              outcome: change.outcome,
            })),
          ),
      );
      await sql`
        insert into notifications (id, channel, approval_id, type, outcome) select id, channel, approval_id, type, outcome
        from jsonb_populate_recordset(null::notifications, ${JSON.stringify(queued)}::text::jsonb)`.execute(tx);
      await sql`
        update approvals set notified = case when decision is null then 1 when notified = 2 then 3 else 2 end
        where id = any(${changes.map(({ id }) => id)}::text[])`.execute(tx);
      return changes.length;
    });
    if (taken === 0) return;
  }
}

/** A decision is not sent before the request that it decides, nor an outcome before either. */
const READY = sql`due_at <= now() and not exists (
  select from notifications earlier
  where (earlier.channel, earlier.approval_id) = (notifications.channel, notifications.approval_id)
    and (array_position(${[...TYPES]}::text[], earlier.type), earlier.created_at)
      < (array_position(${[...TYPES]}::text[], notifications.type), notifications.created_at))`;

const DUE = prepared(
  "due_channels",
  () => sql<{ channel: string }>`select distinct channel from notifications where ${READY}`,
);

export async function dueChannels(db: Database): Promise<Set<string>> {
  const { rows } = await DUE(db, {});
  return new Set(rows.map(({ channel }) => channel));
}

/** Takes a channel's next notification, which no other replica then sees until the lease ends. */
export async function claim(db: Database, channel: string): Promise<Notification | undefined> {
  const { rows } = await sql<Notification>`
    update notifications taken set attempts = attempts + 1, due_at = ${fromNow(LEASE_MS)} from approvals
    where approvals.id = approval_id and taken.id = (select id from notifications
      where channel = ${channel} and ${READY} order by due_at limit 1 for update skip locked)
    returning taken.id, type, taken.outcome, approval_id, namespace, namespace_uid, attempts,
      taken.created_at < ${fromNow(-PATIENCE_MS)} as overdue`.execute(db);
  return rows[0];
}

export async function postpone(db: Database, { id, attempts }: Notification, ms: number): Promise<void> {
  await sql`update notifications set due_at = ${fromNow(ms)} where id = ${id} and attempts = ${attempts}`.execute(db);
}

export async function finish(db: Database, { id }: Notification): Promise<void> {
  await sql`delete from notifications where id = ${id}`.execute(db);
}

/** Deletes what no channel has claimed, because its Secret has gone. */
export async function pruneOutbox(db: Database): Promise<void> {
  await sql`delete from notifications where due_at < ${fromNow(-PATIENCE_MS)}`.execute(db);
}

/** How many approvals of the same sandbox were opened before this one, and still wait. */
export async function waitingBefore(db: Database, { approval_id }: Notification): Promise<number> {
  const { rows } = await sql<{ count: number }>`
    select count(*)::int from approvals own join approvals other using (namespace_uid, sandbox_uid)
    where own.id = ${approval_id} and other.decision is null and other.expires_at > now()
      and (other.created_at, other.id) < (own.created_at, own.id)`.execute(db);
  return rows[0]?.count ?? 0;
}

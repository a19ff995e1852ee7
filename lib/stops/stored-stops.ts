// Stops in the database. A row outlasts its resume, so a replica that misses one knows that the database has lost it.
import { randomUUID } from "node:crypto";
import { type RawBuilder, sql } from "kysely";
import { idMaker } from "../audit/rows.ts";
import type { Tenant } from "../policy/model/config.ts";
import { type Database, NOW, type Row, storable } from "../store/database.ts";
import { revise } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import type { EgressRecord } from "../store/tables/audit.ts";
import { endStopped } from "./end-stopped.ts";
import type { Stop, Subject } from "./stop.ts";

/** Every replica holds them all in memory. The platform's, and that of a whole namespace, always have room. */
const MAX_STOPS = 1000;

export class TooManyStops extends Error {}

export type StopRow = Row<"stops">;

/** Who stops or resumes, how and why. */
export interface Act {
  by: string | null;
  via: Stop["via"];
  reason?: string;
}

type Place = Pick<Tenant, "uid" | "name">;

const nextId = idMaker();

export function shownStop(row: StopRow): Stop {
  const { id, namespace, kind, names, via, platform, stopped_by: by, reason } = row;
  const stoppedAt = row.stopped_at.toISOString();
  return { id, namespace, kind, name: names[0] ?? null, via, platform, by, reason, stoppedAt };
}

const named = ({ kind, names }: Subject): RawBuilder<boolean> =>
  sql`(kind = ${kind} and (kind = 'namespace' or names && ${names.map(storable)}::text[]))`;

/** Those in force, newest first. */
export function listStops(db: Database, namespaceUid: string, subject?: Subject): Promise<StopRow[]> {
  const query = db.selectFrom("stops").selectAll().where("namespace_uid", "=", namespaceUid);
  return (subject ? query.where(named(subject)) : query)
    .where("resumed_at", "is", null)
    .orderBy("stopped_at", "desc")
    .orderBy("id")
    .execute();
}

function recordOf(event: "stop" | "resume", row: StopRow, { by, via, reason }: Act): EgressRecord {
  return {
    event,
    namespace: row.namespace,
    ...(row.kind !== "namespace" && { [row.kind]: row.names[0] }),
    stop: row.id,
    detail: via === "label" ? via : undefined,
    decidedBy: by === null ? undefined : storable(by),
    decisionReason: reason && storable(reason),
  };
}

/** In the transaction of the change itself, so that neither is without the other. */
async function audit(db: Database, namespace_uid: string, record: EgressRecord, time = new Date()): Promise<void> {
  await db
    .insertInto("audit")
    .values({ id: nextId(time), namespace_uid, time, record: sql`${JSON.stringify(record)}::text::jsonb` })
    .execute();
}

const actOf = ({ stopped_by: by, via, reason }: StopRow): Act => ({ by, via, reason: reason ?? undefined });

/** A repeat changes nothing but the names. A platform's stop stands beside a tenant's, so that each has its own end. */
export async function stop(
  store: Store,
  tenant: Place,
  subject: Subject,
  act: Act & { platform: boolean },
): Promise<{ row: StopRow; revision: number }> {
  const { by, via, platform, reason } = act;
  const made = await revise(store, async (db, revision) => {
    const standing = await listStops(db, tenant.uid, subject);
    const same = standing.find((row) => row.via === via && (row.platform === platform || by === null));
    const names = [...new Set([...(same?.names ?? []), ...subject.names.map(storable)])];
    if (same) {
      await db.updateTable("stops").set({ names, revision }).where("id", "=", same.id).execute();
      return { row: { ...same, names }, revision, isNew: false };
    }
    if (!platform && subject.kind !== "namespace" && (await listStops(db, tenant.uid)).length >= MAX_STOPS)
      throw new TooManyStops(`${tenant.name} has ${MAX_STOPS} stops. Resume some, or stop the whole namespace.`);
    const place = { namespace_uid: tenant.uid, namespace: tenant.name, kind: subject.kind, names };
    const cause = { via, platform, stopped_by: by && storable(by), reason: reason ? storable(reason) : null };
    const row = await db
      .insertInto("stops")
      .values({ id: randomUUID(), ...place, ...cause, revision })
      .returningAll()
      .executeTakeFirstOrThrow();
    await audit(db, tenant.uid, recordOf("stop", row, act));
    await endPreApprovals(db, row);
    return { row, revision, isNew: true };
  });
  if (made.isNew) store.log.warn(recordOf("stop", made.row, act));
  // After the commit, since a decision that was under way has not seen the stop.
  await endStopped(store, made.row);
  return made;
}

/** A session is a user's, and may span sandboxes that go on. */
async function endPreApprovals(db: Database, { namespace_uid, kind, names }: StopRow): Promise<void> {
  if (kind === "sandbox") return;
  const sessions = db.updateTable("sessions").set({ pre_approved: [] }).where("namespace_uid", "=", namespace_uid);
  await (kind === "user" ? sessions.where("user_name", "in", names) : sessions).execute();
}

/** Lifts these very stops, so that one which was made meanwhile stays. Resolves to the revision. */
export async function resume(store: Store, rows: StopRow[], act: Act): Promise<number> {
  // Whatever a stop has only held back, because its writer died or lost a race, must not come to life again.
  for (const row of rows) await endStopped(store, row);
  const { records, revision } = await revise(store, async (db, revision) => {
    const lifted = await db
      .updateTable("stops")
      .set({ resumed_at: NOW, revision })
      .where(sql<boolean>`id = any (${rows.map(({ id }) => id)}::uuid[]) and resumed_at is null`)
      .returningAll()
      .execute();
    for (const row of lifted) await audit(db, row.namespace_uid, recordOf("resume", row, act));
    return { records: lifted.map((row) => recordOf("resume", row, act)), revision };
  });
  for (const record of records) store.log.warn(record);
  return revision;
}

/** Writes stops back that a database has lost by going back in time. */
export async function restoreStops(store: Store, rows: StopRow[]): Promise<void> {
  await revise(store, async (db, revision) => {
    for (const row of rows) {
      const { numInsertedOrUpdatedRows: inserted } = await db
        .insertInto("stops")
        .values({ ...row, revision })
        .onConflict((conflict) => conflict.doNothing())
        .executeTakeFirstOrThrow();
      if (!inserted) continue;
      await audit(db, row.namespace_uid, recordOf("stop", row, actOf(row)), row.stopped_at);
      await endPreApprovals(db, row);
    }
  });
  store.log.warn({ event: "stops_restored", stops: rows.map(({ id }) => id) });
  for (const row of rows) await endStopped(store, row);
}

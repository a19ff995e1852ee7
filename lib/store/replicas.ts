import { sql } from "kysely";
import { type Database, fromNow, NOW } from "./database.ts";

/** A record that has missed several heartbeats may be that of a process that has died. */
const FRESH_MS = 30_000;

export interface Replica {
  name: string;
  /** The version of each configuration that the replica serves. */
  serving: Record<string, string>;
  /** The revision of the stored state that it acts on. */
  revision: number;
  followsStops: boolean;
  /** The time since its last report. */
  ageMs: number;
}

export function recordReplica(db: Database, name: string, serving: Record<string, string>): Promise<void> {
  return record(db, name, { serving: JSON.stringify(serving) });
}

export function recordRevision(db: Database, name: string, revision: number): Promise<void> {
  return record(db, name, { revision, follows_stops: true });
}

async function record(
  db: Database,
  name: string,
  news: { serving?: string; revision?: number; follows_stops?: true },
): Promise<void> {
  const report = { ...news, seen_at: NOW };
  await db
    .insertInto("replicas")
    .values({ name, serving: "{}", ...report })
    .onConflict((conflict) => conflict.column("name").doUpdateSet(report))
    .execute();
}

export function listReplicas(db: Database): Promise<Replica[]> {
  const age = sql<number>`greatest(0, extract(epoch from now() - seen_at) * 1000)::float8`;
  return db
    .selectFrom("replicas")
    .select(["name", "serving", sql<number>`revision::float8`.as("revision"), age.as("ageMs")])
    .select("follows_stops as followsStops")
    .orderBy("name")
    .execute();
}

export const freshReplicas = async (db: Database): Promise<Replica[]> =>
  (await listReplicas(db)).filter(({ ageMs }) => ageMs < FRESH_MS);

export async function forgetReplica(db: Database, name: string): Promise<void> {
  await db.deleteFrom("replicas").where("name", "=", name).execute();
}

export async function forgetReplicas(db: Database, olderThanMs: number): Promise<void> {
  await db.deleteFrom("replicas").where("seen_at", "<", fromNow(-olderThanMs)).execute();
}

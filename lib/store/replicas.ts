import { type JSONColumnType, sql } from "kysely";
import { type Database, fromNow, NOW } from "./database.ts";

export interface ReplicasTable {
  name: string;
  serving: JSONColumnType<Record<string, string>>;
  seen_at: Date;
}

export interface Replica {
  name: string;
  /** The version of each configuration that the replica serves. */
  serving: Record<string, string>;
  /** The time since its last report. */
  ageMs: number;
}

export async function recordReplica(db: Database, name: string, serving: Record<string, string>): Promise<void> {
  const report = { serving: JSON.stringify(serving), seen_at: NOW };
  await db
    .insertInto("replicas")
    .values({ name, ...report })
    .onConflict((conflict) => conflict.column("name").doUpdateSet(report))
    .execute();
}

export function listReplicas(db: Database): Promise<Replica[]> {
  const age = sql<number>`greatest(0, extract(epoch from now() - seen_at) * 1000)::float8`;
  return db
    .selectFrom("replicas")
    .select(["name", "serving", age.as("ageMs")])
    .orderBy("name")
    .execute();
}

export async function forgetReplicas(db: Database, olderThanMs: number): Promise<void> {
  await db.deleteFrom("replicas").where("seen_at", "<", fromNow(-olderThanMs)).execute();
}

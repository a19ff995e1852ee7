import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table stops (
      id uuid primary key,
      namespace_uid text not null,
      namespace text not null,
      kind text not null,
      names text[] not null,
      via text not null,
      platform boolean not null,
      stopped_by text,
      reason text,
      stopped_at timestamptz not null default now(),
      resumed_at timestamptz,
      revision bigint not null
    )`.execute(db);
  await sql`create index stops_in_force on stops (namespace_uid) where resumed_at is null`.execute(db);
  await sql`create index stops_by_revision on stops (revision)`.execute(db);
  await sql`alter table replicas add column follows_stops boolean not null default false`.execute(db);
  await sql`alter table sessions add column put_by text`.execute(db);
}

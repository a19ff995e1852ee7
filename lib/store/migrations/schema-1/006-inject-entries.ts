import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table inject_entries (
      owner text primary key,
      namespace_uid text not null,
      sandbox text not null,
      entries bytea not null,
      revision bigint not null,
      missing_since timestamptz
    )`.execute(db);
  await sql`create index inject_entries_by_sandbox on inject_entries (namespace_uid, sandbox)`.execute(db);
  await sql`create index inject_entries_by_revision on inject_entries (revision, owner)`.execute(db);
  await sql`
    create table revision (
      only_row boolean primary key default true check (only_row),
      latest bigint not null default 0,
      pruned bigint not null default 0
    )`.execute(db);
  await sql`insert into revision default values`.execute(db);
  await sql`
    create table sightings (
      id uuid primary key,
      pod_uids text[] not null,
      identity text not null,
      seen_by text[] not null default '{}',
      asked_at timestamptz not null default now()
    )`.execute(db);
  await sql`alter table replicas add column revision bigint not null default 0`.execute(db);
}

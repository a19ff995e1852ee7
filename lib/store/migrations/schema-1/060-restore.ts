import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table schema_state (
      only_row boolean primary key default true check (only_row),
      version int not null,
      written_by text not null
    )`.execute(db);
  await sql`insert into schema_state values (true, 1, pg_current_xact_id()::xid::text)`.execute(db);
  await sql`
    create table namespaces (
      uid text primary key,
      name text not null,
      installation text not null,
      first_uid text,
      missing_since timestamptz,
      checked_at timestamptz not null default now()
    )`.execute(db);
  await sql`
    insert into namespaces (uid, name, installation)
    select uid, coalesce((select namespace from approvals where namespace_uid = uid limit 1), ''), '' from (
      select namespace_uid from user_credentials union select namespace_uid from inject_entries
      union select namespace_uid from oauth_clients union select namespace_uid from seeded_apps
      union select namespace_uid from sessions union select namespace_uid from approvals
      union select namespace_uid from usage union select namespace_uid from tallies) known (uid)`.execute(db);
}

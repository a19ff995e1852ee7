import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table grants (
      id text primary key,
      namespace_uid text not null,
      session text not null,
      session_key text not null,
      user_name text,
      target text not null,
      actions text[] not null,
      scopes text[] not null,
      approval_id text not null,
      granted_by text not null,
      created_at timestamptz not null default now(),
      expires_at timestamptz not null
    )`.execute(db);
  await sql`create index grants_by_session on grants (namespace_uid, session_key)`.execute(db);
}

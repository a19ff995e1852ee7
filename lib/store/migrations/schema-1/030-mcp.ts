import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table mcp_continuations (
      id bigint generated always as identity primary key,
      key text not null,
      questions text[] not null,
      approval_id text not null,
      expires_at timestamptz not null
    )`.execute(db);
  await sql`create index mcp_continuations_by_key on mcp_continuations (key)`.execute(db);
  await sql`
    create table mcp_replies (
      id bigint generated always as identity primary key,
      stream text not null,
      sandbox_uid text not null,
      replies bytea not null,
      expires_at timestamptz not null
    )`.execute(db);
}

import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table sign_ins (
      digest text primary key,
      kind text not null check (kind in ('link', 'session')),
      namespace_uid text,
      user_name text,
      identity bytea not null,
      expires_at timestamptz not null
    )`.execute(db);
  await sql`create index sign_ins_by_expiry on sign_ins (expires_at)`.execute(db);

  await sql`alter table approvals add column deciders jsonb not null default '[[]]'`.execute(db);
  await sql`create index approvals_by_user on approvals (namespace_uid, user_name, created_at)`.execute(db);
  await sql`create index audit_by_user on audit (namespace_uid, (record ->> 'user'), id)`.execute(db);

  await sql`
    create table approval_bodies (
      id text primary key,
      approval_id text not null references approvals on delete cascade,
      content bytea not null
    )`.execute(db);
  await sql`create index approval_bodies_by_approval on approval_bodies (approval_id)`.execute(db);
}

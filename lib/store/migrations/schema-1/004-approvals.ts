import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table approvals (
      id text primary key,
      namespace text not null,
      namespace_uid text not null,
      sandbox text not null,
      sandbox_uid text not null,
      user_name text,
      session text not null,
      session_key text not null,
      target text not null,
      action text not null,
      rule text not null,
      method text not null,
      host text,
      fingerprint text not null,
      details bytea not null,
      scopes text[] check (scopes <> '{}'),
      pre_approvable boolean not null,
      calls text[] not null,
      created_at timestamptz not null default now(),
      expires_at timestamptz not null,
      decision text check (decision in ('APPROVED', 'REJECTED', 'EXPIRED')),
      decided_via text,
      decided_by text,
      decided_at timestamptz,
      reason text,
      grant_id text,
      consumed_at timestamptz
    )`.execute(db);
  await sql`
    create unique index approvals_pending on approvals (namespace_uid, sandbox_uid, session_key, fingerprint)
    where decision is null`.execute(db);
  await sql`create index approvals_by_request on approvals (sandbox_uid, fingerprint)`.execute(db);
  await sql`create index approvals_by_creation on approvals (namespace_uid, created_at, id)`.execute(db);
  await sql`create index approvals_by_decision on approvals (namespace_uid, decided_at)`.execute(db);
}

import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table user_credentials (
      owner text primary key,
      namespace_uid text not null,
      user_name text not null,
      target text not null,
      credential bytea,
      revision bigint not null,
      connection_revision bigint not null,
      changed_at timestamptz not null,
      lease text,
      lease_until timestamptz
    )`.execute(db);
  await sql`create index user_credentials_by_user on user_credentials (namespace_uid, user_name)`.execute(db);
  await sql`create index user_credentials_by_revision on user_credentials (revision, owner)`.execute(db);
  await sql`create index user_credentials_by_change on user_credentials (namespace_uid, connection_revision)`.execute(
    db,
  );
  await sql`
    create table oauth_attempts (
      id text primary key,
      namespace_uid text not null,
      user_name text not null,
      target text not null,
      attempt bytea not null,
      used boolean not null default false,
      expires_at timestamptz not null
    )`.execute(db);
  await sql`create index oauth_attempts_by_user on oauth_attempts (namespace_uid, user_name)`.execute(db);
  await sql`
    create table oauth_clients (
      id text primary key,
      namespace_uid text not null,
      client bytea not null,
      expires_at timestamptz
    )`.execute(db);
}

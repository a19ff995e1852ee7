import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table audit (
      id uuid primary key,
      namespace_uid text not null,
      time timestamptz not null,
      record jsonb not null
    )`.execute(db);
  await sql`create index audit_by_namespace on audit (namespace_uid, id)`.execute(db);
  await sql`create index audit_by_sandbox on audit (namespace_uid, (record ->> 'sandbox'), id)`.execute(db);
  await sql`
    create table usage (
      namespace_uid text not null,
      name text not null,
      user_name text not null,
      sandbox text not null,
      host text not null,
      used_at timestamptz not null,
      primary key (namespace_uid, name, user_name, sandbox)
    )`.execute(db);
}

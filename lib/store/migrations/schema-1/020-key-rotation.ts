import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table encryption_key
      add column retiring text[] not null default '{}',
      add column digest_key bytea not null`.execute(db);
  await sql`
    create table key_holders (
      process text primary key,
      wanted text not null,
      writing text not null,
      seen_at timestamptz not null
    )`.execute(db);
}

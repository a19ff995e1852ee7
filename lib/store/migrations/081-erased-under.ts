import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`alter table user_credentials add column erased_under text[] not null default '{}'`.execute(db);
  await sql`create index user_credentials_by_name on user_credentials (user_name)`.execute(db);
  await sql`alter table inject_entries add column erased_under text[] not null default '{}'`.execute(db);
  await sql`create index inject_entries_by_id on inject_entries (sandbox)`.execute(db);
}

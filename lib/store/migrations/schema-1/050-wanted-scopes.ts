import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`alter table user_credentials add column wanted_scopes text[] not null default '{}'`.execute(db);
}

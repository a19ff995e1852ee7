import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table encryption_key (
      only_row boolean primary key default true check (only_row),
      id text not null
    )`.execute(db);
}

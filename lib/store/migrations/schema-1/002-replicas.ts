import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table replicas (
      name text primary key,
      serving jsonb not null,
      seen_at timestamptz not null
    )`.execute(db);
}

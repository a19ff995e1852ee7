import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table seeded_apps (
      namespace_uid text not null,
      provider text not null,
      primary key (namespace_uid, provider)
    )`.execute(db);
}

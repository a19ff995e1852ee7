import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`alter table approvals add column narrow_scopes text[]`.execute(db);
  await sql`alter table grants add column covers jsonb`.execute(db);
}

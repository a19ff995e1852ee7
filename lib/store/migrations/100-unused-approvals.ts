import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  // What a request can join. `approvals_by_request` also has each identical request that a grant has let through.
  await sql`
    create index approvals_unused on approvals (session_key, fingerprint)
    where decision is null or decided_via = 'USER' and consumed_at is null`.execute(db);
}

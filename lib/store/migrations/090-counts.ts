import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  // No index on `expires_at`, which every write changes: a row is then updated in place.
  await sql`
    create table counts (
      namespace_uid text not null,
      key text not null,
      version uuid not null,
      sandbox text,
      buckets jsonb not null,
      leases jsonb not null,
      marks jsonb not null,
      expires_at timestamptz not null,
      primary key (namespace_uid, key)
    ) with (fillfactor = 70)`.execute(db);
}

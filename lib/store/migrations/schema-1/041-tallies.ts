import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table tallies (
      namespace_uid text not null,
      scope text not null,
      name text not null,
      allowed bigint not null,
      spliced bigint not null,
      approved bigint not null,
      granted bigint not null,
      rejected bigint not null,
      expired bigint not null,
      denied bigint not null,
      first_at timestamptz not null,
      last_at timestamptz not null,
      primary key (namespace_uid, scope, name)
    )`.execute(db);
  await sql`alter table approvals add column tallied boolean not null default false`.execute(db);
  await sql`create index approvals_untallied on approvals (namespace_uid) where decision is not null and not tallied`.execute(
    db,
  );
}

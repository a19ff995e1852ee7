import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table witnesses (
      process uuid primary key,
      beat bigint not null,
      seen_at timestamptz not null default now()
    )`.execute(db);
  await sql`create unlogged table continuity (only_row boolean primary key default true check (only_row))`.execute(db);
  await sql`insert into continuity default values`.execute(db);
  await sql`alter table revision add column rewound_at timestamptz`.execute(db);
}

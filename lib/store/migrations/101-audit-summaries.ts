import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table audit_summaries (
      namespace_uid text not null,
      from_id uuid not null,
      to_id uuid not null,
      kinds jsonb,
      calls jsonb,
      primary key (namespace_uid, from_id)
    )`.execute(db);

  // Whoever changes a row that is old enough to have a summary deletes that summary, also the previous release.
  // The lock waits for a summary that is being made without the change.
  await sql`
    create function forget_audit_summaries() returns trigger language plpgsql as $$
    begin
      if exists (select from changed where time < now() - interval '5 minutes') then
        perform pg_advisory_xact_lock_shared(x'61756474'::int);
        delete from audit_summaries using (
          select namespace_uid as uid, min(id::text collate "C")::uuid as low, max(id::text collate "C")::uuid as high
          from changed where time < now() - interval '5 minutes' group by 1) span
        where namespace_uid = uid and from_id <= high and to_id > low;
      end if;
      return null;
    end $$`.execute(db);
  for (const [event, rows] of [
    ["insert", "new"],
    ["update", "new"],
    ["update", "old"],
    ["delete", "old"],
  ])
    await sql
      .raw(`create trigger ${event}_${rows} after ${event} on audit referencing ${rows} table as changed
        for each statement execute function forget_audit_summaries()`)
      .execute(db);
}

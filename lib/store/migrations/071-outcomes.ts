import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table approvals add column waiters text[], add column left_because text,
      add column outcome jsonb, add column settled_at timestamptz`.execute(db);
  await sql`
    create index approvals_unsettled on approvals (namespace_uid)
    where decision = 'APPROVED' and outcome is null and waiters is not null`.execute(db);
  await sql`
    create index approvals_by_settlement on approvals (namespace_uid, settled_at)
    where settled_at is not null`.execute(db);
  await sql`create table waiter_leases (id text primary key, expires_at timestamptz not null)`.execute(db);

  // `notified` is 3 once the outcome has been queued.
  await sql`
    create index approvals_outcome_unnotified on approvals (id)
    where notified = 2 and outcome is not null`.execute(db);
  await sql`
    alter table notifications add column outcome jsonb, drop constraint notifications_type_check,
      add constraint notifications_type_check
        check (type in ('approval.requested', 'approval.decided', 'approval.settled'))`.execute(db);
}

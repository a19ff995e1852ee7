import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  // 1 once its opening has been queued, and 2 once its decision has. What a grant covers as it is written asks nobody.
  await sql`alter table approvals add column notified smallint not null default 0`.execute(db);
  await sql`
    create view approvals_to_notify as select id, namespace, namespace_uid, notified, decision, decided_at from approvals
    where notified < (case when decision is null then 1 else 2 end)
      and (decision is null or decided_at > created_at or decided_via not in ('SESSION_GRANT', 'PRE_APPROVAL'))`.execute(
    db,
  );
  await sql`
    create index approvals_unnotified on approvals (id)
    where notified < (case when decision is null then 1 else 2 end)
      and (decision is null or decided_at > created_at or decided_via not in ('SESSION_GRANT', 'PRE_APPROVAL'))`.execute(
    db,
  );
  await sql`
    create table notifications (
      id text primary key,
      channel text not null,
      approval_id text not null references approvals on delete cascade,
      type text not null check (type in ('approval.requested', 'approval.decided')),
      attempts int not null default 0,
      created_at timestamptz not null default now(),
      due_at timestamptz not null default now()
    )`.execute(db);
  await sql`create index notifications_by_channel on notifications (channel, due_at)`.execute(db);
  await sql`create index notifications_by_approval on notifications (approval_id)`.execute(db);
}

import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table sessions (
      namespace_uid text not null,
      id text not null,
      key text not null unique,
      user_name text not null,
      pre_approved text[] not null,
      expires_at timestamptz,
      primary key (namespace_uid, id)
    )`.execute(db);
}

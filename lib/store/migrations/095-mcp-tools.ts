import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table mcp_tools (
      namespace_uid text not null,
      owner text not null,
      known text not null,
      texts text not null,
      revision bigint not null,
      primary key (namespace_uid, owner)
    )`.execute(db);
  await sql`create index mcp_tools_by_revision on mcp_tools (revision, owner)`.execute(db);
}

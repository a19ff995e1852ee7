import { sql } from "kysely";
import type { Decider } from "../approvals/deciders.ts";
import { visibleTo } from "../approvals/read.ts";
import type { Database } from "../store/database.ts";

/**
 * Those of the namespaces that know a person: as the user of a session or of a recorded request, or as an approval's
 * user or approver. An identity provider vouches for people of every tenant, and the others are not theirs to see.
 */
export async function namespacesKnowing(db: Database, uids: string[], person: Decider): Promise<Set<string>> {
  const { rows } = await sql<{ uid: string }>`
    select uid from unnest(${uids}::text[]) uid
    where exists (select from audit where namespace_uid = uid and record ->> 'user' = ${person.name})
      or exists (select from sessions where namespace_uid = uid and user_name = ${person.name})
      or exists (select from approvals where namespace_uid = uid and ${visibleTo(person)})`.execute(db);
  return new Set(rows.map(({ uid }) => uid));
}

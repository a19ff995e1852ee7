// An identity provider vouches for people of every tenant, so signing in opens no namespace by itself.
import { sql } from "kysely";
import { LABELS } from "../../crds/names.ts";
import type { Decider } from "../approvals/deciders.ts";
import { visibleTo } from "../approvals/read.ts";
import type { NamespaceConfig, Tenant } from "../policy/model/config.ts";
import type { Database } from "../store/database.ts";

/**
 * Those of the namespaces that know a person: as the user of a session, of a recorded request or of a stored credential,
 * or as an approval's user or approver.
 */
export async function namespacesKnowing(db: Database, uids: string[], person: Decider): Promise<Set<string>> {
  const { rows } = await sql<{ uid: string }>`
    select uid from unnest(${uids}::text[]) uid
    where exists (select from audit where namespace_uid = uid and record ->> 'user' = ${person.name})
      or exists (select from sessions where namespace_uid = uid and user_name = ${person.name})
      or exists (select from user_credentials
        where namespace_uid = uid and user_name = ${person.name} and credential is not null)
      or exists (select from approvals where namespace_uid = uid and ${visibleTo(person)})`.execute(db);
  return new Set(rows.map(({ uid }) => uid));
}

/** Whether the platform has opened the namespace to all, or its tenant has named the person as a user of a server. */
export function invites({ labels }: Tenant, config: NamespaceConfig | undefined, name: string): boolean {
  return labels[LABELS.open] === "true" || (config?.targets.some(({ users }) => users?.includes(name)) ?? false);
}

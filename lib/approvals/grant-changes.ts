import { sql } from "kysely";
import type { Database } from "../store/database.ts";
import { LIVE } from "./grants.ts";
import type { Reach } from "./read.ts";

/** For each namespace that has grants within reach, a digest of which they are. */
async function digests(db: Database, reaches: Reach[]): Promise<Map<string, string>> {
  const wanted = JSON.stringify(reaches.map(({ uid, only }) => ({ uid, person: only?.name })));
  const { rows } = await sql<{ uid: string; digest: string }>`
    select uid, encode(sha256(string_agg(id, '' order by id)::bytea), 'hex') as digest
    from grants join jsonb_to_recordset(${wanted}::text::jsonb) as reach(uid text, person text) on uid = namespace_uid
    where (person is null or person in (user_name, granted_by)) and ${LIVE} group by uid`.execute(db);
  return new Map(rows.map(({ uid, digest }) => [uid, digest]));
}

/** Resolves to a function that gives the UIDs of the namespaces in which a grant has begun or ended since its last call. */
export async function watchGrants(db: Database, first: Reach[]): Promise<(reaches: Reach[]) => Promise<string[]>> {
  let seen = await digests(db, first);
  return async (reaches) => {
    const before = seen;
    seen = await digests(db, reaches);
    return reaches.map(({ uid }) => uid).filter((uid) => before.get(uid) !== seen.get(uid));
  };
}

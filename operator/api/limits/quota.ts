// What a namespace may store through the API. Every data plane holds all tenants' credentials and entries in memory.
import { sql } from "kysely";
import { LRUCache } from "lru-cache";
import type { Tenant } from "../../../lib/policy/model/config.ts";
import type { Database } from "../../../lib/store/database.ts";
import { ApiError } from "../errors.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The most bytes that one call can add to what its namespace stores. */
    stores?: number;
  }
}

/**
 * @limit api :: A namespace's stored credentials, inject entries, sessions, links and OAuth attempts :: {QUOTA_BYTES}
 * over all replicas, with {ROW_BYTES} more a row. Another replica's writes go unseen for {COUNT_MS} :: 403
 * `quota_exceeded`. Deleting still works
 */
const QUOTA_BYTES = 128 * 1024 * 1024;
const ROW_BYTES = 512;
/** Other replicas' writes go unseen for this long. */
const COUNT_MS = 10_000;

const CONTENTS = {
  user_credentials: "credential",
  inject_entries: "entries",
  oauth_attempts: "attempt",
  oauth_clients: "client",
  sign_ins: "identity",
  sessions: "pre_approved::text",
};

async function count(db: Database, namespaceUid: string): Promise<{ bytes: number }> {
  const sums = Object.entries(CONTENTS).map(
    ([table, content]) => sql`(
      select coalesce(sum(coalesce(octet_length(${sql.raw(content)}), 0) + ${sql.lit(ROW_BYTES)}), 0)
      from ${sql.table(table)} where namespace_uid = ${namespaceUid})`,
  );
  return db.selectNoFrom(sql<number>`(${sql.join(sums, sql` + `)})::float8`.as("bytes")).executeTakeFirstOrThrow();
}

/** Returns the function that makes room for a write, or throws. It counts anew only when its estimate is old or full. */
export function storageQuota(db: Database, limit = QUOTA_BYTES): (tenant: Tenant, bytes: number) => Promise<void> {
  const used = new LRUCache<string, { bytes: number }>({
    max: 10_000,
    ttl: COUNT_MS,
    fetchMethod: (uid) => count(db, uid),
  });
  return async ({ uid, name }, bytes) => {
    let usage = await used.forceFetch(uid);
    if (usage.bytes >= limit) usage = await used.forceFetch(uid, { forceRefresh: true });
    if (usage.bytes >= limit) {
      const message = `The namespace ${name} has stored its ${limit / 2 ** 20} MiB of credentials, inject entries, sessions and links. Delete some.`;
      throw new ApiError("quota_exceeded", message);
    }
    usage.bytes += bytes;
  };
}

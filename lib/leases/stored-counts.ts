import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import type { EntryOwner } from "../inject/entry.ts";
import { type Database, storable } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { type Change, type Count, type CountId, type CountStore, nameOf, noCount, type Reading } from "./count.ts";

const TOPIC = "counts";

type Found = Count & CountId & { version: string };

async function read(db: Database, ids: CountId[]): Promise<Reading> {
  const { rows } = await sql<Omit<Reading, "counts"> & { found: Found[] }>`
    select extract(epoch from clock_timestamp())::float8 * 1000 as now,
      coalesce(extract(epoch from rewound_at), 0)::float8 * 1000 as "rewoundAt",
      (select coalesce(jsonb_agg(found), '[]') from (
        select tenant, key, version, buckets, leases, marks
        from unnest(${ids.map(({ tenant }) => tenant)}::text[], ${ids.map(({ key }) => key)}::text[]) asked (tenant, name)
        join counts on namespace_uid = tenant and key = name) found) as found
    from revision`.execute(db);
  const [{ now, rewoundAt, found }] = rows as [(typeof rows)[0]];
  const byName = new Map(found.map((row) => [nameOf(row), row]));
  const counts = ids.map((id) => {
    const row = byName.get(nameOf(id));
    if (!row) return noCount();
    return { version: row.version, count: { buckets: row.buckets, leases: row.leases, marks: row.marks } };
  });
  return { now, rewoundAt, counts };
}

async function write(db: Database, changes: Change[]): Promise<boolean[]> {
  const given = changes.map(({ id: { tenant, key, sandbox }, version, count, expires }) => ({
    ...count,
    tenant,
    key,
    sandbox: sandbox && storable(sandbox),
    version,
    expires,
  }));
  // In one order, so that two replicas cannot deadlock.
  const { rows } = await sql<CountId>`
    with given as (
      select * from jsonb_to_recordset(${JSON.stringify(given)}::text::jsonb) as given (
        tenant text, key text, version uuid, sandbox text, buckets jsonb, leases jsonb, marks jsonb, expires float8))
    insert into counts (namespace_uid, key, version, sandbox, buckets, leases, marks, expires_at)
    select tenant, key, ${randomUUID()}::uuid, sandbox, buckets, leases, marks, to_timestamp(expires / 1000)
    from given order by tenant, key
    on conflict (namespace_uid, key) do update set version = excluded.version, sandbox = excluded.sandbox,
      buckets = excluded.buckets, leases = excluded.leases, marks = excluded.marks, expires_at = excluded.expires_at
    where (counts.namespace_uid, counts.key, counts.version) in (select tenant, key, version from given)
    returning namespace_uid as tenant, key`.execute(db);
  const written = new Set(rows.map(nameOf));
  return changes.map(({ id }) => written.has(nameOf(id)));
}

/** `open` is first called when a count is first needed. */
export function storedCounts(open: () => Store | Promise<Store>): CountStore {
  let store: Store | undefined;
  let listen: ((opened: Store) => void) | undefined;
  async function database(): Promise<Database> {
    store ??= await open();
    listen?.(store);
    listen = undefined;
    return store.db;
  }
  return {
    read: async (ids) => read(await database(), ids),
    write: async (changes) => write(await database(), changes),
    wake: (id) => store?.bus.publish(TOPIC, nameOf(id)),
    onWake(listener) {
      let stop: (() => void) | undefined;
      listen = ({ bus }) => {
        stop = bus.subscribe(TOPIC, (name) => {
          const space = name.indexOf(" ");
          listener({ tenant: name.slice(0, space), key: name.slice(space + 1) });
        });
      };
      return () => stop?.();
    },
  };
}

export async function pruneCounts(db: Database, owners: EntryOwner[]): Promise<void> {
  const [uids, ids] = [owners.map((any) => any.namespaceUid), owners.map((any) => storable(any.sandbox))];
  await sql`
    delete from counts where (namespace_uid, key) in (
      select namespace_uid, key from counts where expires_at < now() and not exists (
        select from unnest(${uids}::text[], ${ids}::text[]) live (uid, id)
        where uid = namespace_uid and id = sandbox and marks <> '[]')
      limit 50000 for update skip locked)`.execute(db);
}

/** Where both namespaces have spent under one key, that adds up. */
export async function moveCounts(db: Database, from: string, to: string): Promise<void> {
  await sql`
    with moved as (delete from counts where namespace_uid = ${from} returning *)
    insert into counts (namespace_uid, key, version, sandbox, buckets, leases, marks, expires_at)
    select ${to}, key, version, sandbox, buckets, leases, marks, expires_at from moved order by key
    on conflict (namespace_uid, key) do update set version = ${randomUUID()}::uuid,
      buckets = counts.buckets || excluded.buckets, leases = counts.leases || excluded.leases,
      marks = counts.marks || excluded.marks, expires_at = greatest(counts.expires_at, excluded.expires_at)`.execute(
    db,
  );
}

import { sql } from "kysely";
import { fromNow, NOW, type Row, storable } from "../store/database.ts";
import type { Keyring } from "../store/keyring.ts";
import { markErased } from "../store/namespaces.ts";
import { revise } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import type { EntryOwner, InjectEntry } from "./entry.ts";
import { checkCount, type EntryChanges } from "./parse.ts";

/** How long entries wait for their sandbox to come back. */
const GRACE_MS = 7 * 24 * 60 * 60 * 1000;

export async function readEntries({ db, keyring }: Store, owner: EntryOwner): Promise<InjectEntry[]> {
  const row = await db.selectFrom("inject_entries").selectAll().where("owner", "=", ownerKey(owner)).executeTakeFirst();
  return row ? openEntries(keyring, row) : [];
}

/** Applies all of the changes or none. With "replace", the entries that they do not name are deleted. */
export function writeEntries(
  store: Store,
  owner: EntryOwner,
  changes: EntryChanges,
  mode: "merge" | "replace",
): Promise<{ entries: InjectEntry[]; revision: number }> {
  return revise(store, async (db, revision) => {
    const earlier = mode === "merge" ? await readEntries({ ...store, db }, owner) : [];
    const entries = [...earlier.filter(({ name }) => !changes.has(name)), ...changes.values()]
      .filter((entry) => entry !== null)
      .sort((one, other) => (one.name < other.name ? -1 : 1));
    checkCount(entries.length);
    const key = ownerKey(owner);
    const content = { entries: sealEntries(store.keyring, key, entries), revision, missing_since: null };
    await db
      .insertInto("inject_entries")
      .values({ owner: key, namespace_uid: owner.namespaceUid, sandbox: storable(owner.sandbox), ...content })
      .onConflict((conflict) => conflict.column("owner").doUpdateSet(content))
      .execute();
    return { entries, revision };
  });
}

/** Empties the entries of a sandbox id under every user. Returns the revision. */
export function eraseEntries(store: Store, namespaceUid: string, sandbox: string): Promise<number> {
  return revise(store, async (db, revision) => {
    const rows = await db
      .selectFrom("inject_entries")
      .select("owner")
      .where("namespace_uid", "=", namespaceUid)
      .where("sandbox", "=", storable(sandbox))
      .execute();
    for (const { owner } of rows) {
      const entries = sealEntries(store.keyring, owner, []);
      await db.updateTable("inject_entries").set({ entries, revision }).where("owner", "=", owner).execute();
    }
    await markErased(db, "inject_entries", namespaceUid, sql`sandbox = ${storable(sandbox)}`);
    return revision;
  });
}

/** Deletes the entries of owners that have been missing from `present` for a week, counted from the first such call. */
export async function pruneEntries(store: Store, present: EntryOwner[]): Promise<void> {
  const isPresent = sql<boolean>`owner in (select unnest(${present.map(ownerKey)}::text[]))`;
  await store.db
    .updateTable("inject_entries")
    .set({ missing_since: sql`case when missing_since is null then ${NOW} end` })
    .where(sql<boolean>`(missing_since is not null) = (${isPresent})`)
    .execute();

  const lapsed = sql<boolean>`missing_since < ${fromNow(-GRACE_MS)}`;
  if (!(await store.db.selectFrom("inject_entries").select("owner").where(lapsed).limit(1).executeTakeFirst())) return;
  await revise(store, async (db, revision) => {
    await db.deleteFrom("inject_entries").where(lapsed).execute();
    await db.updateTable("revision").set({ pruned: revision }).execute();
  });
}

export function ownerKey({ namespaceUid, sandbox, user }: EntryOwner): string {
  return JSON.stringify([namespaceUid, sandbox, user ?? null]);
}

function sealEntries(keyring: Keyring, owner: string, entries: InjectEntry[]): Buffer {
  return keyring.seal(entries, `inject_entries/${owner}`);
}

export function openEntries(keyring: Keyring, row: Pick<Row<"inject_entries">, "owner" | "entries">): InjectEntry[] {
  return keyring.open(row.entries, `inject_entries/${row.owner}`);
}

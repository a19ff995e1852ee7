import { sql } from "kysely";
import type { Follower } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import type { EntriesOf, InjectEntry } from "./entry.ts";
import { type InjectEntriesTable, openEntries, ownerKey } from "./tables.ts";

const PAGE_ROWS = 200;
const NONE: InjectEntry[] = [];

/** One replica's copy of every sandbox's entries. */
export class EntryCache implements Follower {
  readonly #store: Store;
  #entries = new Map<string, InjectEntry[]>();

  constructor(store: Store) {
    this.#store = store;
  }

  readonly entriesOf: EntriesOf = (owner) => (this.#entries.size > 0 && this.#entries.get(ownerKey(owner))) || NONE;

  /** A row that is written meanwhile moves to the end, so no page misses it. */
  async catchUp(firstRevision?: number): Promise<void> {
    const entries = firstRevision === undefined ? new Map<string, InjectEntry[]>() : this.#entries;
    let after = { revision: firstRevision ?? 0, owner: "" };
    for (let more = true; more; ) {
      const rows = await this.#store.db
        .selectFrom("inject_entries")
        .select(["owner", "entries", "revision"])
        .where(sql<boolean>`(revision, owner) > (${after.revision}, ${after.owner})`)
        .orderBy("revision")
        .orderBy("owner")
        .limit(PAGE_ROWS)
        .execute();
      for (const row of rows) {
        entries.set(row.owner, this.#open(row));
        after = { revision: Number(row.revision), owner: row.owner };
      }
      more = rows.length === PAGE_ROWS;
    }
    this.#entries = entries;
  }

  /** One damaged row must not keep the other sandboxes' changes out. */
  #open(row: Pick<InjectEntriesTable, "owner" | "entries">): InjectEntry[] {
    try {
      return openEntries(this.#store.keyring, row);
    } catch (error) {
      this.#store.log.error({ event: "entries_unreadable", reason: (error as Error).message });
      return NONE;
    }
  }
}

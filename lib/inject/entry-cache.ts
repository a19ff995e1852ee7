import { EventEmitter } from "node:events";
import type { Row } from "../store/database.ts";
import { type Follower, rowsSince } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import type { EntriesOf, InjectEntry } from "./entry.ts";
import { openEntries, ownerKey } from "./stored-entries.ts";

const NONE: InjectEntry[] = [];

/** One replica's copy of every sandbox's entries. A change names the ids of the sandboxes that may have gained one. */
export class EntryCache extends EventEmitter<{ change: [ids: Set<string>] }> implements Follower {
  readonly #store: Store;
  #entries = new Map<string, InjectEntry[]>();

  constructor(store: Store) {
    super();
    this.#store = store;
  }

  readonly entriesOf: EntriesOf = (owner) => (this.#entries.size > 0 && this.#entries.get(ownerKey(owner))) || NONE;

  async catchUp(firstRevision?: number): Promise<void> {
    const entries = firstRevision === undefined ? new Map<string, InjectEntry[]>() : this.#entries;
    const query = this.#store.db.selectFrom("inject_entries").select(["owner", "sandbox", "entries", "revision"]);
    const changed = new Set<string>();
    for await (const row of rowsSince(query, firstRevision)) {
      const opened = this.#open(row);
      if (opened.length > 0) entries.set(row.owner, opened);
      else entries.delete(row.owner);
      if (opened.length > 0) changed.add(row.sandbox);
    }
    this.#entries = entries;
    if (changed.size > 0) this.emit("change", changed);
  }

  /** One damaged row must not keep the other sandboxes' changes out. */
  #open(row: Pick<Row<"inject_entries">, "owner" | "entries">): InjectEntry[] {
    try {
      return openEntries(this.#store.keyring, row);
    } catch (error) {
      this.#store.log.error({ event: "entries_unreadable", reason: (error as Error).message });
      return NONE;
    }
  }
}

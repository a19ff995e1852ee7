import { EventEmitter } from "node:events";
import { type Follower, rowsSince } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import { type Owner, ownerKey, type UserCredential } from "./credential.ts";
import { type CredentialRow, openCredential } from "./stored-credentials.ts";

export interface Held {
  row: CredentialRow;
  /** Opened at its first use. Absent after `get` if the row is damaged. */
  credential?: UserCredential;
  /** Whether `credential` is a refreshed one that the database has yet to take. */
  unsaved?: boolean;
  /** Whether the origin has answered it with a 401. */
  rejected?: boolean;
}

/** One replica's copy of every user's credentials. It emits `disconnect` once some have gone. */
export class CredentialCache extends EventEmitter<{ disconnect: [] }> implements Follower {
  readonly #store: Store;
  #held = new Map<string, Held>();

  constructor(store: Store) {
    super();
    this.#store = store;
  }

  get(owner: Owner): Held | undefined {
    const held = this.#held.size > 0 ? this.#held.get(ownerKey(owner)) : undefined;
    if (!held?.row.credential) return undefined;
    held.credential ??= openCredential(this.#store, held.row);
    return held;
  }

  /** Takes in a row unless a later one is known. Emptied rows are kept for that: a slow reader must not revive one. */
  take(row: CredentialRow): void {
    const known = this.#held.get(row.owner)?.row;
    if (known && Number(known.revision) >= Number(row.revision)) return;
    this.#held.set(row.owner, { row });
    if (known?.credential && !row.credential) this.emit("disconnect");
  }

  async catchUp(firstRevision?: number): Promise<void> {
    const anew = firstRevision === undefined ? new Map<string, Held>() : undefined;
    const query = this.#store.db.selectFrom("user_credentials").select(["owner", "credential", "revision"]);
    for await (const row of rowsSince(query, firstRevision)) {
      const known = this.#held.get(row.owner);
      if (anew) anew.set(row.owner, known?.unsaved && known.row.revision === row.revision ? known : { row });
      else this.take(row);
    }
    if (!anew) return;
    this.#held = anew;
    this.emit("disconnect");
  }
}

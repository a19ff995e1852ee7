import type { Keyring } from "../store/keyring.ts";
import type { Revision } from "../store/revisions.ts";
import type { EntryOwner, InjectEntry } from "./entry.ts";

/** One row holds all of an owner's entries. An emptied row stays until it is pruned, so that replicas see the change. */
export interface InjectEntriesTable {
  owner: string;
  namespace_uid: string;
  sandbox: string;
  entries: Uint8Array;
  revision: Revision;
  /** Since when no pod has been that owner. */
  missing_since: Date | null;
}

export function ownerKey({ namespaceUid, sandbox, user }: EntryOwner): string {
  return JSON.stringify([namespaceUid, sandbox, user ?? null]);
}

export function sealEntries(keyring: Keyring, owner: string, entries: InjectEntry[]): Buffer {
  return keyring.seal(entries, `inject_entries/${owner}`);
}

export function openEntries(keyring: Keyring, row: Pick<InjectEntriesTable, "owner" | "entries">): InjectEntry[] {
  return keyring.open(row.entries, `inject_entries/${row.owner}`);
}

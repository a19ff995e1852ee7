import type { Row } from "../store/database.ts";
import type { Keyring } from "../store/keyring.ts";
import type { EntryOwner, InjectEntry } from "./entry.ts";

export function ownerKey({ namespaceUid, sandbox, user }: EntryOwner): string {
  return JSON.stringify([namespaceUid, sandbox, user ?? null]);
}

export function sealEntries(keyring: Keyring, owner: string, entries: InjectEntry[]): Buffer {
  return keyring.seal(entries, `inject_entries/${owner}`);
}

export function openEntries(keyring: Keyring, row: Pick<Row<"inject_entries">, "owner" | "entries">): InjectEntry[] {
  return keyring.open(row.entries, `inject_entries/${row.owner}`);
}

import { hostMatches } from "../destination/host.ts";
import type { Endpoint } from "../endpoint.ts";

/** A credential of one sandbox's, set through the API. It has exactly one of `header` and `query`. */
export interface InjectEntry {
  name: string;
  value: string;
  hosts: EntryHost[];
  header?: string;
  query?: string;
  /** Always present with `query` or `body`. Without one, the header is set on every request. */
  placeholder?: string;
  body?: boolean;
}

export interface EntryHost {
  /** Canonical: an exact host or *.suffix. */
  host: string;
  /** Any port if absent. */
  port?: number;
}

/** Entries belong to a sandbox's id and its user, so a later pod of the same name under another user has none. */
export interface EntryOwner {
  namespaceUid: string;
  sandbox: string;
  user?: string;
}

/** A sandbox's entries, ordered by name, from memory. */
export type EntriesOf = (owner: EntryOwner) => InjectEntry[];

export function isFor({ hosts }: InjectEntry, destination: Endpoint): boolean {
  return hosts.some(
    ({ host, port = destination.port }) => port === destination.port && hostMatches(host, destination.host),
  );
}

// What the store keeps about itself: its keys, its replicas and its namespaces.
import type { ColumnType, Generated, JSONColumnType } from "kysely";

/** A bigint column, which pg reads as a string and PGlite as a number. */
export type Revision = ColumnType<string | number, number | undefined, number>;

export interface SystemTables {
  encryption_key: {
    only_row: Generated<boolean>;
    /** The key that new values are sealed under. */
    id: string;
    /** Earlier keys that some rows may still need. */
    retiring: Generated<string[]>;
    /** Sealed. It outlasts a rotation, because a digest cannot be made again from the row that holds it. */
    digest_key: Uint8Array;
  };

  key_holders: {
    process: string;
    wanted: string;
    writing: string;
    seen_at: Date;
  };

  revision: {
    only_row: Generated<boolean>;
    latest: Revision;
    /** The last revision that deleted rows. A replica that is behind it reads everything again. */
    pruned: Revision;
    /** When the database was last found to have gone back in time. */
    rewound_at: Date | null;
  };

  /** What is remembered of one MCP server's tools. `owner` is a digest of its URL, and perhaps of a user. */
  mcp_tools: {
    namespace_uid: string;
    owner: string;
    /** JSON, as is `texts`. It is text, since jsonb refuses some of what a server may send. */
    known: string;
    texts: string;
    revision: Revision;
  };

  witnesses: {
    process: string;
    beat: Revision;
    seen_at: Generated<Date>;
  };

  /** Unlogged, so a recovery empties it. */
  continuity: {
    only_row: Generated<boolean>;
  };

  replicas: {
    name: string;
    serving: JSONColumnType<Record<string, string>>;
    revision: Revision;
    /** False for a release that knows no stops, whose revision says nothing about them. */
    follows_stops: Generated<boolean>;
    seen_at: Date;
  };

  sightings: {
    id: string;
    pod_uids: string[];
    identity: string;
    seen_by: Generated<string[]>;
    asked_at: Generated<Date>;
  };

  namespaces: {
    uid: string;
    name: string;
    /** The UID of Tidegate's own namespace when this one was last seen. Another one means a restored database. */
    installation: string;
    /** The UID that it had before it was first adopted. */
    first_uid: string | null;
    /** Since when its own installation has found it deleted. */
    missing_since: Date | null;
    checked_at: Generated<Date>;
  };
}

import type { Generated } from "kysely";
import type { Revision } from "./system.ts";

export interface CredentialTables {
  user_credentials: {
    owner: string;
    namespace_uid: string;
    user_name: string;
    /** "Kind/name". */
    target: string;
    /** A sealed `UserCredential`. An emptied row stays for a while, so that replicas and event streams see the change. */
    credential: Uint8Array | null;
    revision: Revision;
    /** The last revision that was not a refresh, and its time. */
    connection_revision: Revision;
    changed_at: Date;
    /** The scopes that an MCP server has found the connection to lack. */
    wanted_scopes: Generated<string[]>;
    /** Why the gate has emptied the row. Such a row stays until its user has seen to it, or for a month. */
    ended_because: string | null;
    /** The other namespaces in which this was erased, and which therefore do not adopt it. */
    erased_under: Generated<string[]>;
    /** Who is refreshing the token. */
    lease: string | null;
    lease_until: Date | null;
  };

  oauth_attempts: {
    /** The digest of the state. */
    id: string;
    namespace_uid: string;
    user_name: string;
    target: string;
    /** A sealed `Attempt`. */
    attempt: Uint8Array;
    used: Generated<boolean>;
    expires_at: Date;
  };

  oauth_clients: {
    id: string;
    namespace_uid: string;
    /** Sealed: a client that Tidegate has registered, or the issuer of one that it was given. */
    client: Uint8Array;
    expires_at: Date | null;
  };

  /** The managed apps that a namespace has been given. */
  seeded_apps: {
    namespace_uid: string;
    provider: string;
  };

  /** One row holds all of an owner's entries. An emptied row stays until it is pruned, so that replicas see the change. */
  inject_entries: {
    owner: string;
    namespace_uid: string;
    sandbox: string;
    entries: Uint8Array;
    revision: Revision;
    /** As in `user_credentials`. */
    erased_under: Generated<string[]>;
    /** Since when no pod has been that owner. */
    missing_since: Date | null;
  };

  sign_ins: {
    digest: string;
    kind: "link" | "session";
    /** Both are set for an identity that a namespace vouches for. A token has its party as the name. */
    namespace_uid: string | null;
    user_name: string | null;
    /** Sealed `Identity`. */
    identity: Uint8Array;
    expires_at: Date;
  };
}

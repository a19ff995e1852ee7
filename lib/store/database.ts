import { Kysely, PostgresDialect, type PostgresPool, type RawBuilder, sql } from "kysely";
import type { Log } from "../log.ts";
import type { ApprovalBodiesTable, ApprovalsTable, GrantsTable, SessionsTable } from "./tables/approvals.ts";
import type { AuditTable, UsageTable } from "./tables/audit.ts";
import type {
  InjectEntriesTable,
  OAuthAttemptsTable,
  OAuthClientsTable,
  SeededAppsTable,
  SignInsTable,
  UserCredentialsTable,
} from "./tables/credentials.ts";
import type {
  EncryptionKeyTable,
  KeyHoldersTable,
  NamespacesTable,
  ReplicasTable,
  RevisionTable,
  SightingsTable,
} from "./tables/system.ts";

export interface Tables {
  encryption_key: EncryptionKeyTable;
  key_holders: KeyHoldersTable;
  user_credentials: UserCredentialsTable;
  oauth_attempts: OAuthAttemptsTable;
  oauth_clients: OAuthClientsTable;
  seeded_apps: SeededAppsTable;
  namespaces: NamespacesTable;
  replicas: ReplicasTable;
  sessions: SessionsTable;
  approvals: ApprovalsTable;
  approval_bodies: ApprovalBodiesTable;
  grants: GrantsTable;
  sign_ins: SignInsTable;
  inject_entries: InjectEntriesTable;
  revision: RevisionTable;
  sightings: SightingsTable;
  audit: AuditTable;
  usage: UsageTable;
}

export type Database = Kysely<Tables>;

export const databaseOver = (pool: PostgresPool): Database => new Kysely({ dialect: new PostgresDialect({ pool }) });

/** The database's clock rules every deadline, so that replicas cannot disagree. */
export const NOW = sql<Date>`now()`;

export function fromNow(ms: number): RawBuilder<Date> {
  return sql<Date>`now() + ${ms}::float8 * interval '1 millisecond'`;
}

/** A text column holds neither NUL nor a lone surrogate. This loses information: use it for display, never for identity. */
export function storable(text: string): string {
  return /[\0\uD800-\uDFFF]/.test(text) ? text.replace(/[\0\p{Cs}]/gu, "\uFFFD") : text;
}

/** For work in the background, which has no caller to tell and tries again by itself. */
export function logDatabaseError(log: Log, during: string, { message }: Error): void {
  log.warn({ event: "database_error", during, reason: message });
}

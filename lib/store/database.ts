import { Kysely, PostgresDialect, type PostgresPool, type RawBuilder, type Selectable, sql } from "kysely";
import type { Log } from "../log.ts";
import type { ApprovalTables } from "./tables/approvals.ts";
import type { AuditTables } from "./tables/audit.ts";
import type { CredentialTables } from "./tables/credentials.ts";
import type { SystemTables } from "./tables/system.ts";

export type Tables = ApprovalTables & AuditTables & CredentialTables & SystemTables;

/** A row as a query returns it. */
export type Row<Table extends keyof Tables> = Selectable<Tables[Table]>;

export type Database = Kysely<Tables>;

export const databaseOver = (pool: PostgresPool): Database => new Kysely({ dialect: new PostgresDialect({ pool }) });

/** The database's clock rules every deadline, so that replicas cannot disagree. */
export const NOW = sql<Date>`now()`;

export function fromNow(ms: number | RawBuilder<number>): RawBuilder<Date> {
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

import { type Migration, Migrator } from "kysely";
import type { Database } from "./database.ts";
import * as encryptionKey from "./migrations/001-encryption-key.ts";
import * as replicas from "./migrations/002-replicas.ts";
import * as sessions from "./migrations/003-sessions.ts";
import * as approvals from "./migrations/004-approvals.ts";
import * as grants from "./migrations/005-grants.ts";
import * as injectEntries from "./migrations/006-inject-entries.ts";
import * as audit from "./migrations/007-audit.ts";
import * as signIns from "./migrations/010-console.ts";
import * as keyRotation from "./migrations/020-key-rotation.ts";
import * as userCredentials from "./migrations/021-user-credentials.ts";
import * as seededApps from "./migrations/022-seeded-apps.ts";
import * as mcp from "./migrations/030-mcp.ts";
import * as notifications from "./migrations/040-notifications.ts";
import * as tallies from "./migrations/041-tallies.ts";
import * as wantedScopes from "./migrations/050-wanted-scopes.ts";

// Applied in order of name. A released migration never changes: add another.
const MIGRATIONS: Record<string, Migration> = {
  "001-encryption-key": encryptionKey,
  "002-replicas": replicas,
  "003-sessions": sessions,
  "004-approvals": approvals,
  "005-grants": grants,
  "006-inject-entries": injectEntries,
  "007-audit": audit,
  "010-console": signIns,
  "030-mcp": mcp,
  "020-key-rotation": keyRotation,
  "021-user-credentials": userCredentials,
  "022-seeded-apps": seededApps,
  "040-notifications": notifications,
  "041-tallies": tallies,
  "050-wanted-scopes": wantedScopes,
};

/** Brings the schema up to date. Kysely holds an advisory lock meanwhile, so processes may start together. */
export async function migrate(db: Database): Promise<void> {
  const migrator = new Migrator({ db, provider: { getMigrations: async () => MIGRATIONS } });
  const { error } = await migrator.migrateToLatest();
  if (!error) return;
  const [, unknown] = /previously executed migration (\S+) is missing/.exec(String(error)) ?? [];
  if (!unknown) throw error;
  throw new Error(`a newer Tidegate has migrated this database (to ${unknown}); run that version or a later one`);
}

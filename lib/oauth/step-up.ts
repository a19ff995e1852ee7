// An MCP server may refuse a call for want of a scope. The gate notes it, and the user's next consent asks for it.
import { sql } from "kysely";
import { formatTarget } from "../approvals/approval.ts";
import { fits, type Owner } from "../credentials/credential.ts";
import { type CredentialRow, readCredentials } from "../credentials/stored-credentials.ts";
import type { PersonalConfig } from "../policy/model/credential-config.ts";
import type { Database } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { challengeParameters } from "./discovery.ts";

const MAX_SCOPES = 64;
/** RFC 6749, section 3.3. */
const SCOPE = /^[!#-[\]-~]{1,253}$/;

/** The scopes that a 403's WWW-Authenticate asks for (RFC 6750, section 3.1). Undefined for any other refusal. */
export function scopesWantedBy(challenge: string): string[] | undefined {
  const parameters = challengeParameters(challenge);
  if (parameters.get("error") !== "insufficient_scope") return undefined;
  const scopes = (parameters.get("scope") ?? "").split(" ").filter((scope) => SCOPE.test(scope));
  return scopes.length > 0 ? scopes.slice(0, MAX_SCOPES) : undefined;
}

/** `row` is the credential that was refused. A connection that has been made since then is left alone. */
export async function noteWantedScopes(db: Database, row: CredentialRow, scopes: string[]): Promise<void> {
  await sql`
    update user_credentials
    set wanted_scopes = array(select distinct unnest(wanted_scopes || ${scopes}::text[]) order by 1 limit ${MAX_SCOPES})
    where owner = ${row.owner} and connection_revision <= ${row.revision} and not wanted_scopes @> ${scopes}::text[]`.execute(
    db,
  );
}

/** What a new consent must cover besides the usual. A server names only what one call lacks, so the old scopes stay. */
export async function stepUpScopes(store: Store, owner: Owner, personal: PersonalConfig): Promise<string[]> {
  const stored = (await readCredentials(store, owner.namespaceUid, owner.user)).get(formatTarget(owner.target));
  if (!stored || stored.wantedScopes.length === 0 || !fits(stored.credential, personal)) return [];
  const { discovered, scopes } = stored.credential.grant ?? {};
  return [...(discovered?.scopes ?? scopes ?? []), ...stored.wantedScopes];
}

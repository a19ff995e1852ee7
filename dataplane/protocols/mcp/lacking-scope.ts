// A client in a sandbox cannot answer a server's call for more scopes, and would take the 403 for a broken connection.

import type { Held } from "../../../lib/credentials/credential-cache.ts";
import { valuesOf } from "../../../lib/http/headers.ts";
import { noteWantedScopes, scopesWantedBy } from "../../../lib/oauth/step-up.ts";
import { nameOf, type Target } from "../../../lib/policy/match/policy-set.ts";
import type { Store } from "../../../lib/store/store.ts";
import { streamOf } from "../../body/streams.ts";
import { logFailure } from "../../exchange/failure.ts";
import type { Response } from "../../exchange/message.ts";
import { type Refusal, refuse } from "../../exchange/refusal.ts";

/** Gives a refusal that the agent can act on, in the place of such a 403. Undefined for any other response. */
export function lackingScope(
  { db, log }: Store,
  held: Held,
  target: Target,
  response: Response,
): Promise<Refusal> | undefined {
  const oauth = target.credential.personal?.oauth;
  const scopes = response.status === 403 && scopesWantedBy(valuesOf(response.headers, "www-authenticate").join());
  if (!scopes || !oauth) return undefined;

  if (response.body) streamOf(response.body.content).destroy();
  const remedy = oauth.scopes
    ? "Do not retry; tell your user that an admin must add it to oauth.scopes, and that they must then connect again."
    : "Ask your user to connect it again, which asks them for that scope, and retry when they have.";
  const message = `${nameOf(target)} refused this request, because your user's connection lacks an OAuth scope. ${remedy}`;
  // Scopes that an admin has listed are a ceiling.
  const noting = oauth.scopes ? Promise.resolve() : noteWantedScopes(db, held.row, scopes);
  return noting
    .catch((error) => logFailure(log, error))
    .then(() => refuse("credential_error", "insufficient_scope", message));
}

// A client in a sandbox cannot answer a server's call for more scopes, and would take the 403 for a broken connection.
import { valuesOf } from "../../../lib/http/headers.ts";
import { noteWantedScopes, scopesWantedBy } from "../../../lib/oauth/step-up.ts";
import type { Verdict } from "../../../lib/policy/rules/weigh.ts";
import { nameOf } from "../../assess/verdict.ts";
import { streamOf } from "../../body/streams.ts";
import type { ResolvedCredential } from "../../credentials/resolve.ts";
import type { Response } from "../../exchange/exchange.ts";
import { refusalResponse, refuse } from "../../exchange/refusal.ts";
import type { Passage } from "../../gate/passage.ts";
import { logFailure } from "../../gate/record.ts";

/** Puts a refusal that the agent can act on in the place of such a 403. Any other stays as it is. */
export async function explainForbidden(
  passage: Passage,
  { target, mcp }: Verdict,
  { personal }: ResolvedCredential,
  response: Response,
): Promise<Response> {
  const { gate, record } = passage;
  const { store } = gate.approvals;
  const oauth = target.credential.personal?.oauth;
  const scopes = scopesWantedBy(valuesOf(response.headers, "www-authenticate").join());
  if (!scopes || !oauth || !personal || !store) return response;

  if (response.body) streamOf(response.body.content).destroy();
  // Scopes that an admin has listed are a ceiling.
  if (!oauth.scopes) await noteWantedScopes(store.db, personal.row, scopes).catch((error) => logFailure(gate, error));
  const remedy = oauth.scopes
    ? "Do not retry; tell your user that an admin must add it to oauth.scopes, and that they must then connect again."
    : "Ask your user to connect it again, which asks them for that scope, and retry when they have.";
  const message = `${nameOf(target)} refused this request, because your user's connection lacks an OAuth scope. ${remedy}`;
  const refusal = refuse("credential_error", "insufficient_scope", message);
  record.detail = refusal.detail;
  return (await gate.httpSse.refuse(passage, refusal)) ?? refusalResponse(refusal, mcp);
}

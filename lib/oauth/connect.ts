// The authorization code flow: an attempt is begun for one user and target, and can be finished once.
import { sql } from "kysely";
import * as oauth from "oauth4webapi";
import { formatTarget, parseTarget } from "../approvals/approval.ts";
import { issuedTo, lifetime, type Owner, type UserCredential } from "../credentials/credential.ts";
import { putCredential } from "../credentials/stored-credentials.ts";
import { misfit } from "../policy/compile/check-auth.ts";
import { fromNow, NOW } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { type Connectable, ConnectError } from "./connectable.ts";
import { type Place, type Plan, planAttempt } from "./plan.ts";
import { ProviderError } from "./provider-fetch.ts";
import { errorCode, lookUpScopes, requestTokens } from "./token.ts";

const ATTEMPT_MS = 10 * 60_000;
const ATTEMPTS_PER_USER = 20;

interface Attempt extends Plan {
  /** Covers the configuration that it was begun under. */
  fingerprint: string;
  returnPath: string | null;
  verifier?: string;
}

export interface Callback {
  state: string;
  code?: string;
  iss?: string;
  error?: string;
  /** Where the browser arrived. */
  path?: string;
}

/** A path on the same site however a browser reads it, also after one more decoding by the page that gets it. */
export function isSafePath(path: string): boolean {
  const [route = ""] = path.split(/[?#]/);
  const decoded = route.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return /^\/[!-~]*$/.test(path) && !path.includes("\\") && !/\/\/|\\|\/\.\.?(\/|$)|[^ -\uffff]/.test(decoded);
}

const fingerprintOf = ({ keyring }: Store, { personal, oauth }: Connectable): string =>
  keyring.digest([personal.destinations, oauth]);

/** Returns the URL to send the user to. */
export async function beginConnect(
  store: Store,
  target: Connectable,
  beginning: Place & { returnPath?: string },
): Promise<string> {
  const { db, keyring } = store;
  const { namespace, returnPath = null } = beginning;
  if (returnPath !== null && !isSafePath(returnPath)) {
    throw new ConnectError("body.returnPath must be a path on the same site, such as /apps.");
  }
  const plan = await planAttempt(store, target, beginning);
  const flow = { ...target.oauth, ...plan.discovered };
  const verifier = flow.pkce === false ? undefined : oauth.generateRandomCodeVerifier();
  // The page that receives the callback learns from the state which namespace to tell.
  const state = `${namespace}.${oauth.generateRandomState()}`;

  const id = keyring.digest(state);
  const attempt: Attempt = { fingerprint: fingerprintOf(store, target), returnPath, verifier, ...plan };
  const { namespaceUid: namespace_uid, user: user_name } = target.owner;
  const row = {
    id,
    namespace_uid,
    user_name,
    target: formatTarget(target.owner.target),
    expires_at: fromNow(ATTEMPT_MS),
  };
  await db
    .insertInto("oauth_attempts")
    .values({ ...row, attempt: keyring.seal(attempt, `oauth_attempts/${id}`) })
    .execute();
  await sql`
    delete from oauth_attempts where id in (
      select id from oauth_attempts where namespace_uid = ${namespace_uid} and user_name = ${user_name}
      order by expires_at desc offset ${ATTEMPTS_PER_USER})`.execute(db);

  const url = new URL(flow.authorizeUrl ?? "");
  const parameters = {
    ...flow.authorizeParameters,
    response_type: "code",
    client_id: flow.client?.id,
    redirect_uri: plan.redirectUri,
    state,
    [flow.scopeParameter ?? "scope"]: flow.scopes?.join(flow.scopeSeparator ?? " "),
    resource: flow.resource,
    code_challenge: verifier && (await oauth.calculatePKCECodeChallenge(verifier)),
    code_challenge_method: verifier && "S256",
  };
  for (const [name, value] of Object.entries(parameters)) if (value) url.searchParams.set(name, value);
  return url.href;
}

async function redeem(target: Connectable, attempt: Attempt, callback: Callback): Promise<UserCredential> {
  const { code, iss, error, path } = callback;
  const { personal, oauth: config, fetch } = target;
  const { discovered, verifier, redirectUri, namesIssuer } = attempt;
  const flow = { ...config, ...discovered };
  if (path !== undefined && path !== new URL(redirectUri).pathname)
    throw new ConnectError("The callback came to another app's address, so its code was not passed on.");
  if (iss === undefined && namesIssuer)
    throw new ConnectError("The callback lacks iss, which this provider sends. Pass it on.");
  if (iss !== undefined && iss !== (flow.issuer ?? iss))
    throw new ConnectError("The callback came from another authorization server than the one that was asked.");
  if (error !== undefined || !code)
    throw new ConnectError(
      `The provider did not give access (${errorCode(error) ?? "no code"}), so nothing was connected.`,
    );

  const tokens = await requestTokens(fetch, flow, "authorization_code", {
    code,
    redirect_uri: redirectUri,
    ...(verifier && { code_verifier: verifier }),
    ...(flow.repeatScopes && { scope: flow.scopes?.join(flow.scopeSeparator ?? " ") ?? "" }),
  });
  const { fields, refreshToken, issuedAt, expiresIn } = tokens;
  const lacking = personal.required.find((name) => !Object.hasOwn(fields, name));
  const fault = lacking
    ? `${lacking} is missing`
    : misfit(personal.auth, { ...personal.shared, ...fields }, personal.parameters)?.message;
  if (fault) throw new ProviderError(`the provider's answer does not fit the templates: ${fault}`);
  const scopes = tokens.scopes ?? (await lookUpScopes(fetch, flow, tokens)) ?? null;
  const grant = {
    ...lifetime(issuedAt, expiresIn, false),
    refreshToken,
    scopes,
    issuedTo: issuedTo(config),
    revokeUrl: flow.revokeUrl,
    discovered,
  };
  return { fields, destinations: personal.destinations, grant };
}

/** Someone else's state is refused like an unknown one, and stays good for the user who began it. */
export async function finishConnect(
  store: Store,
  { namespaceUid, user }: Omit<Owner, "target">,
  callback: Callback,
  find: (owner: Owner) => Connectable,
): Promise<{ owner: Owner; returnPath: string | null; revision: number }> {
  const id = store.keyring.digest(callback.state);
  const row = await store.db
    .updateTable("oauth_attempts")
    .set({ used: true })
    .where((eb) => eb.and({ id, namespace_uid: namespaceUid, user_name: user, used: false }))
    .where("expires_at", ">", NOW)
    .returning(["target", "attempt"])
    .executeTakeFirst();
  if (!row)
    throw new ConnectError(
      "This attempt to connect has expired, has been used, or was begun by someone else. Connect again.",
    );
  const attempt = store.keyring.open<Attempt>(row.attempt, `oauth_attempts/${id}`);
  const owner = { namespaceUid, user, target: parseTarget(row.target) };
  const target = find(owner);
  if (attempt.fingerprint !== fingerprintOf(store, target))
    throw new ConnectError("The app's configuration has changed since this attempt began. Connect again.");

  const revision = await putCredential(store, owner, await redeem(target, attempt, callback), async (db) => {
    const held = await db.deleteFrom("oauth_attempts").where("id", "=", id).returning("id").executeTakeFirst();
    if (!held) throw new ConnectError("The app was disconnected while it was being connected. Connect again.");
  });
  return { owner, returnPath: attempt.returnPath, revision };
}

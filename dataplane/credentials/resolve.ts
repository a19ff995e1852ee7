// Which credential a target's request gets: its user's own, or else the organization's. It reads only memory.
import { fits } from "../../lib/credentials/credential.ts";
import type { CredentialCache, Held } from "../../lib/credentials/credential-cache.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { type MintedTokens, needsMinting } from "../../lib/oauth/mint.ts";
import type { Renewal } from "../../lib/oauth/refresh.ts";
import { needsRefresh } from "../../lib/oauth/refresh.ts";
import { attribute } from "../../lib/policy/judge/attribute.ts";
import type { PolicySet, Target } from "../../lib/policy/match/policy-set.ts";
import { nameOf } from "../../lib/policy/match/policy-set.ts";
import { personalOf } from "../../lib/policy/model/config.ts";
import type { CredentialValues, MintConfig, PersonalConfig } from "../../lib/policy/model/credential-config.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { credentialError } from "./choose.ts";
import type { FormerSecrets } from "./former-secrets.ts";

export interface ResolvedCredential {
  kind: "credential";
  /** Absent if the request goes out without the target's credential. */
  values?: CredentialValues;
  /** Set if it is the user's own. */
  personal?: Held;
  /** Set while the token wants renewing. */
  due?: Due;
  /** Where to note that the origin has answered 401, so that the next request gets a new token. */
  token?: { rejected?: boolean };
}

export type Due = { target: Target } & ({ mint: MintConfig } | { refresh: Omit<Renewal, "namespace" | "fetch"> });

export interface KnownTokens {
  /** Absent in a gate without a store. */
  users?: Pick<CredentialCache, "get">;
  minted: Pick<MintedTokens, "get">;
  /** Absent where nothing is sent. */
  former?: FormerSecrets;
}

export interface Holder {
  policySet: PolicySet;
  sandbox: { user?: string };
}

export const NO_CREDENTIAL: ResolvedCredential = { kind: "credential" };

/** The user's credential, unless it was stored for another destination. A damaged one is not taken for none. */
export function heldFor(
  { users }: KnownTokens,
  { policySet, sandbox: { user } }: Holder,
  target: Target,
): Held | undefined {
  const personal = personalOf(target);
  if (!personal || user === undefined) return undefined;
  const held = users?.get({ namespaceUid: policySet.config.uid, user, target });
  return held && (!held.credential || fits(held.credential, personal)) ? held : undefined;
}

/** Whether the request's target has only users' credentials, and this user has one. It is asked before the verdict. */
export function hasConnected(tokens: KnownTokens, holder: Holder, request: RequestHead): boolean {
  const isConnected = ({ target }: { target: Target }): boolean =>
    target.credential.state === "unconnected" && heldFor(tokens, holder, target) !== undefined;
  const claims = holder.policySet.claims(request.origin);
  if (!claims.some(isConnected)) return false;
  if (claims.every(({ target }) => target === claims[0]?.target)) return true;
  const attribution = attribute(holder.policySet, request);
  return attribution.kind === "owned" && isConnected(attribution);
}

function personalCredential(
  holder: Holder,
  target: Target,
  config: PersonalConfig,
  held: Held,
): ResolvedCredential | Refusal {
  const { credential } = held;
  const { auth, parameters, shared, oauth, fault } = config;
  if (fault) return credentialError("target_secret", `for ${nameOf(target)}, ${fault}`);
  if (!credential) return credentialError("unreadable", `the user's credential for ${nameOf(target)} does not decrypt`);
  const values = { auth, parameters, fields: { ...shared, ...credential.fields } };
  const resolved: ResolvedCredential = { kind: "credential", values, personal: held, token: held };
  const { grant } = credential;
  if (!grant || !oauth || !needsRefresh(grant, held)) return resolved;
  const owner = { namespaceUid: holder.policySet.config.uid, user: holder.sandbox.user ?? "", target };
  return { ...resolved, due: { target, refresh: { owner, held, credential: { ...credential, grant }, oauth } } };
}

export function resolveCredential(tokens: KnownTokens, holder: Holder, target: Target): ResolvedCredential | Refusal {
  const { credential } = target;
  const held = heldFor(tokens, holder, target);
  if (held && credential.personal) return personalCredential(holder, target, credential.personal, held);

  if (credential.state === "faulty")
    return credentialError("target_secret", `for ${nameOf(target)}, ${credential.why}`);
  if (credential.state === "unconnected" && target.kind === "MCPServer")
    return credentialError("not_connected", `this sandbox's user has not connected ${nameOf(target)}`);
  if (credential.state !== "ready") return NO_CREDENTIAL;
  const { auth, parameters, mint } = credential;
  if (!mint) return { kind: "credential", values: credential };

  const token = tokens.minted.get(holder.policySet.config.uid, mint);
  const values = token && { auth, parameters, fields: { access_token: token.token } };
  return { kind: "credential", values, token, due: needsMinting(token) ? { target, mint } : undefined };
}

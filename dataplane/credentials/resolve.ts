// Which credential a target's request gets: its user's own, or else the organization's. It reads only memory.
import type { Auth } from "../../crds/common.ts";
import { formatTarget } from "../../lib/approvals/approval.ts";
import { fits } from "../../lib/credentials/credential.ts";
import type { Held } from "../../lib/credentials/credential-cache.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { needsMinting } from "../../lib/oauth/mint.ts";
import { type ProviderFetch, providerFetch } from "../../lib/oauth/provider-fetch.ts";
import { needsRefresh } from "../../lib/oauth/refresh.ts";
import type { Failure } from "../../lib/oauth/single-flight.ts";
import { attribute } from "../../lib/policy/judge/attribute.ts";
import type { Target } from "../../lib/policy/match/policy-set.ts";
import type { Fields, PersonalConfig } from "../../lib/policy/model/credential-config.ts";
import type { Verdict } from "../../lib/policy/rules/weigh.ts";
import type { PolicyContext } from "../assess/identity.ts";
import { nameOf } from "../assess/verdict.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import type { Gate } from "../gate/gate.ts";
import type { Unowned } from "../gate/passage.ts";
import { credentialError } from "./choose.ts";

export interface CredentialValues {
  auth: Auth;
  /** The secret values. */
  fields: Fields;
  parameters: Fields;
}

export interface ResolvedCredential {
  kind: "supply";
  /** Absent if the request goes out without the target's credential. */
  filling?: CredentialValues;
  /** Set if it is the user's own. */
  personal?: Held;
  /** Set while the token is due. Once it resolves to nothing, ask for the supply again. */
  renew?(): Promise<Refusal | undefined>;
  /** Where to note that the origin has answered 401, so that the next request gets a new token. */
  token?: { rejected?: boolean };
}

const NOTHING: ResolvedCredential = { kind: "supply" };

/** The user's credential, unless it was stored for another destination. A damaged one is not taken for none. */
function heldFor({ users }: Gate, { policySet, sandbox: { user } }: PolicyContext, target: Target): Held | undefined {
  const { personal } = target.credential;
  if (!personal || user === undefined) return undefined;
  const held = users?.cache.get({ namespaceUid: policySet.config.uid, user, target });
  return held && (!held.credential || fits(held.credential, personal)) ? held : undefined;
}

/** Whether the request's target has only users' credentials, and this user has one. It is asked before the verdict. */
export function hasConnected(gate: Gate, context: PolicyContext, request: RequestHead): boolean {
  const isConnected = ({ target }: { target: Target }): boolean =>
    target.credential.state === "unconnected" && heldFor(gate, context, target) !== undefined;
  const claims = context.policySet.claims(request.origin);
  if (!claims.some(isConnected)) return false;
  if (claims.every(({ target }) => target === claims[0]?.target)) return true;
  const attribution = attribute(context.policySet, request);
  return attribution.kind === "owned" && isConnected(attribution);
}

function fetchFor(gate: Gate, { cluster, policySet }: PolicyContext, target: Target): ProviderFetch {
  return providerFetch({ cluster, guard: gate.guardFor(cluster), dialer: gate.dialer }, policySet.config, target);
}

function refusalFor(target: Target, failure: Failure | undefined): Refusal | undefined {
  if (!failure) return undefined;
  const [detail, message] = failure.ended
    ? [
        "disconnected",
        `Your user's connection to ${nameOf(target)} has ended: ${failure.why}. Nothing was sent. Do not retry; ask them to connect it again.`,
      ]
    : [
        "token_unavailable",
        `Tidegate could not get a fresh token for ${nameOf(target)}: ${failure.why}. Nothing was sent. Retry in a moment; if it goes on, tell your user.`,
      ];
  return refuse("credential_error", detail, message);
}

function personalSupply(
  gate: Gate,
  context: PolicyContext,
  target: Target,
  config: PersonalConfig,
  held: Held,
): ResolvedCredential | Refusal {
  const { credential } = held;
  const { auth, parameters, shared, oauth, fault } = config;
  if (fault) return credentialError("target_secret", `for ${nameOf(target)}, ${fault}`);
  if (!credential) return credentialError("unreadable", `the user's credential for ${nameOf(target)} does not decrypt`);
  const filling = { auth, parameters, fields: { ...shared, ...credential.fields } };
  const supply: ResolvedCredential = { kind: "supply", filling, personal: held, token: held };
  const { grant } = credential;
  if (!grant || !oauth || !needsRefresh(grant, held)) return supply;

  const { name: namespace, uid: namespaceUid } = context.policySet.config;
  const owner = { namespaceUid, user: context.sandbox.user ?? "", target };
  const renewal = {
    namespace,
    owner,
    held,
    credential: { ...credential, grant },
    oauth,
    fetch: fetchFor(gate, context, target),
  };
  return { ...supply, renew: async () => refusalFor(target, await gate.users?.refresh(renewal)) };
}

/** A refusal comes before any question to a person, so that nobody approves in vain. */
export function supplyFor(
  gate: Gate,
  context: PolicyContext,
  verdict: Verdict | Unowned,
): ResolvedCredential | Refusal {
  if (verdict.kind === "unowned") return NOTHING;
  const { target } = verdict;
  const { credential } = target;
  const held = heldFor(gate, context, target);
  if (held && credential.personal) return personalSupply(gate, context, target, credential.personal, held);

  if (credential.state === "faulty")
    return credentialError("target_secret", `for ${nameOf(target)}, ${credential.why}`);
  if (credential.state === "unconnected" && target.kind === "MCPServer")
    return credentialError("not_connected", `this sandbox's user has not connected ${nameOf(target)}`);
  if (credential.state !== "ready") return NOTHING;
  const { auth, parameters, mint } = credential;
  if (!mint) return { kind: "supply", filling: credential };

  const { name: namespace, uid } = context.policySet.config;
  const token = gate.minted.get(uid, mint);
  const supply: ResolvedCredential = {
    kind: "supply",
    filling: token && { auth, parameters, fields: { access_token: token.token } },
    token,
  };
  if (!needsMinting(token)) return supply;
  const failed = (reason: string): void =>
    gate.log.warn({ event: "token_mint_failed", namespace, target: formatTarget(target), reason });
  const renew = (): Promise<Failure | undefined> =>
    gate.minted.mint(uid, mint, fetchFor(gate, context, target), failed);
  return { ...supply, renew: async () => refusalFor(target, await renew()) };
}

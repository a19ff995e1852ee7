// An origin may keep a credential, in a log or a list of recent requests, and show it in the answer to any other.
import { hasExpired } from "../../lib/credentials/credential.ts";
import { DEFAULT_PORTS, type Origin } from "../../lib/http/request.ts";
import type { InjectEntry } from "../../lib/inject/entry.ts";
import type { Claim, Target } from "../../lib/policy/match/policy-set.ts";
import type { AllowConfig } from "../../lib/policy/model/config.ts";
import type { Source } from "./former-secrets.ts";
import { partsOf, secretsOf } from "./parts.ts";
import { type CredentialValues, type Holder, type KnownTokens, NO_CREDENTIAL, resolveCredential } from "./resolve.ts";
import { isLong, type Secret } from "./scrubber.ts";

function secretsIn(values: CredentialValues): Secret[] {
  const ofParts = partsOf(values.auth, values).flatMap(({ secrets }) => secrets);
  return values.auth.aws
    ? [...ofParts, ...Object.values(values.fields).flatMap((any) => secretsOf(any, "mask"))]
    : ofParts;
}

function ofTarget(tokens: KnownTokens, holder: Holder, target: Target): Source[] {
  const { policySet, sandbox } = holder;
  const { credential } = target;
  const key = `${policySet.config.uid} ${target.kind} ${target.name}`;
  // A user's own credential replaces the organization's, which the sandbox may have used until then.
  const shared = resolveCredential(tokens, { policySet, sandbox: {} }, target);
  const { values } = shared.kind === "credential" ? shared : NO_CREDENTIAL;
  const minted =
    credential.state === "ready" && credential.mint
      ? tokens.minted.get(policySet.config.uid, credential.mint)
      : undefined;
  const sources: Source[] = [{ key, secrets: values ? secretsIn(values) : [], lifetime: minted }];
  if (!credential.personal || sandbox.user === undefined) return sources;
  const own = resolveCredential(tokens, holder, target);
  const { personal, values: ownValues } = own.kind === "credential" ? own : NO_CREDENTIAL;
  const secrets = personal && ownValues ? secretsIn(ownValues) : [];
  return [...sources, { key: `${key} ${sandbox.user}`, secrets, lifetime: personal?.credential?.grant }];
}

function replacedMints({ minted }: KnownTokens, { policySet }: Holder, { credential }: Target): Secret[] {
  const token = credential.state === "ready" && credential.mint && minted.get(policySet.config.uid, credential.mint);
  return token ? token.replaced.flatMap((old) => (hasExpired(old) ? [] : secretsOf(old.token, "mask"))) : [];
}

export interface HostSecrets {
  /** But for those that are short. */
  known: Secret[];
  /** To call when the request goes out, so that they are still known once they have been replaced. */
  remember(): void;
}

/** Where only the organization's own values are at stake, they stand as long as the configuration that has them. */
const fixed = new WeakMap<Claim[], HostSecrets>();

const isFixed = ({ target: { credential } }: Claim, user?: string): boolean =>
  (user === undefined || !credential.personal) && !(credential.state === "ready" && credential.mint);

/** Every secret that the gate could add to a request of this sandbox to this host, or could a while ago. */
export function hostSecrets(
  tokens: KnownTokens,
  holder: Holder & { sandbox: { uid: string } },
  origin: Origin,
  rules: AllowConfig[],
  entries: InjectEntry[],
): HostSecrets {
  const claims = holder.policySet.claims(origin);
  const lasts =
    claims.length > 0 &&
    entries.length === 0 &&
    origin.port === DEFAULT_PORTS.https &&
    !rules.some(({ secret }) => secret) &&
    claims.every((claim) => isFixed(claim, holder.sandbox.user));
  const secrets = (lasts && fixed.get(claims)) || gather(tokens, holder, origin, rules, entries);
  if (lasts) fixed.set(claims, secrets);
  return secrets;
}

function gather(
  tokens: KnownTokens,
  holder: Holder & { sandbox: { uid: string } },
  origin: Origin,
  rules: AllowConfig[],
  entries: InjectEntry[],
): HostSecrets {
  const { policySet, sandbox } = holder;
  const sources: Source[] = [];
  const targets = new Set<Target>();
  // What answers on another port, such as plain HTTP's, is often the same server.
  for (const port of new Set([origin.port, DEFAULT_PORTS.https]))
    for (const { target } of policySet.claims({ host: origin.host, port })) targets.add(target);
  for (const target of targets) sources.push(...ofTarget(tokens, holder, target));
  for (const { secret } of rules) {
    if (!secret) continue;
    const key = `${policySet.config.uid} rule ${origin.host} ${secret.name} ${secret.header}`;
    sources.push({ key, secrets: secret.value === undefined ? [] : secretsOf(secret.value, "mask") });
  }
  for (const { name, value, placeholder, query, body } of entries) {
    const secrets = secretsOf(value, query !== undefined || body ? "placeholder" : "mask", placeholder);
    sources.push({ key: `${sandbox.uid} entry ${name}`, secrets });
  }
  const known: Secret[] = [];
  for (const { secrets } of sources) known.push(...secrets);
  for (const target of targets) known.push(...replacedMints(tokens, holder, target));
  for (const source of sources) known.push(...(tokens.former?.get(source) ?? []));
  return {
    known: known.filter(isLong),
    remember() {
      for (const source of sources) tokens.former?.note(source);
    },
  };
}

// An origin may keep a credential, in a log or a list of recent requests, and show it in the answer to any other.

import { hasExpired } from "../../lib/credentials/credential.ts";
import { DEFAULT_PORTS, type Origin } from "../../lib/http/request.ts";
import type { InjectEntry } from "../../lib/inject/entry.ts";
import type { Claim, Target } from "../../lib/policy/match/policy-set.ts";
import type { AllowConfig } from "../../lib/policy/model/config.ts";
import type { CredentialValues } from "../../lib/policy/model/credential-config.ts";
import { NOTE_MS, type Source } from "./former-secrets.ts";
import { partsOf, secretsFor, secretsOf } from "./parts.ts";
import { type Holder, heldFor, type KnownTokens, NO_CREDENTIAL, resolveCredential } from "./resolve.ts";
import { isLong, type Secret } from "./scrubber.ts";

function secretsIn(values: CredentialValues): Secret[] {
  const { paths = [], body = [], subprotocol = "" } = values.auth;
  const ofParts = partsOf(values.auth, values).flatMap(({ secrets }) => secrets);
  for (const template of paths) ofParts.push(...secretsFor(template, values, "placeholder"));
  for (const { value } of body) ofParts.push(...secretsFor(value, values, "mask"));
  if (subprotocol) ofParts.push(...secretsFor(subprotocol, values, "mask"));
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

interface Gathered extends HostSecrets {
  targets: Target[];
  /** That of the former secrets. */
  revision?: number;
}

type SandboxHolder = Holder & { sandbox: { uid: string } };

/** What has only the organization's fixed values in it stands for as long as the configuration and the sandbox do. */
const standing = new WeakMap<Claim[], WeakMap<object, Gathered>>();

const varies = (tokens: KnownTokens, holder: Holder, target: Target): boolean =>
  (target.credential.state === "ready" && target.credential.mint !== undefined) ||
  heldFor(tokens, holder, target) !== undefined;

/** Every secret that the gate could add to a request of this sandbox to this host, or could a while ago. */
export function hostSecrets(
  tokens: KnownTokens,
  holder: SandboxHolder,
  origin: Origin,
  rules: AllowConfig[],
  entries: InjectEntry[],
): HostSecrets {
  if (entries.length > 0 || rules.some(({ secret }) => secret)) return gather(tokens, holder, origin, rules, entries);
  const claims = holder.policySet.claims(origin);
  const stands = ({ targets, revision }: Gathered): boolean =>
    revision === tokens.former?.revision && !targets.some((target) => varies(tokens, holder, target));
  const earlier = standing.get(claims)?.get(holder.sandbox);
  if (earlier && stands(earlier)) return earlier;
  const gathered = gather(tokens, holder, origin, [], []);
  if (claims.length > 0 && stands(gathered))
    standing.set(claims, (standing.get(claims) ?? new WeakMap()).set(holder.sandbox, gathered));
  return gathered;
}

function gather(
  tokens: KnownTokens,
  holder: SandboxHolder,
  origin: Origin,
  rules: AllowConfig[],
  entries: InjectEntry[],
): Gathered {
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
  let notedAt = 0;
  return {
    known: known.filter(isLong),
    targets: [...targets],
    revision: tokens.former?.revision,
    remember() {
      if (Date.now() - notedAt < NOTE_MS) return;
      notedAt = Date.now();
      for (const source of sources) tokens.former?.note(source);
    },
  };
}

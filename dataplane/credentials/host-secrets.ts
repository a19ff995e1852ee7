// An origin may keep a credential, in a log or a list of recent requests, and show it in the answer to any other.
import { hasExpired } from "../../lib/credentials/credential.ts";
import { DEFAULT_PORTS, type Origin } from "../../lib/http/request.ts";
import type { InjectEntry } from "../../lib/inject/entry.ts";
import type { Target } from "../../lib/policy/match/policy-set.ts";
import type { AllowConfig } from "../../lib/policy/model/config.ts";
import { partsOf, secretsOf } from "./parts.ts";
import { type CredentialValues, type Holder, type KnownTokens, resolveCredential } from "./resolve.ts";
import { isLong, type Secret } from "./scrubber.ts";

function secretsIn(values: CredentialValues): Secret[] {
  const ofParts = partsOf(values.auth, values).flatMap(({ secrets }) => secrets);
  return values.auth.aws
    ? [...ofParts, ...Object.values(values.fields).flatMap((any) => secretsOf(any, "mask"))]
    : ofParts;
}

function ofTarget(tokens: KnownTokens, holder: Holder, target: Target): Secret[] {
  const { policySet } = holder;
  const { credential } = target;
  const secrets: Secret[] = [];
  // A user's own credential replaces the organization's, which the sandbox may have used until then.
  for (const any of credential.personal ? [holder, { policySet, sandbox: {} }] : [holder]) {
    const resolved = resolveCredential(tokens, any, target);
    if (resolved.kind === "credential" && resolved.values) secrets.push(...secretsIn(resolved.values));
  }
  const minted =
    credential.state === "ready" && credential.mint && tokens.minted.get(policySet.config.uid, credential.mint);
  for (const old of minted ? minted.replaced : []) if (!hasExpired(old)) secrets.push(...secretsOf(old.token, "mask"));
  return secrets;
}

/** Every secret that the gate could add to a request of this sandbox to this host, but for those that are short. */
export function hostSecrets(
  tokens: KnownTokens,
  holder: Holder,
  origin: Origin,
  rules: AllowConfig[],
  entries: InjectEntry[],
): Secret[] {
  const secrets: Secret[] = [];
  const targets = new Set<Target>();
  // What answers on another port, such as plain HTTP's, is often the same server.
  for (const port of new Set([origin.port, DEFAULT_PORTS.https]))
    for (const { target } of holder.policySet.claims({ host: origin.host, port })) targets.add(target);
  for (const target of targets) secrets.push(...ofTarget(tokens, holder, target));
  for (const { secret } of rules) if (secret?.value !== undefined) secrets.push(...secretsOf(secret.value, "mask"));
  for (const { value, placeholder, query, body } of entries)
    secrets.push(...secretsOf(value, query !== undefined || body ? "placeholder" : "mask", placeholder));
  return secrets.filter(isLong);
}

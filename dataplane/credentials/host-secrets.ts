// An origin may keep a credential, in a log or a list of recent requests, and show it in the answer to any other.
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

/** A user's own credential replaces the organization's, which the sandbox may have used until then. */
function ofTarget(tokens: KnownTokens, holder: Holder, target: Target): Secret[] {
  const holders = target.credential.personal ? [holder, { policySet: holder.policySet, sandbox: {} }] : [holder];
  return holders.flatMap((any) => {
    const credential = resolveCredential(tokens, any, target);
    return credential.kind === "credential" && credential.values ? secretsIn(credential.values) : [];
  });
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

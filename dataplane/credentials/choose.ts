import { codingOf } from "../../lib/http/codings.ts";
import { bodyFormat, type RequestHead } from "../../lib/http/request.ts";
import type { InjectEntry } from "../../lib/inject/entry.ts";
import type { AllowConfig, RuleSecretConfig } from "../../lib/policy/model/config.ts";
import type { Destination } from "../assess/destination.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import { fillHeader, fillQuery } from "./placeholders.ts";

/** The credentials that belong to a request's host, whichever target owns the request. */
export interface Credentials {
  secret?: RuleSecretConfig;
  entries: InjectEntry[];
}

/** A host's credentials go only over verified TLS, or to an internal service that speaks plain HTTP. */
export function chooseCredentials(
  request: RequestHead,
  { egressMatch }: Destination,
  rule: AllowConfig,
  entries: InjectEntry[],
): Credentials {
  const safe = request.origin.scheme === "https" || egressMatch.internal?.tls === false;
  return safe ? { secret: rule.secret, entries } : { entries: [] };
}

/** Whether an entry could have a placeholder to fill in this request's body. */
export function fillsBody({ hasBody, headers }: RequestHead, { entries }: Credentials): boolean {
  return (
    hasBody && entries.some(({ body }) => body) && bodyFormat(headers) !== undefined && codingOf(headers) === "identity"
  );
}

/** Whether none of the host's credentials would go into this request. */
export function isBare(request: RequestHead, credentials: Credentials): boolean {
  const fills = (entry: InjectEntry): boolean =>
    Boolean(fillHeader(request.headers, entry) ?? fillQuery(request.target, entry));
  return !credentials.secret && !credentials.entries.some(fills) && !fillsBody(request, credentials);
}

export function credentialError(detail: string, why: string): Refusal {
  const message = `Tidegate has no usable credential for this request: ${why}. Nothing was sent, and a retry will not help until that is mended. Tell your user.`;
  return refuse("credential_error", detail, message);
}

/** What would make injection fail. It is asked before a person is, so that nobody approves in vain. */
export function credentialFault({ secret }: Credentials): Refusal | undefined {
  if (secret && secret.value === undefined) {
    return credentialError("rule_secret", "the platform's Secret for this host is missing or unusable");
  }
  return undefined;
}

import type { Auth, BodyPlace } from "../../crds/common.ts";
import { hasFields } from "../../lib/fields/fill.ts";
import { codingOf } from "../../lib/http/codings.ts";
import { bodyFormat, type RequestHead } from "../../lib/http/request.ts";
import type { InjectEntry } from "../../lib/inject/entry.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { isFor } from "../../lib/policy/match/declared-places.ts";
import type { EgressMatch } from "../../lib/policy/match/egress.ts";
import type { AllowConfig, RuleSecretConfig } from "../../lib/policy/model/config.ts";
import type { DetailOf } from "../../lib/refusals/codes.ts";
import { isSmall } from "../body/request-body.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import { fillHeader, fillQuery } from "./placeholders.ts";
import { hasStamp } from "./stamps.ts";

/** The credentials that belong to a request's host, whichever target owns the request. */
export interface HostCredentials {
  secret?: RuleSecretConfig;
  entries: InjectEntry[];
}

/** A host's credentials go only over verified TLS, or to an internal service that speaks plain HTTP. */
export function chooseCredentials(
  request: RequestHead,
  { internal }: EgressMatch,
  rule: AllowConfig,
  entries: InjectEntry[],
): HostCredentials {
  const safe = request.origin.scheme === "https" || internal?.tls === false;
  return safe ? { secret: rule.secret, entries } : { entries: [] };
}

/** Whether an entry could have a placeholder to fill in this request's body. */
export function fillsBody({ hasBody, headers }: RequestHead, { entries }: HostCredentials): boolean {
  return (
    hasBody && entries.some(({ body }) => body) && bodyFormat(headers) !== undefined && codingOf(headers) === "identity"
  );
}

/**
 * Many placeholders for a long value could otherwise turn a small body into a huge one.
 * @limit requests :: A body with a place in `auth`, or one whose inject entries have been filled :: {MAX_FILLED_BYTES}
 * :: The first passes unfilled, and the second gets 403 `entry_body`
 */
export const MAX_FILLED_BYTES = 1024 * 1024;

/** The places in this request's body. It must be nothing but their actions, however it is read. */
export function bodyPlaces(request: RequestHead, { actions, contained }: Verdict, { body = [] }: Auth): BodyPlace[] {
  const { headers } = request;
  if (!contained || !isSmall(request, MAX_FILLED_BYTES) || codingOf(headers) !== "identity" || !hasFields(headers))
    return [];
  return body.filter((place) => actions.every((action) => isFor(place, action)));
}

/** Whether none of the host's credentials would go into this request, nor anything that was handed out for one. */
export function isBare(request: RequestHead, credentials: HostCredentials): boolean {
  const fills = (entry: InjectEntry): boolean =>
    Boolean(fillHeader(request.headers, entry) ?? fillQuery(request.target, entry));
  return (
    !credentials.secret && !credentials.entries.some(fills) && !fillsBody(request, credentials) && !hasStamp(request)
  );
}

export function credentialError(detail: DetailOf<"credential_error">, why: string): Refusal {
  const message = `Tidegate has no usable credential for this request: ${why}. Nothing was sent, and a retry will not help until that is mended. Tell your user.`;
  return refuse("credential_error", detail, message);
}

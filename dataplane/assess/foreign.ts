// On a host with a target, the only credentials that go out are the gate's, and what the origin has handed out.

import { isSameSecret } from "../../lib/digest.ts";
import { readQuery } from "../../lib/fields/form.ts";
import { codingOf } from "../../lib/http/codings.ts";
import { valuesOf } from "../../lib/http/headers.ts";
import { formatOrigin, type RequestHead, splitTarget } from "../../lib/http/request.ts";
import { overridesPath } from "../../lib/policy/judge/attribute.ts";
import { isRead } from "../../lib/policy/judge/presets.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { type Declared, type Places, placesAt } from "../../lib/policy/match/credential-places.ts";
import { pathReadings } from "../../lib/policy/match/path-readings.ts";
import type { CredentialValues } from "../../lib/policy/model/credential-config.ts";
import { UNKNOWN_CODING } from "../body/request-body.ts";
import { CHECKED_AT_ONCE } from "../body/tripwire.ts";
import { harmlessPresigner } from "../credentials/aws.ts";
import { bodyPlaces, type HostCredentials } from "../credentials/choose.ts";
import { FieldSearch, foreignCredential } from "../credentials/foreign-fields.ts";
import { screenHeaders } from "../credentials/foreign-headers.ts";
import type { Screening } from "../credentials/hand-outs.ts";
import { TRANSFER_HEADER } from "../credentials/hand-outs.ts";
import { type Injection, inject } from "../credentials/inject.ts";
import { resolveCredential } from "../credentials/resolve.ts";
import type { Secret } from "../credentials/scrubber.ts";
import { type Digest, hasStamp, type Redeemed, redeem, unstamped } from "../credentials/stamps.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { checkDeclaredHead, checkNested, nestedFields } from "./declared.ts";
import type { Facts, Need, Screened, SearchNeed, State } from "./facts.ts";
import type { PolicyContext } from "./identity.ts";

export interface Outgoing {
  context: PolicyContext;
  request: RequestHead;
  verdict?: Verdict;
  ofHost: HostCredentials;
  values?: CredentialValues;
  /** The host's other secrets, which must not come back either. */
  known?: Secret[];
}

/** Where the gate has no credential at all, an app can be there to judge what the sandbox does with its own. */
function onlyGates({ targets }: Places, { verdict, ofHost }: Outgoing): boolean {
  if (!verdict?.contained || ofHost.secret || ofHost.entries.length > 0) return false;
  return targets.every(({ passCredentials, credential }) => passCredentials && credential.state === "none");
}

/** A stamp is one sandbox's, under one user, and lapses when that user disconnects a target of the host. */
function digestFor({ tokens, digest }: State, context: PolicyContext, { targets }: Places): Digest {
  const connected = targets.filter((target) => "personal" in resolveCredential(tokens, context, target));
  const { policySet, sandbox } = context;
  const holder = [policySet.config.uid, sandbox.uid, sandbox.user, connected.map(({ name }) => name)];
  return (use, value) => digest(["stamp", holder, use, value]);
}

const transferStamp = ({ digest }: State, { sandbox }: PolicyContext, url: string, writes: boolean): string =>
  digest(["transfer", sandbox.uid, new URL(url).href, writes]);

/** Whether an app's LFS server has handed the sandbox this very request. */
export function isTransfer(state: State, context: PolicyContext, request: RequestHead): boolean {
  const [sent] = valuesOf(request.headers, TRANSFER_HEADER);
  if (sent === undefined) return false;
  const url = formatOrigin(request.origin) + request.target;
  return URL.canParse(url) && isSameSecret(sent, transferStamp(state, context, url, !isRead(request)));
}

function checkTarget(sent: Redeemed, { request, parameters }: Injection, search: FieldSearch): Refusal | undefined {
  const { path, query } = splitTarget(request.target);
  const { paths } = search.places;
  const holdsOne = (reading: string): boolean => paths.some((any) => reading.toLowerCase().startsWith(any));
  if (paths.length > 0 && !sent.link?.inPath && (pathReadings([path])?.some(holdsOne) ?? true))
    return foreignCredential("path", "path");
  for (const { 0: name, 1: url } of request.headers)
    if (overridesPath(name)) readQuery(splitTarget(url).query ?? "", (field) => search.check(field));
  if (!query) return search.refusal;
  const own = [...parameters, ...sent.parameters, ...harmlessPresigner(request)];
  readQuery(query, (field) => search.check(field, own));
  return search.refusal;
}

/** Searches a body that is held. An origin may ignore Content-Encoding, so the bytes as they came count too. */
function checkBody(
  { body, searched }: Facts<unknown>,
  { request, verdict }: Outgoing,
  search: FieldSearch,
): Refusal | SearchNeed | undefined {
  const { raw, decoded = raw } = body ?? {};
  if (!raw || !decoded)
    return codingOf(request.headers) === "unknown" && search.body(request) ? UNKNOWN_CODING : undefined;
  if (raw === decoded && verdict?.members && search.ignores(request, verdict.members)) return undefined;
  if (searched?.places === search.places) {
    search.signsIn ||= searched.signsIn;
    return searched.refusal;
  }
  const steps = search.steps(request, [...new Set([decoded, raw])]);
  if (Math.max(raw.length, decoded.length) > CHECKED_AT_ONCE) return { kind: "need", what: "search", search, steps };
  for (const step of steps) step();
  return search.refusal;
}

/** A body with a place in it is held, to be filled or to be searched in depth. */
function checkDeclaredBody(
  declared: Declared,
  { body }: Facts<unknown>,
  { request, verdict, values }: Outgoing,
  own: string[],
): Refusal | Need | undefined {
  const nested = nestedFields(declared, request, verdict);
  if (body?.decoded) return nested.length > 0 ? checkNested(nested, body.decoded, own) : undefined;
  const wanted = nested.length > 0 || (verdict && values && bodyPlaces(request, verdict, values.auth).length > 0);
  return wanted ? { kind: "need", what: "body" } : undefined;
}

/** What goes to a link that was handed out is a file, in which the secret would be stored. */
const forLink = (values?: CredentialValues): CredentialValues | undefined =>
  values?.auth.body ? { ...values, auth: { ...values.auth, body: undefined } } : values;

/** Adds the gate's credentials, and refuses a request that would still carry one of the sandbox's. */
export function injectAndScreen(state: State, facts: Facts<unknown>, outgoing: Outgoing): Screened | Refusal | Need {
  const { context, request, verdict, ofHost, values, known } = outgoing;
  const raw = facts.body?.raw;
  const places = placesAt(context.policySet, request.origin);
  if (!places || onlyGates(places, outgoing)) return inject(request, verdict, ofHost, values, raw, known);

  const sent = hasStamp(request) ? redeem(request, digestFor(state, context, places)) : unstamped(request);
  const handedOut = sent.headers.map(([name]) => name.toLowerCase());
  const injection = inject(sent.request, verdict, ofHost, sent.link ? forLink(values) : values, raw, known, handedOut);
  if (injection.kind === "refusal") return injection;
  const placeholders = ofHost.entries.map(({ placeholder }) => placeholder).filter((any) => any !== undefined);
  const own = placeholders.length > 0 ? [...places.placeholders, ...placeholders] : places.placeholders;
  const headers = screenHeaders(sent, injection, places, own);
  if ("kind" in headers) return headers;
  injection.request.headers = headers;

  const search = new FieldSearch(places, placeholders);
  // What goes to a link that was handed out is a file, and a rewritten URL is the one that the origin named.
  const hasFields = request.hasBody && !sent.link;
  const { declared } = places;
  const stop =
    (facts.rewrite ? undefined : checkTarget(sent, injection, search)) ??
    (declared && checkDeclaredHead(declared, sent.request, verdict, own)) ??
    (declared && hasFields ? checkDeclaredBody(declared, facts, outgoing, own) : undefined) ??
    (hasFields ? checkBody(facts, outgoing, search) : undefined);
  if (stop) return stop;
  const hostAt: Screening["hostAt"] = (endpoint) => {
    const there = placesAt(context.policySet, endpoint);
    return there && { places: there, digest: digestFor(state, context, there) };
  };
  const transferTo: Screening["transferTo"] = (url, writes) => transferStamp(state, context, url, writes);
  const screened: Screened = injection;
  screened.screening = { sent, search, unsearched: hasFields && !raw, hostAt, transferTo };
  return screened;
}

/** For a request that waits for its host, or is under way and may have begun before its host had a target. */
export function screenHead(state: State, facts: Facts<unknown>, outgoing: Outgoing): Refusal | undefined {
  const outcome = injectAndScreen(state, { ...facts, body: undefined }, outgoing);
  return outcome.kind === "refusal" && outcome.code === "foreign_credential" ? outcome : undefined;
}

import { PLACEHOLDER } from "../../crds/names.ts";
import { fillField } from "../../lib/fields/fill.ts";
import { formDecode } from "../../lib/fields/form.ts";
import { isLight } from "../../lib/http/codings.ts";
import { type Header, isFieldValue, isNamed, valuesOf, withHeader, without } from "../../lib/http/headers.ts";
import { bodyFormat, type RequestHead, splitTarget } from "../../lib/http/request.ts";
import type { InjectEntry } from "../../lib/inject/entry.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { authFor } from "../../lib/policy/match/catalog-urls.ts";
import { placeholdersOf, standIn } from "../../lib/policy/match/declared-places.ts";
import { methodReadings } from "../../lib/policy/match/method-override.ts";
import type { CredentialValues } from "../../lib/policy/model/credential-config.ts";
import { fill } from "../../lib/policy/model/template.ts";
import { isSmall } from "../body/request-body.ts";
import type { Refusal } from "../exchange/refusal.ts";
import type { Signer } from "./aws.ts";
import { type Signing, signerFor, wantsSignature } from "./aws.ts";
import type { HostCredentials } from "./choose.ts";
import { bodyPlaces, credentialError, fillsBody, MAX_FILLED_BYTES } from "./choose.ts";
import { partsOf, secretsFor, secretsOf } from "./parts.ts";
import { fillBody, fillHeader, fillQuery, fillSubprotocol, fillTarget } from "./placeholders.ts";
import type { Secret } from "./scrubber.ts";

export interface Injection {
  kind: "injection";
  request: RequestHead;
  body?: Buffer;
  /** The names of the credentials that went in. */
  names: string[];
  /** What must not come back. */
  secrets: Secret[];
  /** Set if the request has yet to be signed, which comes after every other change. */
  signer?: Signer;
  /** Headers, in lower case, of which nothing that the sandbox sent is left. */
  replaced: string[];
  /** The values that went into the query. */
  parameters: string[];
}

interface Draft extends Injection {
  /** Headers, in lower case, that an earlier credential has set. */
  claimed: string[];
  signing?: Signing;
}

function claim(draft: Draft, name: string, value?: string): boolean {
  const lowerCase = name.toLowerCase();
  if (draft.claimed.includes(lowerCase)) return false;
  draft.claimed.push(lowerCase);
  draft.replaced.push(lowerCase);
  const { headers } = draft.request;
  draft.request.headers = value === undefined ? without(headers, lowerCase) : withHeader(headers, name, value);
  return true;
}

/** Sets a parameter once, in the place of its first occurrence if it has one. */
function withParameter(target: string, name: string, value: string): string {
  const { path, query } = splitTarget(target.replace(/#.*/s, ""));
  const fields = query ? query.split("&") : [];
  const isSame = (field: string): boolean => formDecode(field.replace(/=.*/s, "")) === name;
  const others = fields.filter((field) => !isSame(field));
  const place = fields.some(isSame) ? fields.findIndex(isSame) : others.length;
  return `${path}?${others.toSpliced(place, 0, `${encodeURIComponent(name)}=${encodeURIComponent(value)}`).join("&")}`;
}

function injectPath(draft: Draft, { target }: Verdict, values: CredentialValues): boolean {
  for (const template of values.auth.paths ?? []) {
    const filled = fillTarget(draft.request, template, values, placeholdersOf(target));
    if (!filled) continue;
    draft.request.target = filled;
    draft.secrets.push(...secretsFor(template, values, "placeholder"));
    return true;
  }
  return false;
}

/** The origin may choose that subprotocol, and the client must then get back the one that it offered. */
function injectSubprotocol(draft: Draft, { target }: Verdict, template: string, values: CredentialValues): boolean {
  for (const placeholder of placeholdersOf(target)) {
    const filled = fillSubprotocol(draft.request.headers, template, values, placeholder);
    if (!filled) continue;
    draft.request.headers = filled;
    draft.secrets.push(...secretsFor(template, values, "mask", placeholder));
    return true;
  }
  return false;
}

function injectBody(draft: Draft, verdict: Verdict, values: CredentialValues): boolean {
  const { request, body: before } = draft;
  const { fields, parameters, auth } = values;
  if (!before?.includes(PLACEHOLDER)) return false;
  for (const { field, value: template } of bodyPlaces(request, verdict, auth)) {
    const sent = placeholdersOf(verdict.target).map((placeholder) => standIn(template, parameters, placeholder));
    const value = fill(template, { ...parameters, ...fields });
    const filled = fillField(draft.body ?? before, request.headers, { field, sent, value });
    if (!filled) continue;
    draft.body = filled;
    request.headers = withHeader(request.headers, "Content-Length", String(filled.length));
    draft.secrets.push(...secretsFor(template, values, "mask"));
  }
  return draft.body !== before;
}

function injectTarget(draft: Draft, verdict: Verdict, values: CredentialValues): void {
  const { target } = verdict;
  const auth = authFor(target, values.auth, draft.request);
  const offered =
    auth.subprotocol && draft.request.upgrade && injectSubprotocol(draft, verdict, auth.subprotocol, values);
  let used = Boolean(offered);
  if (auth.paths && injectPath(draft, verdict, values)) used = true;
  if (auth.body && injectBody(draft, verdict, values)) used = true;
  for (const { place, name, value, secrets } of partsOf(auth, values)) {
    if (place === "query" && value !== undefined) {
      draft.request.target = withParameter(draft.request.target, name, value);
      draft.parameters.push(value);
      // OpenAI refuses a handshake that has the key in both places.
    } else if (!claim(draft, name, offered && secrets.length > 0 ? undefined : value)) continue;
    draft.secrets.push(...secrets);
    used = true;
  }
  if (auth.aws && wantsSignature(draft.request) && claim(draft, "Authorization", "")) {
    draft.signing = { aws: auth.aws, fields: { ...values.parameters, ...values.fields } };
    for (const value of Object.values(values.fields)) draft.secrets.push(...secretsOf(value, "mask"));
    used = true;
  }
  if (used) draft.names.push(`${target.kind === "MCPServer" ? "mcp" : "app"}:${target.name}`);
}

function injectEntry(draft: Draft, entry: InjectEntry, inBody: boolean): Refusal | undefined {
  const { request } = draft;
  const header = entry.header?.toLowerCase() ?? "";
  const inHeader = draft.claimed.includes(header) ? undefined : fillHeader(request.headers, entry);
  const inQuery = fillQuery(request.target, entry);
  if (!inHeader && !inQuery && !inBody) return undefined;

  if (inHeader) {
    if (!isFieldValue(entry.value))
      return credentialError("entry_value", `the inject entry ${entry.name} cannot be a header`);
    request.headers = inHeader.headers;
    draft.claimed.push(header);
    if (entry.placeholder === undefined) draft.replaced.push(header);
    for (const { filled, sent } of inHeader.tokens) {
      draft.secrets.push({ value: filled.replace(/=+$/, ""), placeholder: sent.replace(/=+$/, ""), inBodies: "mask" });
    }
  }
  request.target = inQuery ?? request.target;
  if (inQuery) draft.parameters.push(entry.value);
  const inBodies = inQuery || inBody ? "placeholder" : "mask";
  draft.secrets.push(...secretsOf(entry.value, inBodies, entry.placeholder));
  draft.names.push(`claim:${entry.name}`);
  return undefined;
}

/** Offers the origin only what the scrubber can read. A range of a compressed body cannot be decoded, and brotli and zstd take many MiB. */
function readableOnly(headers: Header[]): Header[] {
  const ranged = valuesOf(headers, "range").length > 0;
  const isOffered = (coding: string): boolean => coding === "identity" || (!ranged && isLight(coding));
  const isReadable = (member: string): boolean => isOffered(member.replace(/;.*/, "").trim().toLowerCase());
  const narrowed = (header: Header): Header => {
    if (isNamed(header, "grpc-accept-encoding") || isNamed(header, "connect-accept-encoding"))
      return [header[0], "identity"];
    if (!isNamed(header, "accept-encoding") || isOffered(header[1])) return header;
    return [header[0], header[1].split(",").filter(isReadable).join().trim() || "identity"];
  };
  return headers.every((header) => narrowed(header) === header) ? headers : headers.map(narrowed);
}

/** Completes what must not come back with the host's other secrets, and asks for an answer that can be searched. */
function guard(draft: Draft, known: Secret[]): Draft {
  for (const secret of known)
    if (!draft.secrets.some(({ value }) => value === secret.value)) draft.secrets.push(secret);
  if (draft.secrets.length > 0) draft.request.headers = readableOnly(draft.request.headers);
  return draft;
}

/**
 * Adds the credentials: the rule's secret, then the target's, then the inject entries by name. `handedOut` are the
 * headers, in lower case, that hold what the origin gave for this transfer, and only the rule's secret replaces that.
 */
export function inject(
  request: RequestHead,
  verdict: Verdict | undefined,
  credentials: HostCredentials,
  values?: CredentialValues,
  body?: Buffer,
  known: Secret[] = [],
  handedOut: string[] = [],
): Injection | Refusal {
  const draft: Draft = {
    kind: "injection",
    request: { ...request },
    body,
    names: [],
    secrets: [],
    replaced: [],
    parameters: [],
    claimed: [],
    signer: undefined,
  };
  // TRACE is answered with the request itself.
  const methods = verdict?.methods ?? methodReadings(request);
  if (methods.includes("TRACE") || methods.includes("TRACK")) return guard(draft, known);

  const { secret, entries } = credentials;
  if (secret?.value !== undefined) {
    claim(draft, secret.header, fill(secret.template, { value: secret.value }));
    draft.secrets.push(...secretsOf(secret.value, "mask"));
    draft.names.push(`secret:${secret.name}`);
  }
  for (const name of handedOut) draft.claimed.push(name);
  if (verdict?.contained && values) injectTarget(draft, verdict, values);
  // An entry names no field, so it is not filled in a WebSocket's message.
  const format =
    fillsBody(request, credentials) && isSmall(request) && !request.upgrade ? bodyFormat(request.headers) : undefined;
  const filled =
    format &&
    draft.body &&
    fillBody(
      draft.body,
      format,
      entries.filter((entry) => entry.body),
    );
  if (filled) {
    if (filled.body.length > MAX_FILLED_BYTES)
      return credentialError("entry_body", "its body holds too many placeholders");
    draft.body = filled.body;
    draft.request.headers = withHeader(draft.request.headers, "Content-Length", String(filled.body.length));
  }
  for (const entry of entries) {
    const refusal = injectEntry(draft, entry, filled?.used.has(entry) === true);
    if (refusal) return refusal;
  }
  guard(draft, known);
  const signer = draft.signing && signerFor(draft.signing, request, draft.request);
  if (typeof signer === "object") return signer;
  draft.signer = signer;
  return draft;
}

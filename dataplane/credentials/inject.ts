import { formDecode } from "../../lib/fields/form.ts";
import { isLight } from "../../lib/http/codings.ts";
import { type Header, isFieldValue, isNamed, valuesOf, withHeader } from "../../lib/http/headers.ts";
import { bodyFormat, type RequestHead, splitTarget } from "../../lib/http/request.ts";
import type { InjectEntry } from "../../lib/inject/entry.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { authFor } from "../../lib/policy/match/catalog-urls.ts";
import { methodReadings } from "../../lib/policy/match/method-override.ts";
import type { Target } from "../../lib/policy/match/policy-set.ts";
import { fill } from "../../lib/policy/model/template.ts";
import { isSmall } from "../body/request-body.ts";
import type { Refusal } from "../exchange/refusal.ts";
import type { Signer } from "./aws.ts";
import { type Signing, signerFor, wantsSignature } from "./aws.ts";
import type { HostCredentials } from "./choose.ts";
import { credentialError, fillsBody } from "./choose.ts";
import { partsOf, secretsOf } from "./parts.ts";
import { fillBody, fillHeader, fillQuery } from "./placeholders.ts";
import type { CredentialValues } from "./resolve.ts";
import type { Secret } from "./scrubber.ts";

/** Many placeholders for a long value could otherwise turn a small body into a huge one. */
const MAX_FILLED_BYTES = 1024 * 1024;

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

function claim(draft: Draft, name: string, value: string): boolean {
  const lowerCase = name.toLowerCase();
  if (draft.claimed.includes(lowerCase)) return false;
  draft.claimed.push(lowerCase);
  draft.replaced.push(lowerCase);
  draft.request.headers = withHeader(draft.request.headers, name, value);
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

function injectTarget(draft: Draft, target: Target, values: CredentialValues): void {
  const auth = authFor(target, values.auth, draft.request);
  let used = false;
  for (const { place, name, value, secrets } of partsOf(auth, values)) {
    if (place === "query") {
      draft.request.target = withParameter(draft.request.target, name, value);
      draft.parameters.push(value);
    } else if (!claim(draft, name, value)) continue;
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

function injectEntry(draft: Draft, entry: InjectEntry, format?: "json" | "form"): Refusal | undefined {
  const { request } = draft;
  const header = entry.header?.toLowerCase() ?? "";
  const inHeader = draft.claimed.includes(header) ? undefined : fillHeader(request.headers, entry);
  const inQuery = fillQuery(request.target, entry);
  const inBody = entry.body && format && draft.body ? fillBody(draft.body, format, entry) : undefined;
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
  if (inBody) {
    if (inBody.length > MAX_FILLED_BYTES) return credentialError("entry_body", "its body holds too many placeholders");
    draft.body = inBody;
    request.headers = withHeader(request.headers, "Content-Length", String(inBody.length));
  }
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
  return headers.map((header): Header => {
    const [name, value] = header;
    if (isNamed(header, "grpc-accept-encoding") || isNamed(header, "connect-accept-encoding"))
      return [name, "identity"];
    if (!isNamed(header, "accept-encoding") || isOffered(value)) return header;
    return [name, value.split(",").filter(isReadable).join().trim() || "identity"];
  });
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
  if (verdict?.contained && values) injectTarget(draft, verdict.target, values);
  const format = fillsBody(request, credentials) && isSmall(request) ? bodyFormat(request.headers) : undefined;
  for (const entry of entries) {
    const refusal = injectEntry(draft, entry, format);
    if (refusal) return refusal;
  }
  guard(draft, known);
  const signer = draft.signing && signerFor(draft.signing, request, draft.request);
  if (typeof signer === "object") return signer;
  draft.signer = signer;
  return draft;
}

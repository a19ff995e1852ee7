import { valuesOf } from "../http/headers.ts";
import { bodyFormat, type RequestHead, splitTarget } from "../http/request.ts";
import type { Owned } from "./attribute.ts";
import { classifyRest, type Occurrence, UNSPECIFIED } from "./classify-rest.ts";
import type { Facts } from "./condition.ts";
import { STRICTNESS } from "./config.ts";
import { type Document, formDocument, jsonDocument, parseJson } from "./document.ts";
import type { JudgeInput, Judgement } from "./judge.ts";
import { ANY_METHOD, methodReadings, overrideSearch } from "./method-override.ts";
import type { GatedPolicy } from "./rulebook.ts";
import { type Deed, policiesFor, weigh } from "./verdict.ts";

const MAX_METHODS = 8;

function readBody({ headers }: RequestHead, body: Buffer): Document | undefined {
  const format = bodyFormat(headers);
  if (format === "json") {
    const json = parseJson(body);
    return json && jsonDocument(json.tree);
  }
  // Any bytes are a form, so an origin that ignores Content-Type or Content-Encoding could find other fields in these.
  const text = body.toString();
  const doubtful = /^\s*[{[]/.test(text) || valuesOf(headers, "content-encoding").length > 0;
  return format === "form" && !doubtful ? formDocument(text) : undefined;
}

/** Parses the query and the body at most once, and only if a condition asks. */
function documentsOf(request: RequestHead, body: Buffer | undefined): Facts["document"] & { missed: boolean } {
  const parsed = new Map<string, Document | undefined>();
  const document = (name: string): Document | undefined => {
    if (parsed.has(name)) return parsed.get(name);
    if (name === "query") parsed.set(name, formDocument(splitTarget(request.target).query ?? ""));
    else if (name === "body" && body) parsed.set(name, readBody(request, body));
    else if (name === "body") document.missed = request.hasBody;
    return parsed.get(name);
  };
  document.missed = false;
  return document;
}

/** Judges a request to an ExternalApp. */
export function judgeApp(
  { target, readings, contained }: Owned,
  { request, subject, body, bare }: JudgeInput,
): Judgement {
  const search = request.hasBody ? overrideSearch(request.method, request.headers) : undefined;
  const methods = [...new Set([...methodReadings(request), ...((body && search?.(body.toString("latin1"))) ?? [])])];
  if (methods.length > MAX_METHODS)
    return { kind: "malformed", reason: "method_overrides", why: "it names too many methods" };

  const document = documentsOf(request, body);
  const skipsAsk = bare && target.credential.state === "unconnected";
  const deedOf = ({ action, method, params }: Occurrence): Deed => {
    const fallback = action?.default ?? "ASK";
    return {
      id: action?.id ?? UNSPECIFIED,
      description: action?.description,
      fallback: skipsAsk && fallback === "ASK" ? "ALWAYS" : fallback,
      facts: { user: subject.user ?? "", method, params, document },
    };
  };
  const policies = policiesFor(target, subject);
  const enforced = policies.filter(({ audit }) => !audit);
  const weighAs = (some: GatedPolicy[], verbs: string[]): ReturnType<typeof weigh> =>
    weigh(some, classifyRest(target, verbs, readings).map(deedOf));

  let outcome = weighAs(enforced, methods);
  if (document.missed) return { kind: "needs_body" };
  if (enforced.length < policies.length) outcome = weighAs(policies, methods);
  const verdict = { kind: "verdict", target, contained, methods, ...outcome } as const;
  if (body || outcome.policy === "DENY") return verdict;

  const risky = search && STRICTNESS[weighAs(enforced, [ANY_METHOD]).policy] > STRICTNESS[outcome.policy];
  return risky || document.missed ? { ...verdict, unread: { overrides: risky ? search : undefined } } : verdict;
}

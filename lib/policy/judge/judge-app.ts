import type { Policy } from "../../../crds/common.ts";
import { valuesOf } from "../../http/headers.ts";
import { bodyFormat, type RequestHead, splitTarget } from "../../http/request.ts";
import { parseJson } from "../../json/parse.ts";
import { evaluate, type Truth, type Variables } from "../cel/condition.ts";
import { type Document, formDocument, formExcess, jsonDocument, namesDocument } from "../cel/document.ts";
import { ANY_METHOD, methodReadings, overrideSearch } from "../match/method-override.ts";
import { multipartFields } from "../match/multipart.ts";
import { STRICTNESS } from "../model/config.ts";
import type { RootField } from "../protocols/graphql/document.ts";
import { locate, type Occurrence, UNSPECIFIED } from "../protocols/rest/classify.ts";
import { type ClassifiedAction, policiesFor, weigh } from "../rules/weigh.ts";
import type { Owned } from "./attribute.ts";
import { classifyApp } from "./classify-app.ts";
import { type Detail, detailsOf } from "./detail.ts";
import type { JudgeInput, Judgement } from "./judge.ts";

const MAX_METHODS = 8;

const typeOf = ({ headers }: RequestHead): string => valuesOf(headers, "content-type").join();
const carriesFields = (request: RequestHead): boolean =>
  request.hasBody && /application\/([\w.+-]+\+)?json|x-www-form-urlencoded|multipart\/form-data/i.test(typeOf(request));

function readBody(request: RequestHead, body: Buffer): Document | undefined {
  const { headers } = request;
  const parts = multipartFields(typeOf(request), body);
  if (parts) return namesDocument(parts.map(([name]) => name));
  const format = bodyFormat(headers);
  if (format === "json") {
    const json = parseJson(body);
    return json && jsonDocument(json.tree);
  }
  // Any bytes are a form, so an origin that ignores Content-Type or Content-Encoding could find other fields in these.
  const text = body.toString();
  const doubtful = /^\s*[{[]/.test(text) || valuesOf(headers, "content-encoding").length > 0;
  return format === "form" && !doubtful && !formExcess(text) ? formDocument(text) : undefined;
}

/** Parses the query and the body at most once, and only if a condition asks. */
function documentsOf(request: RequestHead, body: Buffer | undefined): Variables["document"] & { missed: boolean } {
  const parsed = new Map<string, Document | undefined>();
  const document = (name: string): Document | undefined => {
    if (parsed.has(name)) return parsed.get(name);
    if (name === "query") parsed.set(name, formDocument(splitTarget(request.target).query ?? ""));
    else if (name === "body" && (!request.hasBody || body?.length === 0)) parsed.set(name, formDocument(""));
    else if (name === "body" && body) parsed.set(name, readBody(request, body));
    else if (name === "body") document.missed = true;
    return parsed.get(name);
  };
  document.missed = false;
  return document;
}

const DOUBTFUL: Document = { value: undefined, spellings: new Map(), doubtful: true };

/** A field occurs once for each reading of the path, and its arguments are read only once. */
const parsedArgs = new WeakMap<RootField, Document>();

/** A GraphQL field has `args` in the place of a body. */
function fieldDocuments(field: RootField, ofRequest: Variables["document"]): Variables["document"] {
  return (name) => {
    if (name !== "args") return name === "query" ? ofRequest(name) : undefined;
    if (!parsedArgs.has(field)) parsedArgs.set(field, field.args ? jsonDocument(field.args) : DOUBTFUL);
    return parsedArgs.get(field);
  };
}

/** Judges a request to an ExternalApp. */
export function judgeApp({ target, readings, contained }: Owned, input: JudgeInput): Judgement {
  const { request, subject, body, bare } = input;
  const search = request.hasBody ? overrideSearch(request.method, request.headers) : undefined;
  const inBody = body && search?.(body.toString("latin1"));
  const methods = inBody ? [...new Set([...methodReadings(request), ...inBody])] : methodReadings(request);
  if (methods.length > MAX_METHODS)
    return { kind: "malformed", reason: "method_overrides", why: "it names too many methods" };
  const classify = (verbs: string[]): ReturnType<typeof classifyApp> =>
    classifyApp(locate(target.routes, request, verbs, readings), input);
  const classified = classify(methods);
  if (classified.kind !== "classified") return classified;

  const document = documentsOf(request, body);
  const hasFields = carriesFields(request);
  const skipsAsk = bare && target.credential.state === "unconnected";
  const variablesOf = ({ method, params, graphql, git }: Occurrence): Variables => {
    const documents = graphql ? fieldDocuments(graphql, document) : document;
    return { user: subject.user ?? "", method, params, git, document: documents, hasFields: hasFields && !graphql };
  };
  const truthOf = (any: Occurrence): Truth => (any.when ? evaluate(any.when, variablesOf(any)) : true);
  const counts = (any: Occurrence): boolean =>
    truthOf(any) !== false && !any.unless?.some((other) => truthOf(other) === true);
  const actionOf = (occurrence: Occurrence): ClassifiedAction => {
    const { action, graphql, unclear } = occurrence;
    const fallback = action?.default ?? "ASK";
    const field = graphql && !action ? `${graphql.operation} ${graphql.field}` : undefined;
    return {
      id: action?.id ?? UNSPECIFIED,
      description: action?.description,
      fallback: skipsAsk && fallback === "ASK" ? "ALWAYS" : fallback,
      variables: variablesOf(occurrence),
      field,
      unclear,
      unit: graphql ? `${graphql.place ?? graphql.field}` : occurrence.git?.ref,
    };
  };
  const policies = policiesFor(target, subject);
  const enforced = policies.filter(({ audit }) => !audit);
  const occurrences = classified.occurrences.filter(counts);
  const classifiedActions = occurrences.map(actionOf);
  const detail = (each: Policy[]): Detail[] => detailsOf(occurrences, each);

  let outcome = weigh(enforced, classifiedActions, detail);
  if (document.missed) return { kind: "needs_body" };
  if (enforced.length < policies.length) outcome = weigh(policies, classifiedActions, detail);
  const verdict = { kind: "verdict", target, contained, methods, push: classified.push, ...outcome } as const;
  if (body || outcome.policy === "DENY") return verdict;

  const overridden = search && classify([ANY_METHOD]);
  const risky =
    overridden &&
    (overridden.kind !== "classified" ||
      STRICTNESS[weigh(enforced, overridden.occurrences.filter(counts).map(actionOf)).policy] >
        STRICTNESS[outcome.policy]);
  return risky || document.missed ? { ...verdict, unread: { overrides: risky ? search : undefined } } : verdict;
}

// A request's query and body, as conditions see them.

import { valuesOf } from "../../http/headers.ts";
import type { RequestHead } from "../../http/request.ts";
import { bodyFormat, splitTarget } from "../../http/request.ts";
import { parseJson } from "../../json/parse.ts";
import type { Variables } from "../cel/condition.ts";
import type { Document } from "../cel/document.ts";
import { formDocument, formExcess, jsonDocument, namesDocument } from "../cel/document.ts";
import { multipartFields } from "../match/multipart.ts";

const typeOf = ({ headers }: RequestHead): string => valuesOf(headers, "content-type").join();

export const carriesFields = (request: RequestHead): boolean =>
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
export function documentsOf(
  request: RequestHead,
  body: Buffer | undefined,
): Variables["document"] & { missed: boolean } {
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

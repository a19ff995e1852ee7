// A request's query and body, as conditions see them.

import { valuesOf } from "../../http/headers.ts";
import { multipartFields } from "../../http/multipart.ts";
import type { RequestHead } from "../../http/request.ts";
import { bodyFormat, splitTarget } from "../../http/request.ts";
import type { Document } from "../cel/document.ts";
import { formDocument, formExcess, namesDocument } from "../cel/document.ts";
import type { Variables } from "../cel/evaluate.ts";
import { readJsonDocument } from "../cel/json-document.ts";

const typeOf = ({ headers }: RequestHead): string => valuesOf(headers, "content-type").join();

export const carriesFields = (request: RequestHead): boolean =>
  request.hasBody && /application\/([\w.+-]+\+)?json|x-www-form-urlencoded|multipart\/form-data/i.test(typeOf(request));

/** Gives the reason instead, if the body cannot be read. */
function readBody(request: RequestHead, body: Buffer): Document | string {
  const { headers } = request;
  const parts = multipartFields(typeOf(request), body);
  if (parts) return namesDocument(parts.map(([name]) => name));
  const format = bodyFormat(headers);
  if (format === "json") {
    const json = readJsonDocument(body);
    if ("spellings" in json) return json;
    return json.excess ?? "the body is not strict JSON in UTF-8, although its Content-Type says JSON";
  }
  if (typeOf(request) === "") return "the body has no Content-Type, such as application/json";
  if (!format) return "the body's Content-Type is neither application/json nor a form, in UTF-8";
  // Any bytes are a form, so an origin that ignores Content-Type or Content-Encoding could find other fields in these.
  const text = body.toString();
  if (/^\s*[{[]/.test(text))
    return "the body looks like JSON, but its Content-Type is application/x-www-form-urlencoded, not application/json";
  if (valuesOf(headers, "content-encoding").length > 0) return "the body is a form with a Content-Encoding";
  return formExcess(text) ?? formDocument(text);
}

export interface Documents {
  get: Variables["document"];
  /** Whether a condition has asked for a body that was not at hand. */
  missed: boolean;
  /** Whether one has asked for a param that has not been looked up. */
  lacked?: boolean;
  /** A longer body counts as not at hand, unless it has been parsed already. */
  maxBytes: number;
}

/** Parses the query and the body at most once, and only if a condition asks. */
export function documentsOf(request: RequestHead, body: Buffer | undefined): Documents {
  const parsed = new Map<string, Document | string>();
  const get: Documents["get"] = (name) => {
    if (parsed.has(name)) return parsed.get(name);
    if (name === "query") parsed.set(name, formDocument(splitTarget(request.target).query ?? ""));
    else if (name === "body" && (!request.hasBody || body?.length === 0)) parsed.set(name, formDocument(""));
    else if (name === "body" && body && body.length <= documents.maxBytes) parsed.set(name, readBody(request, body));
    else if (name === "body") documents.missed = true;
    return parsed.get(name);
  };
  const documents: Documents = { get, missed: false, maxBytes: Number.POSITIVE_INFINITY };
  return documents;
}

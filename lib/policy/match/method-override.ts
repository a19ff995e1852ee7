// Frameworks let a header or a parameter stand in for the request's method.

import { type Header, isExtension, valuesOf } from "../../http/headers.ts";
import { bodyFormat, type RequestHead, splitTarget } from "../../http/request.ts";
import { type JsonPlace, outermost, startOfJson } from "../../json/outermost.ts";
import { spend } from "../../step-budget.ts";
import { decodeBytes } from "./path-readings.ts";

const HEADER = /^x[-_](http[-_]method([-_]override)?|method[-_]override)$/i;
// PHP reads a leading dot or bracket as an underscore, and Rack and qs drop brackets around a name.
// $httpMethod is Google's, and _HttpMethod Salesforce's.
const PARAMETER = /^[\s+[\]]*([_.[]method|[$_]httpmethod|x-http-method(-override)?)([[\]\0].*|[\s+]*)$/is;

/** Stands for an override whose value the gate has not read. */
export const ANY_METHOD = "*";

const methodsIn = (value: string): string[] => value.split(",").map((method) => method.trim().toUpperCase());

function inForm(text: string): string[] {
  if (!/method|headers|%/i.test(text)) return [];
  return text.split(/[&;]/).flatMap((field) => {
    const mark = field.indexOf("=");
    const name = decodeBytes(field.slice(0, Math.max(mark, 0)));
    // Google takes a request's headers from this parameter too.
    if (name.toLowerCase() === "$httpheaders") return ANY_METHOD;
    return PARAMETER.test(name) ? methodsIn(decodeBytes(field.slice(mark + 1).replaceAll("+", " "))) : [];
  });
}

/** The request's method, then each that its headers or query ask for. */
export function methodReadings({ method, headers, target }: RequestHead): string[] {
  const { query } = splitTarget(target);
  const asked = query ? inForm(query) : [];
  const named = headers.filter(({ 0: name }) => isExtension(name) && HEADER.test(name));
  if (asked.length + named.length === 0) return [method];
  return [...new Set([method, ...named.flatMap(([, value]) => methodsIn(value)), ...asked])].filter(Boolean);
}

/** Matches a word in any case, with each character plain or written as `prefix` and its hexadecimal code. */
function spelled(word: string, prefix: string): string {
  const code = (character: string): string => `${prefix}${character.charCodeAt(0).toString(16)}`;
  return [...word].map((letter) => `(?:${letter}|${code(letter)}|${code(letter.toUpperCase())})`).join("");
}

const BRACKET = String.raw`(?:[[\]]|%5[bd])`;
const FORM_NAME = `(?:[_.]|%5f|%2e)${spelled("method", "%")}`;

// Each captures the method where it follows plainly. The search is by pattern so that it also works on a stream.
const IN_BODY = {
  form: new RegExp(
    `${FORM_NAME}(?<=(?:(?:^|[&;+ ]|%20)${BRACKET}{0,8}|${BRACKET}{8})${FORM_NAME})(?:=(\\w*)(?=&|$)|[=[\\]%\\0])`,
    "gi",
  ),
  json: new RegExp(
    `(?<!\\\\)"${spelled("_method", "\\\\u00")}"(?:\\s{0,32}:\\s{0,32}"(\\w*)"|(?!\\s{0,32}[,\\]}]))`,
    "gi",
  ),
  multipart:
    /name(?<=(?:;\s{0,32}|\s{32})name)\*?\s{0,8}=\s{0,8}(?:utf-8'')?(?:["']?[ [\]]{0,8}[_.]method\b(?:"\r\n\r\n(\w*)\r\n)?|"[ [\]]{9})/gi,
};

/** Far faster than the pattern, which prose and base64 are spared by it. */
const maySpellKey = (text: string): boolean => text.includes("_") || text.includes("\\");

/** The most that a match can span, which is what a search of a stream must keep between chunks. */
const OVERRIDE_SPAN = 256;

/** How far the search of a stream has got. */
interface Progress extends JsonPlace {
  tail: string;
}

export const startOfBody = (): Progress => ({ ...startOfJson(), tail: "" });

/** Takes a whole body, or the next chunk of a stream with that stream's progress. */
export type OverrideSearch = (text: string, progress?: Progress) => string[];

/** A body can hold millions. Those past this many are not read. */
const MAX_OVERRIDES = 16;

function overridesIn(text: string, pattern: RegExp): string[] {
  const methods: string[] = [];
  for (const [, found] of text.matchAll(pattern))
    if (methods.push(found?.toUpperCase() || ANY_METHOD) > MAX_OVERRIDES) return [...methods, ANY_METHOD];
  return methods;
}

/** How to find `_method` in a body of this request's type. Undefined where no framework looks for it. */
export function overrideSearch(method: string, headers: Header[]): OverrideSearch | undefined {
  const type = valuesOf(headers, "content-type").join().toLowerCase();
  const patterns = [
    ...(type === "" || type.includes("x-www-form-urlencoded") ? [IN_BODY.form] : []),
    ...(type.includes("json") ? [IN_BODY.json] : []),
    ...(type.includes("multipart/") ? [IN_BODY.multipart] : []),
  ];
  if (method !== "POST" || patterns.length === 0) return undefined;
  const find = (text: string): string[] =>
    patterns.flatMap((pattern) => (pattern !== IN_BODY.json || maySpellKey(text) ? overridesIn(text, pattern) : []));
  return (chunk, progress) => {
    spend(chunk.length / (patterns.length === 1 ? 256 : 16));
    if (!progress && find(chunk).length === 0) return [];
    spend(chunk.length / 8);
    progress ??= startOfBody();
    // Frameworks look only at the top of JSON. Deeper down it is data, such as a tool's input in a conversation.
    const plainJson = patterns.length === 1 && bodyFormat(headers) === "json";
    const text = progress.tail + (plainJson ? outermost(chunk, progress) : chunk);
    // The filler keeps a cut in the middle of a name from looking like the start of the body.
    progress.tail = text.length > OVERRIDE_SPAN ? `x${text.slice(-OVERRIDE_SPAN)}` : text;
    return find(text);
  };
}
